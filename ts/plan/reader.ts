import {
  COMPRESSORS,
  type Cohort,
  type Compressor,
  Mode,
  NO_SLOT,
  OPTIMIZERS,
  Opcode,
  type Operand,
  type Optimizer,
  type Plan,
  type Training,
} from './plan.js';

/** An operand's value for the node at `position` of its stage; NO_SLOT if it has none. */
export function valueAt({ mode, value, list }: Operand, position: number, node: number): number {
  if (list) return list[position];
  if (mode === Mode.none) return NO_SLOT;
  return value + (mode === Mode.byPosition ? position : mode === Mode.byNode ? node : 0);
}

/** Takes a plan's operands in the order in which PlanBuilder wrote them. */
export class PlanReader {
  private readonly plan: Plan;
  private nextWord = 0;
  private nextNumber = 0;

  constructor(plan: Plan) {
    this.plan = plan;
  }

  get done(): boolean {
    return this.nextWord === this.plan.words.length;
  }

  word(): number {
    return this.plan.words[this.nextWord++];
  }

  number(): number {
    return this.plan.numbers[this.nextNumber++];
  }

  operand(count: number): Operand {
    const mode = this.word() as Operand['mode'];
    if (mode !== Mode.listed) return { mode, value: mode === Mode.none ? 0 : this.word(), list: undefined };
    this.nextWord += count;
    return { mode, value: 0, list: this.plan.words.subarray(this.nextWord - count, this.nextWord) };
  }

  cohort(): Cohort {
    const count = this.word();
    return { count, nodes: this.operand(count) };
  }

  training(count: number): Training {
    return {
      steps: this.operand(count),
      from: this.operand(count),
      weights: this.operand(count),
      firstMoment: this.operand(count),
      secondMoment: this.operand(count),
      correction: this.operand(count),
      batchSize: this.word(),
      resetsState: this.word() !== 0,
      undoesFaults: this.word() !== 0,
      proximal: this.number(),
      optimizer: this.optimizer(),
    };
  }

  optimizer(): Optimizer {
    return {
      kind: OPTIMIZERS[this.word()],
      nesterov: this.word() !== 0,
      learningRate: this.number(),
      momentum: this.number(),
      weightDecay: this.number(),
      beta1: this.number(),
      beta2: this.number(),
      epsilon: this.number(),
    };
  }

  compressor(): Compressor {
    return { kind: COMPRESSORS[this.word()], amount: this.word(), divisor: this.number() };
  }

  /** A count, and then that many items. */
  list<Item>(itemFor: (word: number) => Item): Item[] {
    const items: Item[] = [];
    for (let left = this.word(); left > 0; left--) items.push(itemFor(this.word()));
    return items;
  }

  /** Passes over the stages up to the next of one of these kinds, and returns them as a plan. */
  stagesBefore(opcodes: ReadonlySet<number>): Plan {
    const { plan, nextWord, nextNumber } = this;
    while (!this.done && !opcodes.has(plan.words[this.nextWord])) this.skipStage();
    return {
      words: plan.words.subarray(nextWord, this.nextWord),
      numbers: plan.numbers.subarray(nextNumber, this.nextNumber),
    };
  }

  private skipStage(): void {
    const opcode = this.word();
    if (opcode === Opcode.train) this.training(this.cohort().count);
    else if (opcode === Opcode.combine) {
      for (let left = this.word(); left > 0; left--) {
        this.nextNumber += this.skipList(0);
        this.skipList(0);
      }
    } else if (opcode === Opcode.score) this.skipList(2);
    else if (opcode === Opcode.spread) this.nextNumber += this.skipList(1);
    else if (opcode === Opcode.step) {
      this.nextWord += 4;
      this.optimizer();
    } else if (opcode === Opcode.compress) {
      const { count } = this.cohort();
      this.operand(count);
      this.operand(count);
      this.compressor();
      this.word();
    }
  }

  /** Returns the length of a list that comes after `wordsBefore` others. */
  private skipList(wordsBefore: number): number {
    const length = this.plan.words[this.nextWord + wordsBefore];
    this.nextWord += wordsBefore + 1 + length;
    return length;
  }
}
