// The manifest lists the runs in a sweep's folder. It is the part of sweep.json that the runs' own folders cannot
// rebuild.
import { join } from 'node:path';
import { MEASURES, type Measure } from '../report/measures.js';
import { distinctValues } from '../report/options.js';
import { type Combination, RUN_STATES, type SweepResult, type SweepRun } from '../report/sweep-result.js';
import { readObject, refuseDamaged, requireKnownVersion, textsIn } from '../run/persistence/saved-json.js';
import { isRecord } from '../support/numbers.js';
import { SweepFile } from './files.js';

export interface ListedRun extends SweepRun {
  /** Set if an earlier sweep into the folder asked for this run, and the present one does not. */
  readonly isEarlier?: boolean;
}

export interface ListedCombination extends Combination {
  readonly runs: readonly ListedRun[];
}

export interface Manifest extends Pick<SweepResult, 'grid' | 'command' | 'earlierCommands' | 'algorithms'> {
  /** Set only if the user chose it with --rank-by. */
  readonly rankedBy?: Measure;
  readonly combinations: readonly ListedCombination[];
}

/** Undefined if the file is damaged. */
export async function tryReadManifest(sweep: string): Promise<Manifest | undefined> {
  const path = join(sweep, SweepFile.result);
  const file: Record<string, unknown> = await readObject(path).catch((problem) =>
    problem.code === 'INVALID_DATA' ? {} : Promise.reject(problem),
  );
  requireKnownVersion(path, file.version);
  const isList = (list: unknown, test: (item: Record<string, unknown>) => boolean): boolean =>
    Array.isArray(list) && list.every((item) => isRecord(item) && test(item));
  const isRun = ({ seed, state }: Record<string, unknown>): boolean =>
    Number.isInteger(seed) && RUN_STATES.some((known) => known === state);
  const isCombination = ({ options, sameAs, folder, runs }: Record<string, unknown>): boolean =>
    isRecord(options) &&
    isList(sameAs, () => true) &&
    typeof folder === 'string' &&
    isList(runs, isRun) &&
    (runs as unknown[]).length > 0;
  const isValid =
    isRecord(file.grid) &&
    Object.values(file.grid).every(Array.isArray) &&
    MEASURES.some((measure) => measure === file.rankedBy) &&
    typeof (file.command ?? '') === 'string' &&
    isList(file.combinations, isCombination) &&
    (file.combinations as unknown[]).length > 0 &&
    isRecord(file.algorithms ?? {}) &&
    isList(
      Object.values(file.algorithms ?? {}),
      ({ path, fingerprint }) => typeof path === 'string' && typeof fingerprint === 'string',
    );
  if (!isValid) return undefined;
  const { grid, command, rankedBy, algorithms, combinations } = file as unknown as Manifest;
  const earlierCommands = textsIn(file.earlierCommands);
  return {
    grid,
    command,
    algorithms,
    earlierCommands: earlierCommands.length > 0 ? earlierCommands : undefined,
    // The file stores the measure even if it was the default, so the command tells whether the user chose it.
    rankedBy: command?.includes(' --rank-by ') === false ? undefined : rankedBy,
    combinations,
  };
}

export async function readManifest(sweep: string): Promise<Manifest> {
  return (
    (await tryReadManifest(sweep)) ??
    refuseDamaged(join(sweep, SweepFile.result), 'it does not list the runs of a sweep')
  );
}

/** Adds to a manifest the combinations and the seeds that only earlier sweeps had. */
export function withEarlier(own: Manifest, earlier: Manifest | undefined): Manifest {
  if (!earlier) return own;
  const combinations = new Map(own.combinations.map((combination) => [combination.folder, combination]));
  let hasAdded = false;
  // A combination's latest runs come first, since its older runs are compared with them.
  const isOlder = ({ earlierOptions }: Combination): number => Number(earlierOptions !== undefined);
  for (const old of earlier.combinations.toSorted((a, b) => isOlder(a) - isOlder(b))) {
    const known = combinations.get(old.folder);
    const seeds = new Set(known?.runs.map(({ seed }) => seed));
    const added = old.runs.filter(({ seed }) => !seeds.has(seed)).map((run) => ({ ...run, isEarlier: true }));
    combinations.set(old.folder, { ...(known ?? old), runs: [...(known?.runs ?? []), ...added] });
    hasAdded ||= added.length > 0;
  }
  if (!hasAdded) return own;
  const grid = { ...earlier.grid };
  for (const [key, values] of Object.entries(own.grid))
    grid[key] = distinctValues([...(grid[key] ?? []), ...values]);
  const commands = new Set([...(earlier.earlierCommands ?? []), earlier.command]);
  const earlierCommands = [...commands]
    .filter((command) => command !== undefined)
    .filter((command) => command !== own.command);
  const algorithms = (own.algorithms ?? earlier.algorithms) && { ...earlier.algorithms, ...own.algorithms };
  return { ...own, grid, earlierCommands, algorithms, combinations: [...combinations.values()] };
}
