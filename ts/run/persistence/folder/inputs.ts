// The files that a run reads, and so may never write over.

import { basename, dirname, join } from 'node:path';
import type { FileSpec } from '../../../options/spec.js';
import { isSameFile, statusOf } from '../../../support/output.js';
import { CHECKPOINT_FILES, RunFile } from '../run-files.js';

/** A run's folder stands for some of its files. */
function filesAt(path: string | undefined, names: readonly string[]): string[] {
  if (path === undefined) return [];
  return statusOf(path)?.isDirectory() ? names.map((name) => join(path, name)) : [path];
}

/**
 * @param ownFolder Where the run is saved. Unless it starts again, the config and the checkpoints there
 * are its own to bring up to date, also when an option names them.
 */
export function inputFilesOf(files: FileSpec, ownFolder?: string): string[] {
  const own = ownFolder === undefined || files.overwrite ? undefined : statusOf(ownFolder);
  const unlessOwn = (paths: readonly string[], names: readonly string[]): string[] =>
    paths.filter((path) => !(names.includes(basename(path)) && isSameFile(own, statusOf(dirname(path)))));
  return [
    ...files.dataFiles,
    ...filesAt(files.init, [RunFile.model, RunFile.config, RunFile.summary]),
    ...unlessOwn(files.configFiles, [RunFile.config]),
    ...unlessOwn(filesAt(files.checkpointPath, CHECKPOINT_FILES), CHECKPOINT_FILES),
  ];
}
