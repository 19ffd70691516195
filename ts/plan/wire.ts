// Cursors over a plan's two arrays. They know nothing of stages.
import type { Plan } from './plan.js';

/** Returns a copy that is at least twice as long, and has room for `length` values. */
function enlarged<Values extends Int32Array | Float64Array>(
  values: Values,
  length: number,
  kind: new (length: number) => Values,
): Values {
  const larger = new kind(Math.max(2 * values.length, length));
  larger.set(values);
  return larger;
}

export interface WirePosition {
  readonly words: number;
  readonly numbers: number;
}

export class WireWriter {
  private words = new Int32Array(256);
  private numbers = new Float64Array(64);
  private wordCount = 0;
  private numberCount = 0;
  private openCountAt = 0;

  /** Starts anew in the same arrays, over what `finish` gave. */
  clear(): void {
    this.wordCount = 0;
    this.numberCount = 0;
  }

  word(value: number): void {
    if (this.wordCount === this.words.length)
      this.words = enlarged(this.words, this.wordCount + 1, Int32Array);
    this.words[this.wordCount++] = value;
  }

  number(value: number): void {
    if (this.numberCount === this.numbers.length)
      this.numbers = enlarged(this.numbers, this.numberCount + 1, Float64Array);
    this.numbers[this.numberCount++] = value;
  }

  wordList(values: ArrayLike<number>, count: number): void {
    const at = this.wordCount;
    this.wordCount += count;
    if (this.wordCount > this.words.length) this.words = enlarged(this.words, this.wordCount, Int32Array);
    const { words } = this;
    for (let i = 0; i < count; i++) words[at + i] = values[i];
  }

  numberList(values: ArrayLike<number>, count: number): void {
    const at = this.numberCount;
    this.numberCount += count;
    if (this.numberCount > this.numbers.length)
      this.numbers = enlarged(this.numbers, this.numberCount, Float64Array);
    const { numbers } = this;
    for (let i = 0; i < count; i++) numbers[at + i] = values[i];
  }

  /** These two serve millions of short lists. They take one type of array each, and so are compiled for it alone. */
  countedWords(values: Int32Array, begin: number, end: number): void {
    let at = this.wordCount;
    this.wordCount += 1 + end - begin;
    if (this.wordCount > this.words.length) this.words = enlarged(this.words, this.wordCount, Int32Array);
    const { words } = this;
    words[at++] = end - begin;
    for (let i = begin; i < end; i++) words[at++] = values[i];
  }

  numberRange(values: Float64Array, begin: number, end: number): void {
    let at = this.numberCount;
    this.numberCount += end - begin;
    if (this.numberCount > this.numbers.length)
      this.numbers = enlarged(this.numbers, this.numberCount, Float64Array);
    const { numbers } = this;
    for (let i = begin; i < end; i++) numbers[at++] = values[i];
  }

  position(): WirePosition {
    return { words: this.wordCount, numbers: this.numberCount };
  }

  copySince({ words, numbers }: WirePosition): Plan {
    return {
      words: this.words.slice(words, this.wordCount),
      numbers: this.numbers.slice(numbers, this.numberCount),
    };
  }

  append({ words, numbers }: Plan): void {
    const { wordCount, numberCount } = this;
    this.wordCount += words.length;
    this.numberCount += numbers.length;
    if (this.wordCount > this.words.length) this.words = enlarged(this.words, this.wordCount, Int32Array);
    if (this.numberCount > this.numbers.length)
      this.numbers = enlarged(this.numbers, this.numberCount, Float64Array);
    this.words.set(words, wordCount);
    this.numbers.set(numbers, numberCount);
  }

  /** Writes the length of a list whose items are not known yet. It is 0 until `countItem` raises it. */
  openList(): void {
    this.openCountAt = this.wordCount;
    this.word(0);
  }

  /** The length of the list that was opened last. */
  get itemCount(): number {
    return this.words[this.openCountAt];
  }

  /** Adds one to the length of the list that was opened last. */
  countItem(): void {
    this.words[this.openCountAt]++;
  }

  finish(): Plan {
    return {
      words: this.words.subarray(0, this.wordCount),
      numbers: this.numbers.subarray(0, this.numberCount),
    };
  }
}

export class WireReader {
  private readonly plan: Plan;
  private nextWord: number;
  private nextNumber: number;

  constructor(plan: Plan, nextWord: number = 0, nextNumber: number = 0) {
    this.plan = plan;
    this.nextWord = nextWord;
    this.nextNumber = nextNumber;
  }

  get done(): boolean {
    return this.nextWord >= this.plan.words.length;
  }

  /** Returns the next word without moving past it. */
  peek(): number {
    return this.plan.words[this.nextWord];
  }

  word(): number {
    return this.plan.words[this.nextWord++];
  }

  number(): number {
    return this.plan.numbers[this.nextNumber++];
  }

  wordList(count: number): number[] {
    const values = new Array<number>(count);
    for (let i = 0; i < count; i++) values[i] = this.word();
    return values;
  }

  numberList(count: number): number[] {
    const values = new Array<number>(count);
    for (let i = 0; i < count; i++) values[i] = this.number();
    return values;
  }

  /** Returns the next words with no copy. A view costs more than a short list does, and less than a long one. */
  wordView(count: number): Int32Array {
    this.nextWord += count;
    return this.plan.words.subarray(this.nextWord - count, this.nextWord);
  }

  skip(words: number, numbers: number): void {
    this.nextWord += words;
    this.nextNumber += numbers;
  }

  /** Returns a second reader, which goes on from this place by itself. */
  fork(): WireReader {
    return new WireReader(this.plan, this.nextWord, this.nextNumber);
  }

  /** Returns the part of the plan between an earlier fork's place and this reader's. */
  since(start: WireReader): Plan {
    return {
      words: this.plan.words.subarray(start.nextWord, this.nextWord),
      numbers: this.plan.numbers.subarray(start.nextNumber, this.nextNumber),
    };
  }
}
