// The fields of the two stages that are written and read by hand, for speed.
import {
  flag,
  integer,
  integerPerNode,
  optimizer,
  readCohort,
  readOperand,
  readSlotList,
  real,
  realPerSlot,
  scalarPerNode,
  slotList,
  slotPerNode,
  type ValuesOf,
  writeCohort,
  writeOperand,
  writeSlotList,
} from './fields.js';
import { type Cohort, NONE } from './operands.js';
import type { WireReader, WireWriter } from './wire.js';

// Every round has a train stage, and the smallest rounds take about a microsecond. So this stage is
// written and read by hand, in the order of its fields.

export const TRAINING = {
  steps: integerPerNode,
  /** The weights start as a copy of this slot, if there is one. */
  from: slotPerNode({ access: 'read', inPlace: true }),
  weights: slotPerNode({ access: 'update', inPlace: true }),
  firstMoment: slotPerNode({ access: 'update' }),
  secondMoment: slotPerNode({ access: 'update' }),
  /** This vector is added to every gradient. */
  correction: slotPerNode({ access: 'read' }),
  /** The proximal term pulls towards this slot, if there is one, and else towards the starting weights. */
  anchor: slotPerNode({ access: 'read' }),
  /** Gets the mean, over the steps, of each batch's mean loss before its step; 0 if there are no steps. */
  loss: scalarPerNode({ access: 'write' }),
  /** Gets 1 if the node was put back, and else 0. */
  undone: scalarPerNode({ access: 'write' }),
  batchSize: integer,
  resetsState: flag,
  /** A node whose weights stop being finite is put back as it was, and the plan goes on. */
  undoesFaults: flag,
  proximal: real,
  optimizer,
};

type TrainingValues = ValuesOf<typeof TRAINING>;

/** An `anchor`, a `loss` or an `undone` that is left out is NONE. */
export type Training = Omit<TrainingValues, 'anchor' | 'loss' | 'undone'> & Partial<TrainingValues>;

export function writeTraining(output: WireWriter, nodes: Cohort, training: Training): void {
  const { count } = nodes;
  writeCohort(output, nodes);
  writeOperand(output, training.steps, count);
  writeOperand(output, training.from, count);
  writeOperand(output, training.weights, count);
  writeOperand(output, training.firstMoment, count);
  writeOperand(output, training.secondMoment, count);
  writeOperand(output, training.correction, count);
  writeOperand(output, training.anchor ?? NONE, count);
  writeOperand(output, training.loss ?? NONE, count);
  writeOperand(output, training.undone ?? NONE, count);
  output.word(training.batchSize);
  output.word(Number(training.resetsState));
  output.word(Number(training.undoesFaults));
  output.number(training.proximal);
  optimizer.write(output, training.optimizer, count);
}

export function readTraining(input: WireReader): { kind: 'train'; cohort: Cohort } & TrainingValues {
  const nodes = readCohort(input);
  const { count } = nodes;
  return {
    kind: 'train',
    cohort: nodes,
    steps: readOperand(input, count),
    from: readOperand(input, count),
    weights: readOperand(input, count),
    firstMoment: readOperand(input, count),
    secondMoment: readOperand(input, count),
    correction: readOperand(input, count),
    anchor: readOperand(input, count),
    loss: readOperand(input, count),
    undone: readOperand(input, count),
    batchSize: input.word(),
    resetsState: input.word() !== 0,
    undoesFaults: input.word() !== 0,
    proximal: input.number(),
    optimizer: optimizer.read(input, count),
  };
}

// A combine stage can hold a million combinations. So they too are written and read by hand, one at
// a time, and never all exist as objects.

export const COMBINATION = {
  sources: slotList({ access: 'read', inPlace: true }),
  coefficients: realPerSlot,
  targets: slotList({ access: 'write', inPlace: true }),
};

export type Combination = ValuesOf<typeof COMBINATION>;

export function writeCombination(
  output: WireWriter,
  sources: ArrayLike<number>,
  coefficients: ArrayLike<number>,
  targets: ArrayLike<number>,
): void {
  writeSlotList(output, sources);
  output.numberList(coefficients, sources.length);
  writeSlotList(output, targets);
}

export class LazyCombinations implements Iterable<Combination> {
  private readonly start: WireReader;

  /** Moves `input` past the combinations without decoding them. */
  constructor(input: WireReader) {
    this.start = input.fork();
    for (let left = input.word(); left > 0; left--) {
      const sources = input.word();
      input.skip(sources, sources);
      input.skip(input.word(), 0);
    }
  }

  *[Symbol.iterator](): Iterator<Combination> {
    const input = this.start.fork();
    for (let left = input.word(); left > 0; left--) {
      const sources = readSlotList(input);
      yield { sources, coefficients: input.numberList(sources.length), targets: readSlotList(input) };
    }
  }
}
