// One node as its operator sees it. An operator throws a LayerProblem if it cannot take the node.
import { product } from '../../../../data/rows/image.js';
import { LayerProblem } from '../../../layers/kind.js';
import { type Attribute, AttributeType, type NodeProto } from '../../messages.js';
import { axisIn } from '../dims.js';
import type { Draft } from '../draft.js';
import type { Known } from '../known.js';
import { isConstant, type Value } from '../values.js';

/** A list is one of ONNX's sequences. */
export type Operand = Value | readonly Value[];

/** Gives the node's first output, or several. */
export type Operator = (call: Call) => Value | { readonly outputs: readonly Operand[] };

export type Operators = Readonly<Record<string, Operator>>;

/** A list of sizes or of axes never needs more. */
const MOST_LISTED = 10_000;

/** The shortest decimal that is this float32, such as the 1e-5 which the model's author wrote. */
export function asWritten(value: number): number {
  for (let digits = 1; digits < 9; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return short;
  }
  return value;
}

export class Call {
  readonly draft: Draft;
  readonly node: NodeProto;
  readonly opset: number;
  readonly operands: readonly (Operand | undefined)[];

  constructor(draft: Draft, node: NodeProto, opset: number, operands: Call['operands']) {
    this.draft = draft;
    this.node = node;
    this.opset = opset;
    this.operands = operands;
  }

  /** The first input. */
  get x(): Value {
    return this.input(0);
  }

  /** Its shape, with the batch. */
  get dims(): readonly number[] {
    return this.draft.dimsOf(this.x);
  }

  get inputs(): Value[] {
    return [this.x, ...this.operands.slice(1).map((_, index) => this.input(index + 1))];
  }

  has(index: number): boolean {
    return this.operands[index] !== undefined;
  }

  input(index: number): Value {
    const operand = this.operands[index];
    if (!operand || Array.isArray(operand))
      throw new LayerProblem(`needs a tensor as its input ${index + 1}`);
    return operand as Value;
  }

  constant(index: number): Known {
    const value = this.input(index);
    if (!isConstant(value)) throw new LayerProblem(`needs a constant as its input ${index + 1}`);
    return value;
  }

  attribute(name: string): Attribute | undefined {
    return this.node.attribute.find((each) => each.name === name);
  }

  /** Many settings were attributes at first, and are inputs in later opsets. Either is taken. */
  numbers(name: string, index: number = -1): number[] | undefined {
    const attribute = this.attribute(name);
    if (!attribute && !this.has(index)) return undefined;
    const listed = attribute?.type === AttributeType.floats ? attribute.floats : attribute?.ints;
    if ((listed?.length ?? product(this.constant(index).dims)) > MOST_LISTED)
      throw new LayerProblem(`has too many ${name}`);
    if (attribute?.type === AttributeType.f) return [attribute.f];
    return attribute?.type === AttributeType.i
      ? [attribute.i]
      : Array.from(listed ?? this.constant(index).values);
  }

  required(name: string, index?: number): number[] {
    const numbers = this.numbers(name, index);
    if (!numbers) throw new LayerProblem(`has no ${name}`);
    return numbers;
  }

  number(name: string, usual: number, index?: number): number {
    const [value = usual, ...more] = this.numbers(name, index) ?? [];
    if (more.length > 0) throw new LayerProblem(`needs a single number as its ${name}`);
    return Number.isInteger(value) ? value : asWritten(value);
  }

  text<const Word extends string>(name: string, ...words: readonly Word[]): Word {
    const text = this.attribute(name)?.s ?? words[0];
    const word = words.find((each) => each === text);
    if (!word) throw new LayerProblem(`needs one of ${words.join(', ')} as its ${name}`);
    return word;
  }

  axis(usual: number): number {
    return axisIn(this.x.dims.length, this.number('axis', usual));
  }

  axes(index: number, rank: number = this.x.dims.length): number[] | undefined {
    const axes = this.numbers('axes', index)?.map((axis) => axisIn(rank, axis));
    if (axes && new Set(axes).size < axes.length) throw new LayerProblem('names an axis twice');
    return axes;
  }
}
