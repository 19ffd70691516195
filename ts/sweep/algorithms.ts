// Users' algorithms in a sweep: their loading, their labels, and the rule that a table holds one version of each.
import { fingerprintOfSources, sourcesOf } from '../algorithms/loading/sources.js';
import type { Schema } from '../config/schema.js';
import { modulesOf } from '../options/algorithm-choice.js';
import { commandOptions, type TrainConfig, type TrainTable } from '../options/train-options.js';
import { labelsOf } from '../report/saved-algorithm.js';
import { runMismatchError } from '../run/persistence/checkpoint/identity.js';
import { START_AGAIN } from '../run/persistence/checkpoint/resume.js';
import { refuse } from '../support/errors.js';
import { statusOf } from '../support/output.js';
import type { Warn } from '../support/warnings.js';
import { GRID_SOURCE, type Grid, parseValue } from './grid.js';
import type { Manifest } from './manifest.js';

export interface SweptModule {
  readonly path: string;
  /** Its name in the grid, in the folders and in the table. */
  readonly label: string;
  readonly fingerprint: string;
}

/** The command's options, with those of the grid's algorithms. Flags and other axes may set them. */
export async function schemaForAxes(axes: readonly (readonly string[])[]): Promise<Schema<TrainTable>> {
  let schema = commandOptions;
  for (const raw of axes.find(([key]) => key === 'algorithm')?.slice(1) ?? [])
    schema = await schema.loading('algorithm', {
      value: parseValue(schema, 'algorithm', raw),
      source: GRID_SOURCE,
    });
  return schema;
}

/** The modules that the sweep runs. One that an earlier sweep into the folder ran keeps its label, if moved or edited. */
export function sweptModules(grid: Grid, base: TrainConfig, earlier: Manifest | undefined): SweptModule[] {
  const values = grid.algorithm ?? [base.get('algorithm')];
  const modules = [...modulesOf(base.schema)]
    .filter(([path]) => values.includes(path))
    .map(([path, { definition, fingerprint }]) => ({ path, name: definition.name, fingerprint }));
  const known = Object.entries(earlier?.algorithms ?? {}).map(([label, each]) => ({
    ...each,
    label,
    name: label.split(':')[0],
  }));
  const labels = labelsOf([...modules, ...known]);
  return modules.map(({ path, name, fingerprint }, at) => {
    const same =
      known.find((each) => each.fingerprint === fingerprint) ??
      known.find(
        (each) =>
          each.path === path &&
          each.name === name &&
          !modules.some((other) => other.fingerprint === each.fingerprint),
      );
    const isTaken = known.some(({ label }) => label === labels[at]);
    return {
      path,
      fingerprint,
      label: same?.label ?? (isTaken ? `${name}:${fingerprint.slice(0, 8)}` : labels[at]),
    };
  });
}

/** A value of the grid as the sweep's files and tables hold it. */
export function labelled(modules: readonly SweptModule[], key: string, value: unknown): unknown {
  return (key === 'algorithm' && modules.find(({ path }) => path === value)?.label) || value;
}

/** Imports the modules in a worker. They must still be what the sweep has checked. */
export async function schemaForWorker(modules: readonly SweptModule[]): Promise<Schema<TrainTable>> {
  let schema = commandOptions;
  for (const { path, fingerprint } of modules) {
    schema = await schema.loading('algorithm', { value: path, source: 'the sweep' });
    if (modulesOf(schema).get(path)?.fingerprint !== fingerprint)
      refuse(
        'RUN_MISMATCH',
        `The algorithm in ${path} has changed since the sweep began. Start the sweep again.`,
      );
  }
  return schema;
}

/** Refuses a folder whose rows come from another version of an algorithm. */
export function requireSameAlgorithms(
  folder: string,
  modules: readonly SweptModule[],
  earlier: Manifest | undefined,
): void {
  const known = new Map(Object.entries(earlier?.algorithms ?? {}));
  const edited = modules.find(
    ({ label, fingerprint }) => (known.get(label)?.fingerprint ?? fingerprint) !== fingerprint,
  );
  if (edited)
    throw runMismatchError(
      folder,
      `the algorithm ${edited.label} has changed`,
      `Restore that, ${START_AGAIN}`,
    );
}

/** An earlier manifest without the modules that have been edited since, so that their rows leave the table. */
export function withoutEdited(earlier: Manifest, modules: readonly SweptModule[], warn: Warn): Manifest {
  if (!earlier.algorithms) return earlier;
  const kept = Object.entries(earlier.algorithms).filter(([label, { path, fingerprint }]) => {
    const isElsewhere = modules.some((each) => each.label === label) || !statusOf(path)?.isFile();
    if (isElsewhere || fingerprintOfSources(sourcesOf(path)) === fingerprint) return true;
    warn('CHECKPOINT', `${path} has changed, so the table leaves out the earlier runs of ${label}.`);
    return false;
  });
  return { ...earlier, algorithms: Object.fromEntries(kept) };
}
