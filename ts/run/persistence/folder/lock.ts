// Keeps two runs out of one folder. Each contender makes a lock file of its own and then looks for
// others, so no two can both win, and clearing a dead owner's file races with nothing.
import { randomBytes, randomInt } from 'node:crypto';
import { existsSync, readFileSync, readlinkSync } from 'node:fs';
import { readdir, readFile, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isMainThread } from 'node:worker_threads';
import { LocalSgdError } from '../../../support/errors.js';
import { errnoOf } from '../../../support/files.js';
import type { Warn } from '../../../support/warnings.js';

const PREFIX = '.localsgd-lock-';
const HEARTBEAT_MS = 2000;
/** An owner on another machine counts as dead after this long without a heartbeat. */
const SILENCE_MS = 30_000;
const ATTEMPTS = 3;

interface Owner {
  readonly host: string;
  readonly pid: number;
  /** Tells apart containers that share a host name but not their process ids. */
  readonly namespace?: string;
  /** Tells the owner from a later process with its id. */
  readonly startTicks?: string;
  /**
   * Present if the owner is a worker thread, which can be terminated while its process lives on. Only Linux
   * gives the thread's id.
   */
  readonly worker?: { readonly id?: number; readonly startTicks?: string };
}

export interface Lock {
  /** False once the folder has been moved or replaced, or a rival has taken its owner for dead. */
  isHeld(): boolean;
  release(): Promise<void>;
}

function whereAvailable<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** A process's or a thread's state letter and start time, on Linux. */
function processStatusOf(pid: number): { state: string; startTicks: string } | undefined {
  const fields = whereAvailable(() =>
    readFileSync(`/proc/${pid}/stat`, 'utf8')
      .replace(/^.*\) /s, '')
      .split(' '),
  );
  return fields && { state: fields[0], startTicks: fields[19] };
}

function thisWorker(): Owner['worker'] {
  const id = whereAvailable(() => Number(basename(readlinkSync('/proc/thread-self'))));
  return { id, startTicks: id === undefined ? undefined : processStatusOf(id)?.startTicks };
}

function thisOwner(): Owner {
  return {
    host: hostname(),
    pid: process.pid,
    namespace: whereAvailable(() => readlinkSync('/proc/self/ns/pid')),
    startTicks: processStatusOf(process.pid)?.startTicks,
    worker: isMainThread ? undefined : thisWorker(),
  };
}

function isRunning(pid: number, startTicks: string | undefined): boolean {
  const status = processStatusOf(pid);
  if (status) return status.state !== 'Z' && status.startTicks === startTicks;
  try {
    return process.kill(pid, 0);
  } catch (problem) {
    return errnoOf(problem) === 'EPERM';
  }
}

/** Whether an owner on this machine is alive, or undefined if only its heartbeat can tell. */
function isAlive({ pid, startTicks, worker }: Owner): boolean | undefined {
  if (!isRunning(pid, startTicks)) return false;
  if (!worker) return true;
  return worker.id === undefined ? undefined : isRunning(worker.id, worker.startTicks);
}

/** Watches for a heartbeat until the file has been silent for long enough. */
async function hasHeartbeat(path: string, onWait: () => void, signal?: AbortSignal): Promise<boolean> {
  const lastBeat = async (): Promise<number | undefined> =>
    (await stat(path).catch(() => undefined))?.mtimeMs;
  const first = await lastBeat();
  if (first === undefined || Date.now() - first > SILENCE_MS) return false;
  onWait();
  // The wait counts from now if the file's time is ahead of this machine's clock.
  const deadline = Math.min(first, Date.now()) + SILENCE_MS;
  while (Date.now() < deadline) {
    await sleep(200);
    const beat = await lastBeat();
    if (beat !== first || signal?.aborted) return beat !== undefined;
  }
  return false;
}

async function liveRival(
  folder: string,
  ownName: string,
  self: Owner,
  warn: Warn,
  signal?: AbortSignal,
): Promise<Owner | undefined> {
  for (const name of await readdir(folder)) {
    if (!name.startsWith(PREFIX) || name === ownName) continue;
    const path = join(folder, name);
    const text = await readFile(path, 'utf8').catch(() => '');
    const owner: Owner | undefined = whereAvailable(() => JSON.parse(text));
    // The file's owner died while writing it, or is still writing it and will then see ours.
    if (!owner) continue;
    const onWait = (): void =>
      warn(
        'CHECKPOINT',
        `${folder} was just in use on ${owner.host}; waiting up to ${SILENCE_MS / 1000} s to see whether that run is alive.`,
      );
    const isSameMachine = owner.host === self.host && owner.namespace === self.namespace;
    if ((isSameMachine ? isAlive(owner) : undefined) ?? (await hasHeartbeat(path, onWait, signal)))
      return owner;
    await rm(path, { force: true });
  }
  return undefined;
}

export async function lockFolder(folder: string, warn: Warn, signal?: AbortSignal): Promise<Lock> {
  const self = thisOwner();
  const name = PREFIX + randomBytes(8).toString('hex');
  const path = join(folder, name);
  const remove = (): Promise<void> => rm(path, { force: true }).catch(() => {});
  for (let attempt = 1; ; attempt++) {
    let rival: Owner | undefined;
    try {
      await writeFile(path, JSON.stringify(self));
      rival = await liveRival(folder, name, self, warn, signal);
    } catch (problem) {
      await remove();
      throw problem;
    }
    if (!rival) break;
    await remove();
    if (attempt === ATTEMPTS || rival.host !== self.host) {
      throw new LocalSgdError(
        'OUTPUT_UNAVAILABLE',
        `${folder} is in use by another run (process ${rival.pid} on ${rival.host}). Wait for it to end, or choose another --output.`,
      );
    }
    // Two runs that start together see each other, so both back off for a random time.
    await sleep(randomInt(10, 100));
  }
  const heartbeat = setInterval(
    () => utimes(path, new Date(), new Date()).catch(() => {}),
    HEARTBEAT_MS,
  ).unref();
  return {
    isHeld: () => existsSync(path),
    release(): Promise<void> {
      clearInterval(heartbeat);
      return remove();
    },
  };
}
