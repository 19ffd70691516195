import { randomBytes } from 'node:crypto';
import { mkdir, rmdir, statfs } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { LocalSgdError } from '../../../support/errors.js';
import type { FileKind } from '../../../support/file-kinds.js';
import { errnoOf, reasonOf } from '../../../support/files.js';
import {
  type Contents,
  type Output,
  readBytesAt,
  removeOutput,
  removePartials,
  statusOf,
  writeOutput,
} from '../../../support/output.js';
import type { Warn } from '../../../support/warnings.js';
import { byteSize } from '../../../support/wording.js';
import { CHECKSUM_BYTES } from '../checkpoint/checkpoint.js';
import { RUN_FILE_KINDS, RunFile } from '../run-files.js';
import { type Lock, lockFolder } from './lock.js';

function unavailable(path: string, cause: unknown): LocalSgdError {
  if (cause instanceof LocalSgdError) return cause;
  const reason = errnoOf(cause) === 'EEXIST' ? 'it is a file' : reasonOf(cause);
  return new LocalSgdError(
    'OUTPUT_UNAVAILABLE',
    `Cannot write to the output folder ${path}: ${reason}. Choose another --output.`,
    { cause },
  );
}

/** A folder named by the local time, with a suffix that keeps runs started together apart. */
export function freshFolderUnder(parent: string): string {
  const local = new Date(Date.now() - new Date().getTimezoneOffset() * 60_000);
  const stamp = local.toISOString().slice(0, 19).replace('T', '_').replaceAll(':', '');
  return resolve(parent, `${stamp}_${randomBytes(4).toString('hex')}`);
}

/** Reads a checkpoint's checksum, which is its last bytes and tells it from any other. */
function checksumIn(path: string): Buffer | undefined {
  const status = statusOf(path);
  if (!status?.isFile()) return undefined;
  return readBytesAt(path, Math.max(Number(status.size) - CHECKSUM_BYTES, 0), CHECKSUM_BYTES);
}

/** A run's or a sweep's folder, locked against others until `release`. */
export class RunFolder {
  readonly path: string;
  private readonly inputs: readonly string[];
  private readonly lock: Lock;
  private readonly isNew: boolean;
  /** The checksum of the checkpoint that was found here, or that was last written. */
  private checksum: Uint8Array | undefined;
  /** Whether the newest checkpoint is known to be whole, and so may replace the previous one. */
  private hasGoodCheckpoint = false;

  private constructor(path: string, inputs: readonly string[], lock: Lock, isNew: boolean) {
    this.path = path;
    this.inputs = inputs;
    this.lock = lock;
    this.isNew = isNew;
    this.checksum = checksumIn(this.pathOf(RunFile.checkpoint));
  }

  static async open(
    path: string,
    inputs: readonly string[],
    warn: Warn,
    signal?: AbortSignal,
  ): Promise<RunFolder> {
    let lock: Lock | undefined;
    try {
      const isNew = (await mkdir(path, { recursive: true })) !== undefined;
      lock = await lockFolder(path, warn, signal);
      if (!isNew) await removePartials(path);
      return new RunFolder(path, inputs, lock, isNew);
    } catch (cause) {
      await lock?.release();
      throw unavailable(path, cause);
    }
  }

  pathOf(name: string): string {
    return join(this.path, name);
  }

  /** Checks the checkpoint as well as the lock, which alone would miss another run's files being copied in. */
  requireOwned(): void {
    const found = checksumIn(this.pathOf(RunFile.checkpoint));
    if (this.lock.isHeld() && (!found || (this.checksum && found.equals(this.checksum)))) return;
    throw new LocalSgdError(
      'WRITE_FAILED',
      `${this.path} was moved, replaced or taken over while this run was using it, so the run stops and writes nothing more there.`,
    );
  }

  outputOf(name: RunFile): Output;
  outputOf(name: string, kind: FileKind): Output;
  outputOf(name: string, kind: FileKind = RUN_FILE_KINDS[name as RunFile]): Output {
    return { path: this.pathOf(name), kind, inputs: this.inputs, requireOwned: () => this.requireOwned() };
  }

  async remove(...files: readonly RunFile[]): Promise<void> {
    for (const file of files) await removeOutput(this.outputOf(file));
  }

  /** Refuses a disk that has no room for one checkpoint beside another. */
  async requireRoom(checkpointBytes: number): Promise<void> {
    const disk = await statfs(this.path).catch(() => undefined);
    // Some network file systems report no size at all.
    if (!disk || disk.blocks === 0) return;
    const hasOne = statusOf(this.pathOf(RunFile.checkpoint)) !== undefined;
    const [needed, free] = [(hasOne ? 1 : 2) * checkpointBytes, disk.bavail * disk.bsize];
    if (needed <= free) return;
    throw new LocalSgdError(
      'OUTPUT_UNAVAILABLE',
      `The disk of ${this.path} is too full: checkpoints need ${byteSize(needed)}, and ${byteSize(free)} of space is left. Free some, or choose another --output.`,
    );
  }

  write(file: RunFile, contents: Contents): Promise<void> {
    return writeOutput(this.outputOf(file), contents);
  }

  /** Notes that the checkpoint here has been verified, so that the next write keeps it as the previous one. */
  trustCheckpoint(): void {
    this.hasGoodCheckpoint = true;
  }

  /** The last of `chunks` is the checksum. */
  async writeCheckpoint(chunks: AsyncIterable<Uint8Array>, isSecret: boolean): Promise<void> {
    let last: Uint8Array | undefined;
    async function* watched(): AsyncGenerator<Uint8Array> {
      for await (last of chunks) yield last;
    }
    const previous = this.hasGoodCheckpoint ? this.outputOf(RunFile.previousCheckpoint) : undefined;
    await writeOutput({ ...this.outputOf(RunFile.checkpoint), isSecret }, watched(), previous);
    this.checksum = last;
    this.hasGoodCheckpoint = true;
  }

  /** Also removes a folder that `open` created and that is still empty, as after a bad option. */
  async release(): Promise<void> {
    const wasHeld = this.lock.isHeld();
    await this.lock.release();
    if (this.isNew && wasHeld) await rmdir(this.path).catch(() => {});
  }
}
