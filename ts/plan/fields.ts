// The kinds of field that stages are made of. Each is written and read here, side by side.
import type { RandomKey } from '../random/generator.js';
import { KEY_BYTES } from '../random/secret.js';
import { type Cohort, listed, Mode, NO_SLOT, nodeAt, type Operand, valueAt } from './operands.js';
import { COMPRESSORS, type Compressor, OPTIMIZERS, type Optimizer } from './plan.js';
import type { WireReader, WireWriter } from './wire.js';

/** What a stage does with the slots, or the scalars, in one of its fields. */
export interface SlotUse {
  /** An `update` both reads and writes. */
  readonly access: 'read' | 'write' | 'update';
  /** One item of a stage may name the same slot in all its fields that have this flag, to work in place. */
  readonly inPlace?: boolean;
}

export type SlotMapper = (slot: number, use: SlotUse) => number;

/**
 * One field of a stage. It is decoded as a `Value`, and can be written from any `Given`.
 *
 * A field that holds a value for each node or each slot does not store its own length. It is handed
 * the `length` of the last cohort or slot list before it.
 */
export interface Field<Value, Given = Value> {
  write(output: WireWriter, value: Given, length: number): void;
  read(input: WireReader, length: number): Value;
  /** A cohort or a slot list gives the length of the fields after it. */
  lengthOf?(value: Given): number;
  /** The value is an `Operand`, which gives something to each node of the stage's cohort. */
  readonly isPerNode?: boolean;
  readonly use?: SlotUse;
  /** Its values, and so its `use`, are of scalars and not of slots. */
  readonly holdsScalars?: boolean;
  /** Every field that holds slots has this, which returns a copy with each slot replaced. */
  mapSlots?(value: Value, map: SlotMapper, cohort: Cohort | undefined): Value;
}

/** Named fields, in the order in which a plan holds them. */
export type Fields = Readonly<Record<string, Field<unknown, unknown>>>;

export type ValuesOf<Of extends Fields> = { readonly [Name in keyof Of]: ReturnType<Of[Name]['read']> };
export type GivenOf<Of extends Fields> = { readonly [Name in keyof Of]: Parameters<Of[Name]['write']>[1] };

export const integer: Field<number> = {
  write: (output, value) => output.word(value),
  read: (input) => input.word(),
};

export const flag: Field<boolean> = {
  write: (output, value) => output.word(Number(value)),
  read: (input) => input.word() !== 0,
};

export const real: Field<number> = {
  write: (output, value) => output.number(value),
  read: (input) => input.number(),
};

/** One of some names, which is stored as its index. */
export function choice<Name extends string>(names: readonly Name[]): Field<Name> {
  return { write: (output, name) => output.word(names.indexOf(name)), read: (input) => names[input.word()] };
}

export const randomKey: Field<RandomKey> = {
  write(output, { low, high }) {
    output.word(low);
    output.word(high);
  },
  read: (input) => ({ low: input.word() >>> 0, high: input.word() >>> 0 }),
};

/** The 32 bytes of a key of the cryptographic generator. */
export const secretKey: Field<Buffer> = {
  write(output, key) {
    for (let at = 0; at < KEY_BYTES; at += 4) output.word(key.readInt32LE(at));
  },
  read(input) {
    const key = Buffer.alloc(KEY_BYTES);
    for (let at = 0; at < KEY_BYTES; at += 4) key.writeInt32LE(input.word(), at);
    return key;
  },
};

/** A count, and then that many real values. */
export const realList: Field<readonly number[], ArrayLike<number>> = {
  write(output, values) {
    output.word(values.length);
    output.numberList(values, values.length);
  },
  read: (input) => input.numberList(input.word()),
};

export const optimizer: Field<Optimizer> = {
  write(output, value) {
    output.word(OPTIMIZERS.indexOf(value.kind));
    output.word(Number(value.nesterov));
    output.number(value.learningRate);
    output.number(value.momentum);
    output.number(value.weightDecay);
    output.number(value.beta1);
    output.number(value.beta2);
    output.number(value.epsilon);
  },
  read: (input) => ({
    kind: OPTIMIZERS[input.word()],
    nesterov: input.word() !== 0,
    learningRate: input.number(),
    momentum: input.number(),
    weightDecay: input.number(),
    beta1: input.number(),
    beta2: input.number(),
    epsilon: input.number(),
  }),
};

export const compressor: Field<Compressor> = {
  write(output, { kind, amount, divisor }) {
    output.word(COMPRESSORS.indexOf(kind));
    output.word(amount);
    output.number(divisor);
  },
  read: (input) => ({ kind: COMPRESSORS[input.word()], amount: input.word(), divisor: input.number() }),
};

export function writeOperand(output: WireWriter, { mode, value, list }: Operand, count: number): void {
  output.word(mode);
  if (list) output.wordList(list, count);
  else if (mode !== Mode.none) output.word(value);
}

export function readOperand(input: WireReader, count: number): Operand {
  const mode = input.word() as Operand['mode'];
  if (mode === Mode.listed) return listed(input.wordView(count));
  return { mode, value: mode === Mode.none ? 0 : input.word(), list: undefined };
}

export function writeCohort(output: WireWriter, { count, nodes }: Cohort): void {
  output.word(count);
  writeOperand(output, nodes, count);
}

export function readCohort(input: WireReader): Cohort {
  const count = input.word();
  return { count, nodes: readOperand(input, count) };
}

/** The nodes of a stage that works node by node. Such a stage has it first, under the name `cohort`. */
export const cohort: Field<Cohort> = { write: writeCohort, read: readCohort, lengthOf: ({ count }) => count };

export const integerPerNode: Field<Operand> = { write: writeOperand, read: readOperand, isPerNode: true };

/** A slot for each node, or NONE where the stage can do without. */
export function slotPerNode(use: SlotUse): Field<Operand> {
  return {
    ...integerPerNode,
    use,
    mapSlots(operand, map, nodes: Cohort) {
      if (operand.mode === Mode.none) return operand;
      const slots: number[] = [];
      for (let position = 0; position < nodes.count; position++)
        slots.push(map(valueAt(operand, position, nodeAt(nodes, position)), use));
      return listed(slots);
    },
  };
}

/** A scalar for each node, or NONE where the stage can do without. */
export function scalarPerNode(use: SlotUse): Field<Operand> {
  return { ...integerPerNode, use, holdsScalars: true };
}

/** One slot, or NO_SLOT where the stage can do without. */
export function slot(use: SlotUse): Field<number> {
  return { ...integer, use, mapSlots: (value, map) => (value === NO_SLOT ? value : map(value, use)) };
}

export function writeSlotList(output: WireWriter, slots: ArrayLike<number>): void {
  output.word(slots.length);
  output.wordList(slots, slots.length);
}

export function readSlotList(input: WireReader): number[] {
  return input.wordList(input.word());
}

export function slotList(use: SlotUse): Field<readonly number[], ArrayLike<number>> {
  return {
    write: writeSlotList,
    read: readSlotList,
    lengthOf: (slots) => slots.length,
    use,
    mapSlots: (slots, map) => slots.map((each) => map(each, use)),
  };
}

export function scalarList(use: SlotUse): Field<readonly number[], ArrayLike<number>> {
  return { ...slotList(use), mapSlots: undefined, holdsScalars: true };
}

/** A real value for each slot, or scalar, of the list before it. */
export const realPerSlot: Field<readonly number[], ArrayLike<number>> = {
  write: (output, values, length) => output.numberList(values, length),
  read: (input, length) => input.numberList(length),
};

/** An integer for each slot of the list before it. */
export const integerPerSlot: Field<readonly number[], ArrayLike<number>> = {
  write: (output, values, length) => output.wordList(values, length),
  read: (input, length) => input.wordList(length),
};

type Values = Record<string, unknown>;

export type RecordField<Value, Given = Value> = Field<Value, Given> &
  Required<Pick<Field<Value, Given>, 'mapSlots'>>;

/** Joins fields into one, whose value is an object. `start` makes the object that `read` fills. */
export function record<Of extends Fields>(
  fields: Of,
  start: () => Values = () => ({}),
): RecordField<ValuesOf<Of>, GivenOf<Of>> {
  const entries = Object.entries(fields).map(([name, field]) => ({ name, field, lengthOf: field.lengthOf }));
  return {
    write(output, values) {
      let length = 0;
      for (const { name, field, lengthOf } of entries) {
        const value = values[name];
        field.write(output, value, length);
        if (lengthOf) length = lengthOf(value);
      }
    },
    read(input) {
      const values = start();
      let length = 0;
      for (const { name, field, lengthOf } of entries) {
        const value = field.read(input, length);
        values[name] = value;
        if (lengthOf) length = lengthOf(value);
      }
      return values as ValuesOf<Of>;
    },
    mapSlots(values, map) {
      const mapped: Values = { ...values };
      for (const { name, field } of entries)
        if (field.mapSlots) mapped[name] = field.mapSlots(values[name], map, values.cohort as Cohort);
      return mapped as ValuesOf<Of>;
    },
  };
}

/** A count, and then that many records. */
export function listOf<Value, Given>(
  item: RecordField<Value, Given>,
): Field<Iterable<Value>, Iterable<Given>> {
  return {
    write(output, items) {
      const all = [...items];
      output.word(all.length);
      for (const each of all) item.write(output, each, 0);
    },
    read: (input) => Array.from({ length: input.word() }, () => item.read(input, 0)),
    mapSlots: (items, map) => Array.from(items, (each) => item.mapSlots(each, map, undefined)),
  };
}
