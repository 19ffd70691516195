import { randomInt } from 'node:crypto';
import { keyFor, Purpose } from '../../random/generator.js';
import { shuffledRange } from '../../random/shuffle.js';
import { refuseArgument, requireFunction, requireWhole } from '../../support/arguments.js';
import { hasPeers, shardCount, worldOf } from '../../support/machine/rank.js';
import { range, sum } from '../../support/numbers.js';
import { counted, show } from '../../support/wording.js';

/** An array, or anything else with a length and its items under `[index]`, `get(index)` or `at(index)`. */
export type Indexed<Item> =
  | ArrayLike<Item>
  | { readonly length: number; get(index: number): Item }
  | { readonly length: number; at(index: number): Item | undefined };

function readerOf<Item>(source: Indexed<Item>): (index: number) => Item {
  const { get, at } = source as { get?: (index: number) => Item; at?: (index: number) => Item };
  const method = 0 in source ? undefined : [get, at].find((each) => typeof each === 'function');
  return method ? (index) => method.call(source, index) : (index) => (source as ArrayLike<Item>)[index];
}

/**
 * After a shuffle with no seed, each process has its own order. This is an order that they all agree on, for `shard`.
 */
interface CommonOrder {
  /** A sort key for the item at `index`, which is the same in every process. */
  rankOf(index: number): number;
  /** The dataset was split after the shuffle, so each process has other items and no order can be shared. */
  readonly isCut?: boolean;
}

/**
 * A read-only list of items. Every operation returns a new dataset and leaves this one as it is.
 *
 * @example
 * const mine = new Dataset(rows).filter((row) => row.age > 17).shuffle(1).shard();
 */
export class Dataset<Item> implements Iterable<Item> {
  #source: unknown;
  #common: CommonOrder | undefined;
  readonly length: number;
  readonly #read: (index: number) => Item;

  /** Wraps `source` without copying it. Its length is read once, now. */
  constructor(source: Indexed<Item>) {
    if (typeof source !== 'object' || source === null)
      refuseArgument(`A Dataset wraps an array, or an object with a length; got ${show(source)}.`);
    requireWhole("A dataset's length", source.length, 0, 2 ** 31 - 1);
    this.#source = source;
    this.length = source.length;
    this.#read = readerOf(source);
  }

  /** The object that the first dataset wrapped, before any operation. */
  get source(): unknown {
    return this.#source;
  }

  /** The item at `index`. A negative index counts from the end, and one out of range is an error. */
  at(index: number): Item {
    if (!Number.isInteger(index) || index < -this.length || index >= this.length)
      refuseArgument(`There is no item ${show(index)} in a dataset of ${counted(this.length, 'item')}.`);
    return this.#read(index < 0 ? index + this.length : index);
  }

  *[Symbol.iterator](): IterableIterator<Item> {
    for (let index = 0; index < this.length; index++) yield this.#read(index);
  }

  /** The items for which `keep` is true. It is called on every item now. */
  filter(keep: (item: Item, index: number) => unknown): Dataset<Item> {
    requireFunction('filter', keep);
    return this.#select(range(this.length).filter((index) => keep(this.#read(index), index)));
  }

  /**
   * The results of `change`, which is called on every item now or, if `lazy`, on each access. Training reads
   * each item only once.
   */
  map<Changed>(
    change: (item: Item, index: number) => Changed,
    options?: { readonly lazy?: boolean },
  ): Dataset<Changed> {
    requireFunction('map', change);
    const read = (index: number): Changed => change(this.#read(index), index);
    if (options?.lazy) return this.#view(this.length, read);
    const items = Array.from({ length: this.length }, (_, index) => read(index));
    return this.#view(this.length, (index) => items[index]);
  }

  /** The items in a random order. The same seed gives the same order; with no seed, each call gives another. */
  shuffle(seed?: number): Dataset<Item> {
    if (seed !== undefined) requireWhole('seed', seed, 0);
    const orderFor = (each: number): Int32Array => shuffledRange(keyFor(each, Purpose.dataset), this.length);
    const order = orderFor(seed ?? randomInt(2 ** 47));
    const shuffled = this.#select(order);
    let ranks: Int32Array | undefined;
    const rankOf = (index: number): number => {
      ranks ??= orderFor(0);
      return ranks[order[index]];
    };
    if (seed === undefined) shuffled.#common ??= { rankOf };
    return shuffled;
  }

  /**
   * Splits the items, in order, into parts with these fractions of them. The rest is a last part, unless the
   * fractions sum to 1.
   *
   * @example const [training, test] = dataset.shuffle(1).split(0.8);
   */
  split(...shares: number[]): Dataset<Item>[] {
    const slack = 1e-9;
    if (
      shares.length === 0 ||
      !shares.every((share) => typeof share === 'number' && share > 0) ||
      sum(shares) > 1 + slack
    )
      refuseArgument(
        `split needs shares above 0 that sum to at most 1, as in split(0.8); got ${show(shares)}.`,
      );
    const ends = shares.map((_, part) => Math.round(sum(shares.slice(0, part + 1)) * this.length));
    ends[sum(shares) < 1 - slack ? ends.length : ends.length - 1] = this.length;
    return ends.map((end, part) => {
      const start = ends[part - 1] ?? 0;
      const cut = this.#pick(end - start, (index) => start + index);
      if (cut.#common && cut.length < this.length) cut.#common = { ...cut.#common, isCut: true };
      return cut;
    });
  }

  /**
   * Every `count`-th item, from `index` on. By default that is this process's shard under MPI, Slurm or RANK
   * and WORLD_SIZE. Unless `pad` is false, a short shard wraps around, so that all have the same length.
   *
   * After a shuffle with no seed, the processes still agree on which items each one gets, and each keeps its
   * items in its own shuffled order.
   */
  shard(
    count: number = shardCount(),
    index: number = worldOf().rank,
    options?: { readonly pad?: boolean },
  ): Dataset<Item> {
    requireWhole("shard's count", count, 1);
    requireWhole("shard's index", index, 0, count - 1);
    const length = Math.ceil(Math.max(this.length - (options?.pad === false ? index : 0), 0) / count);
    const indexAt = (place: number): number => (index + place * count) % this.length;
    if (!this.#common || count === 1) return this.#pick(length, indexAt);
    if (this.#common.isCut && hasPeers(worldOf()))
      refuseArgument(
        'Each process has split another order, since shuffle() had no seed, so their shards would overlap. Give it one, as in shuffle(1).',
      );
    const ranks = range(this.length).map(this.#common.rankOf);
    const shared = range(this.length).sort((a, b) => ranks[a] - ranks[b]);
    return this.#select(
      range(length)
        .map((place) => shared[indexAt(place)])
        .sort(),
    );
  }

  /** A short description, so that the items are never saved with the options that hold the dataset. */
  toJSON(): string {
    return `a dataset of ${counted(this.length, 'item')}`;
  }

  #select(indices: Int32Array): Dataset<Item> {
    return this.#pick(indices.length, (index) => indices[index]);
  }

  #pick(length: number, indexAt: (index: number) => number): Dataset<Item> {
    const view = this.#view(length, (index) => this.#read(indexAt(index)));
    const common = this.#common;
    view.#common = common && { ...common, rankOf: (index) => common.rankOf(indexAt(index)) };
    return view;
  }

  #view<Other>(length: number, get: (index: number) => Other): Dataset<Other> {
    const view = new Dataset<Other>({ length, get });
    view.#source = this.#source;
    view.#common = this.#common;
    return view;
  }
}
