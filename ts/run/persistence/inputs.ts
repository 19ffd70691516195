// The files that a run reads, and so may never write over.
import { basename, dirname, isAbsolute, join } from 'node:path';
import type { TrainConfig } from '../../options/train-options.js';
import { isSameFile, statusOf } from '../../support/output.js';
import { CHECKPOINT_FILES, RunFile } from './run-files.js';

/** A run's folder stands for some of its files. */
function filesAt(path: string | undefined, names: readonly string[]): string[] {
  if (path === undefined) return [];
  return statusOf(path)?.isDirectory() ? names.map((name) => join(path, name)) : [path];
}

/**
 * @param ownFolder Where the run is saved. Unless it starts again, the config and the checkpoints there
 * are its own to bring up to date, also when an option names them.
 */
export function inputFilesOf(config: TrainConfig, ownFolder?: string): string[] {
  const own = ownFolder === undefined || config.get('overwrite') ? undefined : statusOf(ownFolder);
  const unlessOwn = (paths: readonly string[], names: readonly string[]): string[] =>
    paths.filter((path) => !(names.includes(basename(path)) && isSameFile(own, statusOf(dirname(path)))));
  const sources: unknown[] = [config.get('data.train'), config.get('data.test'), config.get('sync.matrix')];
  return [
    ...sources.flat().filter((source): source is string => typeof source === 'string' && isAbsolute(source)),
    ...filesAt(config.get('model.init'), [RunFile.model, RunFile.config, RunFile.summary]),
    ...unlessOwn(config.files, [RunFile.config]),
    ...unlessOwn(filesAt(config.get('checkpoint.path'), CHECKPOINT_FILES), CHECKPOINT_FILES),
  ];
}
