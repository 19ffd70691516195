import { hostname } from 'node:os';
import { deserialize, serialize } from 'node:v8';
import { type ErrorCode, LocalSgdError, messageOf } from '../../support/errors.js';
import type { Bytes, RankInfo } from './addon.js';
import type { Connection } from './connection.js';

/** A gather starts with a header from each rank: its value's length as a double, then the value if it fits. */
const HEADER_BYTES = 256;
const LENGTH_BYTES = 8;
/** A rank that is exiting sends this in place of a length. */
const LEAVING = -1;

function headerOf(length: number, value?: Uint8Array): Uint8Array {
  const header = Buffer.alloc(HEADER_BYTES);
  header.writeDoubleLE(length);
  if (value && length <= HEADER_BYTES - LENGTH_BYTES) header.set(value, LENGTH_BYTES);
  return header;
}

/** An error in a form that can be sent to other ranks. */
export interface Failure {
  readonly code: ErrorCode;
  readonly message: string;
}

export function failureOf(problem: unknown): Failure {
  return {
    code: problem instanceof LocalSgdError ? problem.code : 'BACKEND_FAILED',
    message: messageOf(problem),
  };
}

/** How some work went on one rank. */
export type LocalResult<Value> =
  | { readonly value: Value; readonly failure?: undefined }
  | { readonly failure: Failure; readonly host: string };

/** Catches an error rather than throw it, so that `gatherOrThrow` can throw it on every rank. */
export async function tryLocally<Value>(work: () => Value | Promise<Value>): Promise<LocalResult<Value>> {
  try {
    return { value: await work() };
  } catch (problem) {
    return { failure: failureOf(problem), host: hostname() };
  }
}

/**
 * The ranks that a launcher started, or one process alone. Every rank must make the same collective
 * calls in the same order, and each series of transfers opens with a `gather`, which checks that.
 */
export class World {
  readonly rank: number;
  readonly size: number;
  /** The bytes that this rank has sent, counted once for each receiver. */
  bytesSent = 0;
  private readonly connection: Connection | undefined;
  private lastCall: Promise<unknown> = Promise.resolve();
  private pendingCalls = 0;
  private isTraining = false;
  /** The last call failed on every rank, so exiting with an error leaves no other rank waiting. */
  private hasFailedTogether = false;

  constructor({ rank, size }: Pick<RankInfo, 'rank' | 'size'>, connection?: Connection) {
    this.rank = rank;
    this.size = size;
    this.connection = connection;
  }

  get isBroken(): boolean {
    return this.connection?.isBroken ?? false;
  }

  /** The bytes are copied at once, except from a SharedArrayBuffer, which must not change until this settles. */
  send(peer: number, bytes: Bytes): Promise<void> {
    this.bytesSent += bytes.byteLength;
    return this.transfer('send', peer, bytes);
  }

  receive(peer: number, into: Bytes): Promise<void> {
    return this.transfer('receive', peer, undefined, into);
  }

  /** The root's bytes are taken as by `send`, and the others' are filled. */
  broadcast(root: number, bytes: Bytes): Promise<void> {
    if (root !== this.rank) return this.transfer('broadcast', root, undefined, bytes);
    this.bytesSent += bytes.byteLength * (this.size - 1);
    return this.transfer('broadcast', root, bytes);
  }

  /** Returns each rank's bytes, in rank order. All ranks must give the same length. */
  async allGather(own: Uint8Array): Promise<Uint8Array[]> {
    if (!this.connection) return [own];
    const all = new Uint8Array(own.length * this.size);
    this.bytesSent += own.length * (this.size - 1);
    await this.transfer('allGather', 0, own, all);
    return Array.from({ length: this.size }, (_, rank) =>
      all.subarray(rank * own.length, (rank + 1) * own.length),
    );
  }

  /** Gives every rank all ranks' values, in rank order. `topic` names the call, and must be the same on all. */
  async gather<Value>(topic: string, value: Value): Promise<Value[]> {
    if (!this.connection) return [value];
    const own = serialize([topic, value]);
    const headers = await this.allGather(headerOf(own.length, own));
    const lengths = headers.map((header) => new DataView(header.buffer).getFloat64(header.byteOffset, true));
    if (lengths.includes(LEAVING)) {
      throw new LocalSgdError(
        'BACKEND_FAILED',
        `Rank ${lengths.indexOf(LEAVING)} has ended, and others wait for it in ${topic}. Every rank must make the same calls.`,
      );
    }
    const parts = headers.map((header, rank) => header.subarray(LENGTH_BYTES, LENGTH_BYTES + lengths[rank]));
    const long = [...lengths.keys()].filter((rank) => lengths[rank] > parts[rank].length);
    if (long.length === 1) {
      const [root] = long;
      parts[root] = root === this.rank ? own : new Uint8Array(lengths[root]);
      await this.broadcast(root, parts[root]);
    } else if (long.length > 1) {
      const padded = await this.allGather(Buffer.concat([own], Math.max(...lengths)));
      for (const rank of long) parts[rank] = padded[rank].subarray(0, lengths[rank]);
    }
    const decoded: [string, Value][] = parts.map((part) => deserialize(part));
    const stray = decoded.findIndex(([each]) => each !== decoded[0][0]);
    if (stray < 0) return decoded.map(([, each]) => each);
    throw new LocalSgdError(
      'INVALID_ARGUMENT',
      `Rank 0 is in ${decoded[0][0]} while rank ${stray} is in ${decoded[stray][0]}. Every rank must make the same calls in the same order.`,
    );
  }

  /** Returns each rank's value. If any rank failed, all throw the error of the lowest that did. */
  async gatherOrThrow<Value>(topic: string, own: LocalResult<Value>): Promise<Value[]> {
    const results = await this.gather(topic, own);
    return results.map((each, rank) => {
      if (!each.failure) return each.value;
      const { code, message } = each.failure;
      const isEveryones = results.every(({ failure }) => failure?.message === message);
      throw new LocalSgdError(code, isEveryones ? message : `On rank ${rank} (${each.host}): ${message}`);
    });
  }

  /** Wraps a series of transfers, since a rank that failed half-way would leave the others waiting for ever. */
  async abortOnError<Result>(work: () => Promise<Result>): Promise<Result> {
    try {
      return await work();
    } catch (problem) {
      this.connection?.abort(`On rank ${this.rank} (${hostname()}): ${messageOf(problem)}`);
      throw problem;
    }
  }

  /** Runs calls one after another, in the order in which they were made. */
  enqueue<Result>(topic: string, work: () => Promise<Result>): Promise<Result> {
    if (this.isTraining) {
      const message = `${topic} cannot use the ranks while train does. Wait for train to end.`;
      return Promise.reject(new LocalSgdError('INVALID_ARGUMENT', message));
    }
    this.isTraining = topic === 'train';
    this.pendingCalls++;
    const call = this.lastCall.then(async () => {
      try {
        this.hasFailedTogether = false;
        return await work();
      } catch (problem) {
        this.hasFailedTogether = true;
        throw problem;
      } finally {
        this.pendingCalls--;
        if (topic === 'train') this.isTraining = false;
      }
    });
    this.lastCall = call.catch(() => {});
    return call;
  }

  /** Blocks until every rank exits. If this one has failed alone, it makes the others fail at once instead. */
  leave(exitCode: number, uncaught?: unknown): void {
    if (this.pendingCalls > 0 || (exitCode !== 0 && !this.hasFailedTogether)) {
      const why = uncaught instanceof Error ? `: ${uncaught.message}` : '.';
      this.connection?.abort(
        `Rank ${this.rank} (${hostname()}) ended early, with exit code ${exitCode}${why}`,
      );
    }
    this.connection?.stop(headerOf(LEAVING));
  }

  private transfer(...transfer: Parameters<Connection['transfer']>): Promise<void> {
    return this.connection?.transfer(...transfer) ?? Promise.resolve();
  }
}
