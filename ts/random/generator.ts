// Every draw is a pure function of (seed, purpose, two counters). Saved runs depend on these exact
// bits, and native/kernels/shuffle.h computes them too: neither may change.

/** What a draw is for. Each purpose has its own key, so its draws never shift another's. Never renumber these. */
export const Purpose = {
  shuffle: 1,
  split: 2,
  partition: 3,
  gossip: 4,
  synthetic: 5,
  dataset: 6,
  init: 7,
  cohort: 8,
  dropout: 9,
  compression: 10,
  clock: 11,
  topology: 12,
  /** Dropout layers and augmentation. `dropout` is that of nodes. */
  noise: 13,
  /** An algorithm's own draws: in JavaScript, on each node, and of vectors. */
  choice: 14,
  nodeChoice: 15,
  vector: 16,
  validation: 17,
  nodeTest: 18,
  buckets: 19,
} as const;
export type Purpose = (typeof Purpose)[keyof typeof Purpose];

export interface RandomKey {
  readonly low: number;
  readonly high: number;
}

function rotated(word: number, bits: number): number {
  return (word << bits) | (word >>> (32 - bits));
}

/** The two words of the last draw. Returning them would make an object for each. */
const drawn = new Uint32Array(2);

/** Threefry-2x32 with 20 rounds (Salmon et al., 2011), which needs no 64-bit arithmetic. */
function draw(key: RandomKey, first: number, second: number): void {
  let k0 = key.low | 0;
  let k1 = key.high | 0;
  let k2 = k0 ^ k1 ^ 0x1bd11bda;
  let a = ((first | 0) + k0) | 0;
  let b = ((second | 0) + k1) | 0;
  for (let group = 1; group <= 5; group++) {
    const isOdd = group & 1;
    a = (a + b) | 0;
    b = rotated(b, isOdd ? 13 : 17) ^ a;
    a = (a + b) | 0;
    b = rotated(b, isOdd ? 15 : 29) ^ a;
    a = (a + b) | 0;
    b = rotated(b, isOdd ? 26 : 16) ^ a;
    a = (a + b) | 0;
    b = rotated(b, isOdd ? 6 : 24) ^ a;
    const spent = k0;
    k0 = k1;
    k1 = k2;
    k2 = spent;
    a = (a + k0) | 0;
    b = (b + k1 + group) | 0;
  }
  drawn[0] = a;
  drawn[1] = b;
}

export function threefry(key: RandomKey, first: number, second: number): RandomKey {
  draw(key, first, second);
  return { low: drawn[0], high: drawn[1] };
}

export function keyFor(seed: number, purpose: Purpose): RandomKey {
  return threefry({ low: seed % 2 ** 32, high: Math.floor(seed / 2 ** 32) }, purpose, 0);
}

/** Draw number `index` of a stream: uniform in [0, 1), with 53 random bits. */
export function uniformAt(key: RandomKey, stream: number, index: number): number {
  draw(key, stream, index);
  return (drawn[1] * 2 ** 21 + (drawn[0] >>> 11)) / 2 ** 53;
}

/** Reads the draws of one stream in order. The stream's number is, for example, a round's. */
export class Draws {
  private readonly key: RandomKey;
  private readonly stream: number;
  private drawn = 0;

  constructor(key: RandomKey, stream: number) {
    this.key = key;
    this.stream = stream;
  }

  uniform(): number {
    return uniformAt(this.key, this.stream, this.drawn++);
  }

  /** A standard normal draw, by the Box–Muller transform. */
  normal(): number {
    return Math.sqrt(-2 * Math.log(1 - this.uniform())) * Math.cos(2 * Math.PI * this.uniform());
  }

  /** A uniform integer from 0 to `count` − 1. */
  below(count: number): number {
    return Math.floor(this.uniform() * count);
  }
}
