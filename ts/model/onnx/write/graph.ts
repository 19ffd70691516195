// An ONNX graph as it is written. Each method that makes a value gives its name.
import {
  AttributeType,
  DataType,
  type GraphProto,
  type NodeProto,
  type TensorProto,
  type ValueInfo,
} from '../messages.js';
import { namer } from '../namer.js';
import type { Sparse } from '../wire.js';

/** A bare number is a whole one. */
type AttributeValue =
  | number
  | { readonly f: number }
  | readonly number[]
  | { readonly strings: readonly string[] }
  | { readonly t: Sparse<TensorProto> };

export type Attributes = Readonly<Record<string, AttributeValue>>;

/** The domain of the operators for tables. */
export const ML_DOMAIN = 'ai.onnx.ml';

function attributeOf([name, value]: [string, AttributeValue]): Sparse<NodeProto['attribute'][number]> {
  const own = typeof value === 'number' ? { i: value } : Array.isArray(value) ? { ints: value } : value;
  return { name, ...own, type: AttributeType[Object.keys(own)[0] as keyof typeof AttributeType] };
}

function floatTensor(values: ArrayLike<number>, dims: readonly number[]): Sparse<TensorProto> {
  const { buffer, byteOffset, byteLength } =
    values instanceof Float32Array ? values : Float32Array.from(values);
  return { dims, dataType: DataType.float, rawData: new Uint8Array(buffer, byteOffset, byteLength) };
}

function infoOf(name: string, elemType: number, row: readonly number[]): Sparse<ValueInfo> {
  return {
    name,
    type: { tensor: { elemType, shape: { dim: [{ name: 'batch' }, ...row.map((size) => ({ size }))] } } },
  };
}

export class GraphWriter {
  /** It starts the names of the nodes that follow. */
  scope = '';
  private readonly graph = {
    name: 'localsgd',
    node: [] as Sparse<NodeProto>[],
    initializer: [] as Sparse<TensorProto>[],
    input: [] as Sparse<ValueInfo>[],
    output: [] as Sparse<ValueInfo>[],
  };
  private readonly unique = namer(['']);

  finish(): Sparse<GraphProto> {
    return this.graph;
  }

  /** @param row The sizes after the batch's. */
  input(wanted: string, type: number, row: readonly number[]): string {
    const name = this.unique(wanted);
    this.graph.input.push(infoOf(name, type, row));
    return name;
  }

  output(wanted: string, value: string, type: number, row: readonly number[]): void {
    const name = this.unique(wanted);
    this.graph.node.push({ opType: 'Identity', input: [value], output: [name] });
    this.graph.output.push(infoOf(name, type, row));
  }

  node(opType: string, input: readonly string[], attributes: Attributes = {}, domain?: string): string {
    const name = this.unique(`/${this.scope}/${opType}`);
    this.graph.node.push({
      name,
      opType,
      domain,
      input,
      output: [name],
      attribute: Object.entries(attributes).map(attributeOf),
    });
    return name;
  }

  /** Only weights and running statistics are initializers, so that a trainer can tell them from constants. */
  initializer(wanted: string, values: Float32Array, dims: readonly number[]): string {
    const name = this.unique(wanted);
    this.graph.initializer.push({ name, ...floatTensor(values, dims) });
    return name;
  }

  floats(values: ArrayLike<number>, dims: readonly number[] = [values.length]): string {
    return this.constant(floatTensor(values, dims));
  }

  float(value: number): string {
    return this.floats([value], []);
  }

  integers(values: readonly number[]): string {
    return this.constant({ dims: [values.length], dataType: DataType.int64, int64Data: values });
  }

  strings(values: readonly string[]): string {
    return this.constant({ dims: [values.length], dataType: DataType.string, stringData: values });
  }

  /** @param row The sizes after the batch's. */
  reshape(value: string, row: readonly number[]): string {
    return this.node('Reshape', [value, this.integers([-1, ...row])]);
  }

  private constant(t: Sparse<TensorProto>): string {
    return this.node('Constant', [], { value: { t } });
  }
}
