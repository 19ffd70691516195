// Finds the checkpoints that a run could go on from.

import { stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { FileSpec } from '../../../options/spec.js';
import { LocalSgdError } from '../../../support/errors.js';
import { errnoOf } from '../../../support/files.js';
import type { Warn } from '../../../support/warnings.js';
import { grouped } from '../../../support/wording.js';
import { CHECKPOINT_FILES, RunFile } from '../run-files.js';
import { Checkpoint, DamagedCheckpoint } from './checkpoint.js';

export const START_AGAIN = 'pass --overwrite to start again, or choose another --output.';

export interface Candidate {
  readonly checkpoint: Checkpoint;
  /** How messages name the checkpoint: the path that the user gave, or the output folder. */
  readonly where: string;
  /** What a message advises if the checkpoint belongs to another run. */
  readonly advice: string;
}

function isMissing(problem: unknown): boolean {
  return problem instanceof LocalSgdError && ['ENOENT', 'ENOTDIR'].includes(errnoOf(problem.cause) ?? '');
}

/** The folder's newest whole checkpoint, or undefined if it has none at all. */
async function newestIn(folder: string, advice: string, warn: Warn): Promise<Checkpoint | undefined> {
  let damage: string | undefined;
  // A crash between two renames leaves only the previous one.
  for (const file of CHECKPOINT_FILES) {
    try {
      const checkpoint = await Checkpoint.open(join(folder, file));
      if (damage)
        warn(
          'CHECKPOINT',
          `${damage} Going on from the previous checkpoint, of round ${grouped(checkpoint.state.round)}.`,
        );
      return checkpoint;
    } catch (problem) {
      if (problem instanceof DamagedCheckpoint) damage ??= problem.message;
      else if (!isMissing(problem)) throw problem;
    }
  }
  if (damage)
    throw new LocalSgdError('INVALID_DATA', `${damage} There is no whole checkpoint before it; ${advice}`);
  return undefined;
}

async function openNamed(path: string, warn: Warn): Promise<Checkpoint> {
  const isFolder = (await stat(path).catch(() => undefined))?.isDirectory();
  const folder = isFolder ? path : basename(path) === RunFile.checkpoint ? dirname(path) : undefined;
  const found =
    folder === undefined ? undefined : await newestIn(folder, 'start again without checkpoint.path.', warn);
  return found ?? Checkpoint.open(isFolder ? join(path, RunFile.checkpoint) : path);
}

/** Opens the checkpoint that `checkpoint.path` names and the one in the output folder. The caller closes them. */
export async function findCheckpoints(files: FileSpec, warn: Warn): Promise<Candidate[]> {
  const { checkpointPath: named, output } = files;
  const candidates: Candidate[] = [];
  if (named !== undefined) {
    const advice =
      'To go on from it, give the options that it had, as with --config and the config.json beside it.';
    candidates.push({ checkpoint: await openNamed(named, warn), where: named, advice });
  }
  if (!output || files.overwrite) return candidates;
  try {
    const own = await newestIn(output, START_AGAIN, warn);
    if (own) candidates.push({ checkpoint: own, where: output, advice: `Restore that, ${START_AGAIN}` });
    return candidates;
  } catch (problem) {
    await candidates[0]?.checkpoint.close();
    throw problem;
  }
}
