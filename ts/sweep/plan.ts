// Reads the data, and checks every combination against it before any of them trains.
import type { Layer } from '../config/layer.js';
import type { TrainConfig } from '../config/train-options.js';
import { type ReadingHooks, readTrainingRows, type TrainingRows } from '../data/training-rows.js';
import { changesToAlgorithm } from '../report/differences.js';
import type { FlatOptions } from '../report/saved.js';
import { nameOf } from '../report/standings.js';
import { readInit } from '../run/init.js';
import { type Job, prepareJob } from '../run/job.js';
import { resolvedOptions } from '../run/saved-config.js';
import { keepingIn, type Warn } from '../support/warnings.js';
import { blamed, folderFor, layersOf, type Point } from './grid.js';
import { type Places, readingKey, rowsFor, type SharedRows, share } from './shared-rows.js';

/** Weights, and the state of an optimizer or a compressor. */
const VECTORS_PER_NODE = 4;

export interface Planned {
  readonly options: FlatOptions;
  readonly changes: FlatOptions;
  readonly sameAs: FlatOptions[];
  readonly folder: string;
  readonly layers: readonly Layer[];
  /** Its key in the plan's `readings`. */
  readonly reading?: string;
  /** Those that a run alone would have had, and that its thread will not meet again. */
  readonly warnings: readonly string[];
}

export interface Plan {
  readonly combinations: readonly Planned[];
  readonly readings: ReadonlyMap<string, SharedRows>;
  /** Roughly what the largest run needs. */
  readonly runBytes: number;
}

/** Equal for runs that compute the same at every seed. An algorithm is only a name for defaults. */
function computationOf(job: Job): string {
  const { config } = job;
  const resolved = resolvedOptions(job);
  const keys = config.resultKeys().filter((key) => key !== 'algorithm');
  // What these two come to can depend on the seed.
  const given = [config.get('local.learningRate'), config.get('rounds')];
  return JSON.stringify([keys.map((key) => resolved[key]), given]);
}

function bytesFor({ data, nodes, parameters, sync, window }: Job): number {
  const values = data.nonZeros ?? (data.trainRows + data.testRows) * data.featureCount;
  const keepsNothing = sync.protocol === 'server' && !sync.controlVariates && !sync.errorFeedback;
  return 8 * values + 4 * VECTORS_PER_NODE * parameters * (keepsNothing ? Math.min(window, nodes) : nodes);
}

export async function planSweep(
  points: readonly Point[],
  seed: number,
  warn: Warn,
  hooks: ReadingHooks,
): Promise<Plan> {
  const readings = new Map<string, SharedRows>();
  const places = new Map<string, Places>();
  const readingWarnings = new Map<string | undefined, string[]>();
  const readOnce = async (config: TrainConfig, key: string): Promise<TrainingRows> => {
    if (!readings.has(key)) {
      const warnings: string[] = [];
      const { init } = await readInit(config, warn);
      const rows = await readTrainingRows(config, seed, keepingIn(warnings, warn), hooks, init);
      readingWarnings.set(key, warnings);
      places.set(key, { train: rows.train.placeOf, test: rows.test?.placeOf });
      readings.set(key, share(rows));
    }
    return rowsFor(config, readings.get(key) as SharedRows, places.get(key));
  };

  const distinct = new Map<string, Planned>();
  let runBytes = 0;
  for (const { options, config, ...point } of points) {
    const reading = readingKey(config);
    const trainingRows = reading === undefined ? undefined : await readOnce(config, reading);
    const job = await prepareJob(config, seed, warn, { ...hooks, trainingRows }).catch((problem) =>
      Promise.reject(blamed(problem, nameOf({ options }))),
    );
    runBytes = Math.max(runBytes, bytesFor(job));
    const [computation, folder] = [computationOf(job), folderFor(options)];
    const twin = distinct.get(computation);
    if (!twin) {
      const layers = layersOf(config);
      const given = layers.flatMap(({ entries }) => entries.map(({ key, raw }) => [key, raw]));
      const changes = changesToAlgorithm(Object.fromEntries(given));
      const warnings = [...point.warnings, ...(readingWarnings.get(reading) ?? [])];
      distinct.set(computation, { options, changes, sameAs: [], folder, layers, reading, warnings });
    } else if (![twin.options, ...twin.sameAs].map(folderFor).includes(folder)) twin.sameAs.push(options);
  }
  return { combinations: [...distinct.values()], readings, runBytes };
}
