/** native/engine/plan.cc and js/plan-reader.ts read what PlanBuilder writes. */
export const Opcode = {
  round: 0,
  clock: 1,
  train: 2,
  combine: 3,
  score: 4,
  spread: 5,
  step: 6,
  compress: 7,
  /** Only the cpu backend has it. */
  scorePieces: 64,
  // Only hosted/walk.ts reads these.
  aggregate: 8,
  offer: 9,
  label: 10,
} as const;
export const Mode = { none: 0, same: 1, byPosition: 2, byNode: 3, listed: 4 } as const;
export const OPTIMIZERS = ['sgd', 'adamw'] as const;
export const COMPRESSORS = ['fp16', 'qsgd', 'topk'] as const;

/** The cpu backend sums its measures in pieces of these sizes; see native/engine/cpu/measure.cc. */
export const SCORE_PIECE_ROWS = 256;
export const SPREAD_PIECE_SLOTS = 16;

export const NO_SLOT = -1;
/** The largest count that a plan can hold. As a batch size, it takes every shard whole. */
export const MAX_COUNT = 2 ** 31 - 1;

/** Stages, each an opcode and its operands in `words`, with its real operands in `numbers`. */
export interface Plan {
  readonly words: Int32Array;
  readonly numbers: Float64Array;
}

/** A value for each node of a stage, such as its slot. Ranges keep a plan short for any node count. */
export interface Operand {
  readonly mode: (typeof Mode)[keyof typeof Mode];
  readonly value: number;
  readonly list?: ArrayLike<number>;
}

export const NONE: Operand = { mode: Mode.none, value: 0, list: undefined };

export function same(value: number): Operand {
  return { mode: Mode.same, value, list: undefined };
}

/** `first` for the stage's first node, `first + 1` for its second … */
export function byPosition(first: number): Operand {
  return { mode: Mode.byPosition, value: first, list: undefined };
}

/** `first` plus the node's index. */
export function byNode(first: number): Operand {
  return { mode: Mode.byNode, value: first, list: undefined };
}

export function listed(list: ArrayLike<number>): Operand {
  return { mode: Mode.listed, value: 0, list };
}

/** The nodes of a stage, each at most once. */
export interface Cohort {
  readonly count: number;
  readonly nodes: Operand;
}

export interface Optimizer {
  readonly kind: (typeof OPTIMIZERS)[number];
  readonly learningRate: number;
  readonly momentum: number;
  readonly nesterov: boolean;
  readonly weightDecay: number;
  readonly beta1: number;
  readonly beta2: number;
  readonly epsilon: number;
}

/** The vectors of state that it keeps: a velocity, or AdamW's two moments. */
export function momentCount({ kind, momentum }: Optimizer): number {
  return kind === 'adamw' ? 2 : Number(momentum > 0);
}

export interface Training {
  readonly steps: Operand;
  /** The weights start as a copy of this slot, if there is one. */
  readonly from: Operand;
  readonly weights: Operand;
  readonly firstMoment: Operand;
  readonly secondMoment: Operand;
  /** Added to every gradient. */
  readonly correction: Operand;
  readonly batchSize: number;
  readonly resetsState: boolean;
  /** A node whose weights stop being finite is put back, and is no fault. */
  readonly undoesFaults: boolean;
  readonly proximal: number;
  readonly optimizer: Optimizer;
}

export interface Compressor {
  readonly kind: (typeof COMPRESSORS)[number];
  /** Levels for qsgd; values to keep for topk; else 1. */
  readonly amount: number;
  /** Of qsgd's result. */
  readonly divisor: number;
}

function doubled<Values extends Int32Array | Float64Array>(
  values: Values,
  kind: new (length: number) => Values,
): Values {
  const larger = new kind(2 * values.length);
  larger.set(values);
  return larger;
}

export class PlanBuilder {
  private words = new Int32Array(256);
  private numbers = new Float64Array(64);
  private wordCount = 0;
  private numberCount = 0;
  private combinationCountAt = 0;
  private resultCount = 0;

  /** Starts a round: the only place where a plan can pause. */
  round(): void {
    this.word(Opcode.round);
  }

  /** Returns the index of a result: the seconds from the plan's hand-over to this point. */
  clock(): number {
    this.word(Opcode.clock);
    return this.resultCount++;
  }

  /** With `undoesFaults`, returns the index of a result: how many nodes were put back. */
  train(cohort: Cohort, training: Training): number | undefined {
    const { count } = cohort;
    this.word(Opcode.train);
    this.word(count);
    this.operand(cohort.nodes, count);
    this.operand(training.steps, count);
    this.operand(training.from, count);
    this.operand(training.weights, count);
    this.operand(training.firstMoment, count);
    this.operand(training.secondMoment, count);
    this.operand(training.correction, count);
    this.word(training.batchSize);
    this.word(Number(training.resetsState));
    this.word(Number(training.undoesFaults));
    this.number(training.proximal);
    this.optimizer(training.optimizer);
    return training.undoesFaults ? this.resultCount++ : undefined;
  }

  /** One step on a slot, with another as the gradient. Of the segments it heeds only which are frozen. */
  step(weights: number, gradient: number, moments: readonly number[], optimizer: Optimizer): void {
    this.word(Opcode.step);
    this.word(weights);
    this.word(gradient);
    this.word(moments[0] ?? NO_SLOT);
    this.word(moments[1] ?? NO_SLOT);
    this.optimizer(optimizer);
  }

  /** Each target becomes what a receiver would decode of its source, with 0 for frozen parameters. */
  compress(cohort: Cohort, sources: Operand, targets: Operand, compressor: Compressor, round: number): void {
    this.word(Opcode.compress);
    this.word(cohort.count);
    for (const operand of [cohort.nodes, sources, targets]) this.operand(operand, cohort.count);
    this.word(COMPRESSORS.indexOf(compressor.kind));
    this.word(compressor.amount);
    this.word(round);
    this.number(compressor.divisor);
  }

  /** Starts a stage of `combine`s, none of which may write a slot that another one uses. */
  combineStage(): void {
    this.word(Opcode.combine);
    this.combinationCountAt = this.wordCount;
    this.word(0);
  }

  /** Each target becomes Σ coefficient · source. A target may be a source too. */
  combine(sources: ArrayLike<number>, coefficients: ArrayLike<number>, targets: ArrayLike<number>): void {
    this.words[this.combinationCountAt]++;
    this.weightedSlots(sources, coefficients);
    this.slots(targets);
  }

  /** Returns the index of the first result. There are two for each slot: mean loss and accuracy. */
  score(firstRow: number, rowCount: number, slots: ArrayLike<number>): number {
    return this.scoring(Opcode.score, firstRow, rowCount, slots, 2);
  }

  /** The same, but for each slot it gives two sums for each piece of the rows: of losses and of right answers. */
  scorePieces(firstRow: number, rowCount: number, slots: ArrayLike<number>): number {
    return this.scoring(
      Opcode.scorePieces,
      firstRow,
      rowCount,
      slots,
      2 * Math.ceil(rowCount / SCORE_PIECE_ROWS),
    );
  }

  /** Returns the index of a result: Σ coefficient · ‖slot − centre‖². */
  spread(centre: number, slots: ArrayLike<number>, coefficients: ArrayLike<number>): number {
    this.word(Opcode.spread);
    this.word(centre);
    this.weightedSlots(slots, coefficients);
    return this.resultCount++;
  }

  /** Says which round the caller's functions are called for from here on. */
  label(round: number): void {
    this.word(Opcode.label);
    this.word(round);
  }

  /** The caller's aggregation turns the next `count` vectors that are offered into `target`. */
  aggregate(target: number, count: number): void {
    this.word(Opcode.aggregate);
    this.word(target);
    this.word(count);
  }

  offer(updates: readonly { node: number; slot: number; coefficient: number }[]): void {
    this.word(Opcode.offer);
    this.word(updates.length);
    for (const { node, slot, coefficient } of updates) {
      this.word(node);
      this.word(slot);
      this.number(coefficient);
    }
  }

  finish(): Plan {
    return {
      words: this.words.subarray(0, this.wordCount),
      numbers: this.numbers.subarray(0, this.numberCount),
    };
  }

  private scoring(
    opcode: number,
    firstRow: number,
    rowCount: number,
    slots: ArrayLike<number>,
    resultsEach: number,
  ): number {
    this.word(opcode);
    this.word(firstRow);
    this.word(rowCount);
    this.slots(slots);
    this.resultCount += resultsEach * slots.length;
    return this.resultCount - resultsEach * slots.length;
  }

  private operand({ mode, value, list }: Operand, count: number): void {
    this.word(mode);
    if (list) for (let i = 0; i < count; i++) this.word(list[i]);
    else if (mode !== Mode.none) this.word(value);
  }

  private optimizer(optimizer: Optimizer): void {
    this.word(Number(optimizer.kind === 'adamw'));
    this.word(Number(optimizer.nesterov));
    this.number(optimizer.learningRate);
    this.number(optimizer.momentum);
    this.number(optimizer.weightDecay);
    this.number(optimizer.beta1);
    this.number(optimizer.beta2);
    this.number(optimizer.epsilon);
  }

  private weightedSlots(slots: ArrayLike<number>, coefficients: ArrayLike<number>): void {
    this.slots(slots);
    for (let i = 0; i < slots.length; i++) this.number(coefficients[i]);
  }

  private slots(slots: ArrayLike<number>): void {
    this.word(slots.length);
    for (let i = 0; i < slots.length; i++) this.word(slots[i]);
  }

  private word(value: number): void {
    if (this.wordCount === this.words.length) this.words = doubled(this.words, Int32Array);
    this.words[this.wordCount++] = value;
  }

  private number(value: number): void {
    if (this.numberCount === this.numbers.length) this.numbers = doubled(this.numbers, Float64Array);
    this.numbers[this.numberCount++] = value;
  }
}
