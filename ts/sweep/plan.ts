// Reads the data, and checks every combination against it before any of them trains.

import { join } from 'node:path';
import { requireRoom } from '../backend/room.js';
import type { Layer } from '../config/layer.js';
import { type ReadingHooks, readTrainingRows, type TrainingRows } from '../data/training-rows.js';
import { resolveSpec } from '../options/spec.js';
import type { FlatOptions } from '../options/stored.js';
import type { TrainConfig } from '../options/train-options.js';
import { changesToAlgorithm } from '../report/differences.js';
import { nameOf } from '../report/standings.js';
import { RunFile } from '../run/persistence/run-files.js';
import { resolvedOptions } from '../run/persistence/saved-config.js';
import { backendSpecOf } from '../run/session/backend-spec.js';
import { requireHistoryFits } from '../run/session/history.js';
import type { Job } from '../run/session/job.js';
import { Planner } from '../run/session/planner.js';
import { resolveWithInit } from '../run/setup/init.js';
import { prepareJob } from '../run/setup/prepare-job.js';
import { statusOf } from '../support/output.js';
import { keepingIn, type Warn } from '../support/warnings.js';
import { blamed, folderFor, layersOf, type Point } from './grid.js';
import { runFolder } from './results.js';
import { type Places, readingKey, rowsFor, type SharedRows, share } from './shared-rows.js';

/** They have no say in how rows are read, split, scaled or dealt. */
const APART_FROM_DATA =
  /^(algorithm|rounds|model\.(hidden|activation|bias|output)|local|server|sync|network|baseline|eval|benchmark)\b/;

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
  const { spec } = job;
  const resolved = resolvedOptions(job);
  const keys = spec.resultKeys.filter((key) => key !== 'algorithm');
  // What these two come to can depend on the seed.
  const given = [spec.local.learningRate, spec.rounds];
  return JSON.stringify([keys.map((key) => resolved[key]), given]);
}

/** Refuses what a run alone would, and gives the bytes that it needs. */
function requireFit(job: Job, { options }: Point, isOpenEnded: boolean): number {
  const { output, overwrite, backend } = job.spec;
  const folder = output && runFolder(output, { folder: folderFor(options) }, job.seed);
  const hasBegun = folder && !overwrite && statusOf(join(folder, RunFile.checkpoint));
  const spec = backendSpecOf(job, new Planner(job).slots.count);
  return (
    requireHistoryFits(job, isOpenEnded || Boolean(hasBegun)) +
    requireRoom(spec, backend === 'auto' ? 'cpu' : backend, job.threads)
  );
}

/** Those of one group can share their prepared rows, which are most of the work of checking one. */
function groupedByData(points: readonly Point[]): Iterable<Point[]> {
  const groups = new Map<string, Point[]>();
  for (const point of points) {
    const key = JSON.stringify(Object.entries(point.options).filter(([key]) => !APART_FROM_DATA.test(key)));
    if (!groups.get(key)?.push(point)) groups.set(key, [point]);
  }
  return groups.values();
}

/** @param isOpenEnded The profiler ends each run. */
export async function planSweep(
  points: readonly Point[],
  seed: number,
  warn: Warn,
  hooks: ReadingHooks,
  isOpenEnded: boolean,
): Promise<Plan> {
  const readings = new Map<string, SharedRows>();
  const places = new Map<string, Places>();
  const readingWarnings = new Map<string | undefined, string[]>();
  const readOnce = async (config: TrainConfig, key: string): Promise<TrainingRows> => {
    if (!readings.has(key)) {
      const warnings: string[] = [];
      const { spec, init } = await resolveWithInit(config, warn);
      const rows = await readTrainingRows(spec.data, seed, keepingIn(warnings, warn), hooks, init);
      readingWarnings.set(key, warnings);
      places.set(key, { train: rows.train.placeOf, test: rows.test?.placeOf });
      readings.set(key, share(rows));
    }
    return rowsFor(config, readings.get(key) as SharedRows, places.get(key));
  };

  const checked = new Map<Point, { reading?: string; computation: string }>();
  let runBytes = 0;
  for (const group of groupedByData(points)) {
    const reading = readingKey(resolveSpec(group[0].config));
    const trainingRows = reading === undefined ? undefined : await readOnce(group[0].config, reading);
    let job: Job | undefined;
    for (const point of group) {
      try {
        // A copy, since a config keeps each default that is read, and all points stay in memory.
        const config = point.config.snapshot();
        job = await prepareJob(config, seed, warn, { ...hooks, trainingRows, data: job?.data });
        runBytes = Math.max(runBytes, requireFit(job, point, isOpenEnded));
      } catch (problem) {
        throw blamed(problem, nameOf(point));
      }
      checked.set(point, { reading, computation: computationOf(job) });
    }
  }

  const distinct = new Map<string, Planned>();
  const folders = new Set<string>();
  for (const point of points) {
    const { options, config } = point;
    const { reading, computation } = checked.get(point) as { reading?: string; computation: string };
    const [twin, folder] = [distinct.get(computation), folderFor(options)];
    if (!twin) {
      const layers = layersOf(config);
      const given = layers.flatMap(({ entries }) => entries.map(({ key, raw }) => [key, raw]));
      const changes = changesToAlgorithm(Object.fromEntries(given));
      const warnings = [...point.warnings, ...(readingWarnings.get(reading) ?? [])];
      distinct.set(computation, { options, changes, sameAs: [], folder, layers, reading, warnings });
    } else if (!folders.has(folder)) twin.sameAs.push(options);
    folders.add(folder);
  }
  return { combinations: [...distinct.values()], readings, runBytes };
}
