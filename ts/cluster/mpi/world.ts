import { hostname } from 'node:os';
import { deserialize, serialize } from 'node:v8';
import { type ErrorCode, LocalSgdError, messageOf } from '../../support/errors.js';
import type { Bytes, Place } from './addon.js';
import type { Link } from './link.js';

/** Each rank's first word in a gather: its value's length as a double, then the value if it fits. */
const CARD_BYTES = 256;
const LENGTH_BYTES = 8;
const LEAVING = -1;

function cardOf(length: number, value?: Uint8Array): Uint8Array {
  const card = Buffer.alloc(CARD_BYTES);
  card.writeDoubleLE(length);
  if (value && length <= CARD_BYTES - LENGTH_BYTES) card.set(value, LENGTH_BYTES);
  return card;
}

/** An error as it travels. */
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

export type Attempt<Value> =
  | { readonly value: Value; readonly failure?: undefined }
  | { readonly failure: Failure; readonly host: string };

export async function attempt<Value>(work: () => Value | Promise<Value>): Promise<Attempt<Value>> {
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
  /** By this rank, once for each receiver. */
  bytesSent = 0;
  private readonly link: Link | undefined;
  private lastTurn: Promise<unknown> = Promise.resolve();
  private turnsAhead = 0;
  private isTraining = false;
  /** The last turn failed on every rank, so an exit code other than 0 strands nobody. */
  private hasFailedTogether = false;

  constructor({ rank, size }: Pick<Place, 'rank' | 'size'>, link?: Link) {
    this.rank = rank;
    this.size = size;
    this.link = link;
  }

  get isBroken(): boolean {
    return this.link?.isBroken ?? false;
  }

  /** The bytes are copied at once, unless they lie in a SharedArrayBuffer, which must then rest until the end. */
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

  /** Each rank's part, all of one length, in rank order. */
  async allGather(own: Uint8Array): Promise<Uint8Array[]> {
    if (!this.link) return [own];
    const all = new Uint8Array(own.length * this.size);
    this.bytesSent += own.length * (this.size - 1);
    await this.transfer('allGather', 0, own, all);
    return Array.from({ length: this.size }, (_, rank) =>
      all.subarray(rank * own.length, (rank + 1) * own.length),
    );
  }

  /** Each rank's value, in rank order. `topic` names the call that this serves. */
  async gather<Value>(topic: string, value: Value): Promise<Value[]> {
    if (!this.link) return [value];
    const own = serialize([topic, value]);
    const cards = await this.allGather(cardOf(own.length, own));
    const lengths = cards.map((card) => new DataView(card.buffer).getFloat64(card.byteOffset, true));
    if (lengths.includes(LEAVING)) {
      throw new LocalSgdError(
        'BACKEND_FAILED',
        `Rank ${lengths.indexOf(LEAVING)} has ended, and others wait for it in ${topic}. Every rank must make the same calls.`,
      );
    }
    const parts = cards.map((card, rank) => card.subarray(LENGTH_BYTES, LENGTH_BYTES + lengths[rank]));
    const long = [...lengths.keys()].filter((rank) => lengths[rank] > parts[rank].length);
    if (long.length === 1) {
      const [root] = long;
      parts[root] = root === this.rank ? own : new Uint8Array(lengths[root]);
      await this.broadcast(root, parts[root]);
    } else if (long.length > 1) {
      const padded = await this.allGather(Buffer.concat([own], Math.max(...lengths)));
      for (const rank of long) parts[rank] = padded[rank].subarray(0, lengths[rank]);
    }
    const said: [string, Value][] = parts.map((part) => deserialize(part));
    const stray = said.findIndex(([each]) => each !== said[0][0]);
    if (stray < 0) return said.map(([, each]) => each);
    throw new LocalSgdError(
      'INVALID_ARGUMENT',
      `Rank 0 is in ${said[0][0]} while rank ${stray} is in ${said[stray][0]}. Every rank must make the same calls in the same order.`,
    );
  }

  /** Each rank's value; but if any failed, every rank throws the failure of the lowest. */
  async gatherAttempts<Value>(topic: string, own: Attempt<Value>): Promise<Value[]> {
    const attempts = await this.gather(topic, own);
    return attempts.map((each, rank) => {
      if (!each.failure) return each.value;
      const { code, message } = each.failure;
      const isEveryones = attempts.every(({ failure }) => failure?.message === message);
      throw new LocalSgdError(code, isEveryones ? message : `On rank ${rank} (${each.host}): ${message}`);
    });
  }

  /** For a series of transfers: a rank that fails half-way would leave the others waiting for ever. */
  async inStep<Result>(work: () => Promise<Result>): Promise<Result> {
    try {
      return await work();
    } catch (problem) {
      this.link?.raiseAlarm(`On rank ${this.rank} (${hostname()}): ${messageOf(problem)}`);
      throw problem;
    }
  }

  /** Runs calls one after another, in the order in which they were made. */
  inTurn<Result>(topic: string, work: () => Promise<Result>): Promise<Result> {
    if (this.isTraining) {
      const message = `${topic} cannot use the ranks while train does. Wait for train to end.`;
      return Promise.reject(new LocalSgdError('INVALID_ARGUMENT', message));
    }
    this.isTraining = topic === 'train';
    this.turnsAhead++;
    const turn = this.lastTurn.then(async () => {
      try {
        this.hasFailedTogether = false;
        return await work();
      } catch (problem) {
        this.hasFailedTogether = true;
        throw problem;
      } finally {
        this.turnsAhead--;
        if (topic === 'train') this.isTraining = false;
      }
    });
    this.lastTurn = turn.catch(() => {});
    return turn;
  }

  /** Blocks until every rank ends, unless this one fails alone; that fails the others at once. */
  leave(exitCode: number): void {
    if (this.turnsAhead > 0 || (exitCode !== 0 && !this.hasFailedTogether))
      this.link?.raiseAlarm(`Rank ${this.rank} (${hostname()}) ended early, with exit code ${exitCode}.`);
    this.link?.stop(cardOf(LEAVING));
  }

  private transfer(...transfer: Parameters<Link['transfer']>): Promise<void> {
    return this.link?.transfer(...transfer) ?? Promise.resolve();
  }
}
