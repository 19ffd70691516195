import { randomBytes } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { mkdir, readdir, rm, rmdir, stat, statfs } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { MODEL_FILE } from '../model/model-file.js';
import { LocalSgdError } from '../support/errors.js';
import {
  type Contents,
  errnoOf,
  PARTIAL_SUFFIX,
  reasonOf,
  writeAtomically,
  writeFailure,
} from '../support/files.js';
import type { Warn } from '../support/warnings.js';
import { byteSize } from '../support/wording.js';
import { lockFolder } from './lock.js';

/** Every file that a run writes. The checkpoints come first: without them nothing resumes. */
export const RunFile = {
  previousCheckpoint: 'checkpoint.previous.safetensors',
  checkpoint: 'checkpoint.safetensors',
  summary: 'summary.json',
  model: MODEL_FILE,
  metrics: 'metrics.jsonl',
  contacts: 'contacts.csv',
  nodes: 'nodes.json',
  stopped: 'stopped.json',
  report: 'report.html',
  config: 'config.json',
} as const;
export type RunFile = (typeof RunFile)[keyof typeof RunFile];

function unavailable(path: string, cause: unknown): LocalSgdError {
  if (cause instanceof LocalSgdError) return cause;
  const reason = errnoOf(cause) === 'EEXIST' ? 'it is a file' : reasonOf(cause);
  return new LocalSgdError(
    'OUTPUT_UNAVAILABLE',
    `Cannot write to the output folder ${path}: ${reason}. Choose another --output.`,
    { cause },
  );
}

/** None if the folder does not exist yet. */
export async function runFilesIn(path: string): Promise<RunFile[]> {
  const names: string[] = await readdir(path).catch((cause) =>
    errnoOf(cause) === 'ENOENT' ? [] : Promise.reject(unavailable(path, cause)),
  );
  return Object.values(RunFile).filter((file) => names.includes(file));
}

/** A run's folder, locked against other runs until `release`. */
export class RunFolder {
  readonly path: string;
  private readonly unlock: () => Promise<void>;
  private readonly isNew: boolean;
  /** Whether the newest checkpoint is known to be whole, and so may replace the previous one. */
  private hasGoodCheckpoint = false;

  private constructor(path: string, unlock: () => Promise<void>, isNew: boolean) {
    this.path = path;
    this.unlock = unlock;
    this.isNew = isNew;
  }

  static async open(path: string, warn: Warn, signal?: AbortSignal): Promise<RunFolder> {
    try {
      const isNew = (await mkdir(path, { recursive: true })) !== undefined;
      return new RunFolder(path, await lockFolder(path, warn, signal), isNew);
    } catch (cause) {
      throw unavailable(path, cause);
    }
  }

  /** A folder named by the local time, with a suffix that keeps runs started together apart. */
  static createUnder(parent: string, warn: Warn): Promise<RunFolder> {
    const local = new Date(Date.now() - new Date().getTimezoneOffset() * 60_000);
    const stamp = local.toISOString().slice(0, 19).replace('T', '_').replaceAll(':', '');
    return RunFolder.open(resolve(parent, `${stamp}_${randomBytes(4).toString('hex')}`), warn);
  }

  pathOf(file: RunFile): string {
    return join(this.path, file);
  }

  async remove(...files: readonly RunFile[]): Promise<void> {
    for (const path of files.flatMap((file) => [this.pathOf(file), this.pathOf(file) + PARTIAL_SUFFIX])) {
      await rm(path, { force: true }).catch((cause) => Promise.reject(writeFailure(path, cause)));
    }
  }

  /** Refuses a disk that has no room for one checkpoint beside another. */
  async requireRoom(checkpointBytes: number): Promise<void> {
    const disk = await statfs(this.path).catch(() => undefined);
    // Some network file systems report no size at all.
    if (!disk || disk.blocks === 0) return;
    const hasOne = await stat(this.pathOf(RunFile.checkpoint)).then(
      () => true,
      () => false,
    );
    const [needed, free] = [(hasOne ? 1 : 2) * checkpointBytes, disk.bavail * disk.bsize];
    if (needed <= free) return;
    throw new LocalSgdError(
      'OUTPUT_UNAVAILABLE',
      `The disk of ${this.path} is too full: checkpoints need ${byteSize(needed)}, and ${byteSize(free)} of space is left. Free some, or choose another --output.`,
    );
  }

  write(file: RunFile, contents: Contents): Promise<void> {
    return writeAtomically(this.pathOf(file), contents);
  }

  /** Blocks, since a short line takes less time than its three trips to another thread would. */
  append(file: RunFile, text: string): void {
    try {
      appendFileSync(this.pathOf(file), text);
    } catch (cause) {
      throw writeFailure(this.pathOf(file), cause);
    }
  }

  trustCheckpoint(): void {
    this.hasGoodCheckpoint = true;
  }

  async writeCheckpoint(contents: Contents): Promise<void> {
    const previous = this.hasGoodCheckpoint ? this.pathOf(RunFile.previousCheckpoint) : undefined;
    await writeAtomically(this.pathOf(RunFile.checkpoint), contents, previous);
    this.hasGoodCheckpoint = true;
  }

  /** A folder that was made for nothing, such as for a run with a bad option, goes again. */
  async release(): Promise<void> {
    await this.unlock();
    if (this.isNew) await rmdir(this.path).catch(() => {});
  }
}
