// The table of stages. Writing, decoding, skipping and routing a stage all follow from its entry.
//
// A stage consists of items that may run in any order or at once: its nodes, its combinations, or
// else just one. So a slot that one item writes must not be used by another. Within an item, it must
// not be named twice either, except among the `inPlace` fields. The engine refuses a stage that breaks
// these rules, which hold for scalars too. It has its own table in native/engine/stages.h, and test/plan
// holds the two together.
import {
  COMBINATION,
  LazyCombinations,
  readTraining,
  TRAINING,
  type Training,
  writeTraining,
} from './by-hand.js';
import {
  choice,
  cohort,
  compressor,
  type Fields,
  flag,
  type GivenOf,
  integer,
  integerPerSlot,
  listOf,
  optimizer,
  type RecordField,
  randomKey,
  real,
  realList,
  realPerSlot,
  record,
  scalarList,
  scalarPerNode,
  secretKey,
  slot,
  slotList,
  slotPerNode,
  type ValuesOf,
} from './fields.js';
import { FUNCTIONS } from './functions.js';
import { AGGREGATORS, DISTRIBUTIONS, PREMIXES, REDUCTIONS } from './plan.js';

export type { Combination, Training } from './by-hand.js';

/** The cpu backend sums its measures in pieces of these sizes; see native/engine/cpu/measure.cc. */
export const SCORE_PIECE_ROWS = 256;
export const SPREAD_PIECE_SLOTS = 16;

export interface StageDefinition<Kind extends string, Of extends Fields>
  extends RecordField<{ readonly kind: Kind } & ValuesOf<Of>, GivenOf<Of>> {
  readonly kind: Kind;
  readonly opcode: number;
  readonly fields: Of;
  /** Counts the numbers that the stage adds to the plan's results. */
  resultCount(stage: GivenOf<Of>): number;
}

type Entry<Kind extends string, Of extends Fields> = Pick<StageDefinition<Kind, Of>, 'opcode' | 'fields'> &
  Partial<Pick<StageDefinition<Kind, NoInfer<Of>>, 'resultCount' | 'write' | 'read'>>;

/** An entry needs a `write` and a `read` of its own only where going through its fields is too slow. */
function define<Kind extends string, Of extends Fields>(
  kind: Kind,
  entry: Entry<Kind, Of>,
): StageDefinition<Kind, Of> {
  const derived = record(entry.fields, () => ({ kind })) as Pick<
    StageDefinition<Kind, Of>,
    'read' | 'write' | 'mapSlots'
  >;
  const { opcode, fields, resultCount = () => 0, write = derived.write, read = derived.read } = entry;
  return { kind, opcode, fields, resultCount, write, read, mapSlots: derived.mapSlots };
}

const SCORING = { firstRow: integer, rowCount: integer, slots: slotList({ access: 'read' }) };

const REDUCTION = { sources: scalarList({ access: 'read' }), coefficients: realPerSlot, target: integer };

export type Reduction = GivenOf<typeof REDUCTION>;

const GRADIENT = {
  weights: slotPerNode({ access: 'read' }),
  target: slotPerNode({ access: 'write' }),
  /** Gets the batch's mean loss, unless it is NONE. */
  loss: scalarPerNode({ access: 'write' }),
  batchSize: integer,
  /** Whether the node moves on in its stream of rows. */
  advances: flag,
};

export type Gradient = ValuesOf<typeof GRADIENT>;

const ROBUST = {
  rule: choice(AGGREGATORS),
  /** K, or the radius of cclip. */
  amount: real,
  premix: choice(PREMIXES),
  premixAmount: integer,
  target: slot({ access: 'write' }),
  /** Where cclip starts. NO_SLOT stands for 0. */
  start: slot({ access: 'read' }),
  /** A premix overwrites them. Buckets are cut in this order, and ties go to the earlier one. */
  sources: slotList({ access: 'update' }),
  /** Only the rule `mean` goes by these. */
  coefficients: realPerSlot,
  /** These two are empty, or name a scalar for each source. A source is left out unless its absence is 0. */
  absences: scalarList({ access: 'read' }),
  /** A source's tally gains 1 if a Krum rule chooses it. */
  tallies: scalarList({ access: 'update' }),
};

export type Robust = GivenOf<typeof ROBUST>;

export const STAGES = {
  /** Starts a round, which is the only place where a plan can pause. */
  round: define('round', { opcode: 0, fields: {} }),

  /** Gives the seconds from the plan's hand-over to this point. */
  clock: define('clock', { opcode: 1, fields: {}, resultCount: () => 1 }),

  /** Takes each node's local steps. With `undoesFaults`, it gives the number of nodes that were put back. */
  train: define('train', {
    opcode: 2,
    fields: { cohort, ...TRAINING },
    resultCount: trainingResultCount,
    write: (output, stage) => writeTraining(output, stage.cohort, stage),
    read: readTraining,
  }),

  /** Sets each combination's targets to Σ coefficient · source, summed in double and rounded once. */
  combine: define('combine', {
    opcode: 3,
    fields: { combinations: listOf(record(COMBINATION)) },
    read: (input) => ({ kind: 'combine', combinations: new LazyCombinations(input) }),
  }),

  /** Gives each slot's mean loss and accuracy on the rows. */
  score: define('score', { opcode: 4, fields: SCORING, resultCount: ({ slots }) => 2 * slots.length }),

  /** Gives what `score` does, but each slot has its own rows. A slot may be named many times. */
  scoreRanges: define('scoreRanges', {
    opcode: 21,
    fields: { slots: slotList({ access: 'read' }), firstRows: integerPerSlot, rowCounts: integerPerSlot },
    resultCount: ({ slots }) => 2 * slots.length,
  }),

  /**
   * Gives a slot's raw outputs in evaluation mode, row after row; `outputs` is the model's count of them. They have
   * the bits that `score` goes by, also on a part of its rows that is cut at multiples of SCORE_PIECE_ROWS.
   */
  predict: define('predict', {
    opcode: 22,
    fields: { firstRow: integer, rowCount: integer, weights: slot({ access: 'read' }), outputs: integer },
    resultCount: ({ rowCount, outputs }) => rowCount * outputs,
  }),

  /** Gives Σ coefficient · ‖slot − centre‖². */
  spread: define('spread', {
    opcode: 5,
    fields: {
      centre: slot({ access: 'read' }),
      slots: slotList({ access: 'read' }),
      coefficients: realPerSlot,
    },
    resultCount: () => 1,
  }),

  /** Takes one optimizer step. It leaves frozen parameters alone, and ignores other rate factors and decays. */
  step: define('step', {
    opcode: 6,
    fields: {
      weights: slot({ access: 'update' }),
      gradient: slot({ access: 'read' }),
      firstMoment: slot({ access: 'update' }),
      secondMoment: slot({ access: 'update' }),
      optimizer,
    },
  }),

  /** Sets each node's target to what a receiver would decode of its source, with 0 for frozen parameters. */
  compress: define('compress', {
    opcode: 7,
    fields: {
      cohort,
      sources: slotPerNode({ access: 'read', inPlace: true }),
      targets: slotPerNode({ access: 'write', inPlace: true }),
      compressor,
      /** The round and the node decide qsgd's random draws. */
      round: integer,
    },
  }),

  /**
   * Scores like `score`, but gives two sums for each slot and each piece of the rows: that of the
   * losses and that of the right answers. Only the cpu backend runs it.
   */
  scorePieces: define('scorePieces', {
    opcode: 64,
    fields: SCORING,
    resultCount: ({ rowCount, slots }) => 2 * Math.ceil(rowCount / SCORE_PIECE_ROWS) * slots.length,
  }),

  // A scalar is a double in the backend's register file.

  /** Grows the store to at least so many slots and scalars. The new ones are zero. */
  reserve: define('reserve', { opcode: 11, fields: { slots: integer, scalars: integer } }),

  /** Writes constants into the scalars from `first` on. */
  assign: define('assign', { opcode: 12, fields: { first: integer, values: realList } }),

  /** Sets each item's scalar to a function of scalars. Arguments beyond its arity are NONE. */
  calculate: define('calculate', {
    opcode: 13,
    fields: {
      cohort,
      fn: choice(FUNCTIONS),
      target: scalarPerNode({ access: 'write', inPlace: true }),
      first: scalarPerNode({ access: 'read', inPlace: true }),
      second: scalarPerNode({ access: 'read', inPlace: true }),
      third: scalarPerNode({ access: 'read', inPlace: true }),
    },
  }),

  /**
   * Sets each target to the sum, the least or the greatest of coefficient · source, all of them scalars. The
   * reductions run in order, so one may read what an earlier one wrote.
   */
  reduce: define('reduce', {
    opcode: 14,
    fields: { operation: choice(REDUCTIONS), reductions: listOf(record(REDUCTION)) },
  }),

  /**
   * Sets every value of each item's slot to a function, computed in double and rounded once. Each argument is
   * either a slot or a scalar, and its other field is NONE.
   */
  map: define('map', {
    opcode: 15,
    fields: {
      cohort,
      fn: choice(FUNCTIONS),
      target: slotPerNode({ access: 'write', inPlace: true }),
      firstSlot: slotPerNode({ access: 'read', inPlace: true }),
      secondSlot: slotPerNode({ access: 'read', inPlace: true }),
      thirdSlot: slotPerNode({ access: 'read', inPlace: true }),
      firstScalar: scalarPerNode({ access: 'read' }),
      secondScalar: scalarPerNode({ access: 'read' }),
      thirdScalar: scalarPerNode({ access: 'read' }),
    },
  }),

  /** Sets each item's scalar to the inner product of two slots, without their buffers, summed in double. */
  dot: define('dot', {
    opcode: 16,
    fields: {
      cohort,
      first: slotPerNode({ access: 'read' }),
      second: slotPerNode({ access: 'read' }),
      target: scalarPerNode({ access: 'write' }),
    },
  }),

  /** Sets each tensor of a slot to a constant. There is a value for each row of the parameter table. */
  fill: define('fill', { opcode: 17, fields: { target: slot({ access: 'write' }), values: realList } }),

  /** Fills each item's slot with draws, which depend only on the key, the node and the place in the flat vector. */
  noise: define('noise', {
    opcode: 18,
    fields: {
      cohort,
      distribution: choice(DISTRIBUTIONS),
      key: randomKey,
      target: slotPerNode({ access: 'write' }),
    },
  }),

  /** Fills a slot with normal draws of the cryptographic generator, which depend only on the key and the place. */
  secretNoise: define('secretNoise', {
    opcode: 23,
    fields: { key: secretKey, target: slot({ access: 'write' }) },
  }),

  /** Sets the target to a robust aggregate of those sources that are finite, or to 0 if none is. */
  robust: define('robust', { opcode: 24, fields: ROBUST }),

  /**
   * Sets each node's scalar to the mean loss on its whole shard, in evaluation mode. Here, in `gradient` and in
   * `train`, that is the loss that training descends, which has class weights and no error scales.
   */
  loss: define('loss', {
    opcode: 19,
    fields: { cohort, weights: slotPerNode({ access: 'read' }), target: scalarPerNode({ access: 'write' }) },
  }),

  /**
   * Sets each node's target to the gradient of the mean loss on the batch that its next step would take. It has
   * no decay and no rate factors, and is 0 for frozen weights and buffers.
   */
  gradient: define('gradient', { opcode: 20, fields: { cohort, ...GRADIENT } }),

  /** Says that each slot belongs to its node, so that a sum into it is made on that node's rank. No backend runs it. */
  claim: define('claim', { opcode: 65, fields: { cohort, targets: slotPerNode({ access: 'write' }) } }),

  // The rest serve a caller's own functions, so only the hosted backend runs them.

  /** Has the caller's aggregation turn the next `count` updates that are offered into `target`. */
  aggregate: define('aggregate', {
    opcode: 8,
    fields: { target: slot({ access: 'write' }), count: integer },
  }),

  /** Hands some nodes' updates to the aggregation under way. */
  offer: define('offer', {
    opcode: 9,
    fields: { updates: listOf(record({ node: integer, slot: slot({ access: 'read' }), coefficient: real })) },
  }),

  /** Says which round the caller's functions are called for from here on. */
  label: define('label', { opcode: 10, fields: { round: integer } }),
};

export function trainingResultCount({ undoesFaults }: Training): number {
  return Number(undoesFaults);
}

export type StageKind = keyof typeof STAGES;

/** A decoded stage: of any kind, or of the kinds that are named. */
export type Stage<Kind extends StageKind = StageKind> = ReturnType<(typeof STAGES)[Kind]['read']>;

/** Returns a stage's entry for code that treats all kinds alike. */
export function definitionOf({ kind }: Stage): StageDefinition<StageKind, Fields> {
  return STAGES[kind] as StageDefinition<StageKind, Fields>;
}

/** Ends a `switch` over stages, so that the compiler reports a kind that it leaves out. */
export function unhandled(stage: never): never {
  throw new TypeError(`A plan has the unknown stage ${(stage as Stage).kind}.`);
}
