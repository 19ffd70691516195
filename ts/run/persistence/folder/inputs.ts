// The files that a run reads, and so may never write over.

import { basename, dirname, join } from 'node:path';
import type { FileSpec } from '../../../options/spec.js';
import { isSameFile, statusOf } from '../../../support/output.js';
import { CHECKPOINT_FILES, RunFile } from '../run-files.js';

/** The files that a path stands for: itself or, if it is a run's folder, the files `names` in it. */
function filesAt(path: string | undefined, names: readonly string[]): string[] {
  if (path === undefined) return [];
  return statusOf(path)?.isDirectory() ? names.map((name) => join(path, name)) : [path];
}

/**
 * @param ownFolder Where the run is saved. Unless `overwrite` is set, the config and the checkpoints there do
 * not count as inputs even if an option names them, since the run must update them.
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
