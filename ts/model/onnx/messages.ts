// The parts of onnx.proto that we read or write, with their field numbers.
import type { Fields } from './wire.js';

export interface Entry {
  readonly key: string;
  readonly value: string;
}

export interface TensorProto {
  readonly name: string;
  readonly dims: readonly number[];
  readonly dataType: number;
  readonly rawData?: Uint8Array;
  /** These two are packed, so their bytes are the numbers themselves. */
  readonly floatData?: Uint8Array;
  readonly doubleData?: Uint8Array;
  readonly int32Data: readonly number[];
  readonly int64Data: readonly number[];
  readonly stringData: readonly string[];
  readonly externalData: readonly Entry[];
}

export interface Attribute {
  readonly name: string;
  readonly type: number;
  readonly f: number;
  readonly i: number;
  readonly s: string;
  readonly t?: TensorProto;
  readonly floats: readonly number[];
  readonly ints: readonly number[];
  readonly strings: readonly string[];
}

export interface NodeProto {
  /** An empty name stands for an input or an output that is left out. */
  readonly input: readonly string[];
  readonly output: readonly string[];
  readonly name: string;
  readonly opType: string;
  readonly domain: string;
  readonly attribute: readonly Attribute[];
  readonly metadata: readonly Entry[];
}

export interface ValueInfo {
  readonly name: string;
  readonly type?: {
    readonly tensor?: {
      readonly elemType: number;
      /** A size that is free has a name, or neither. */
      readonly shape?: { readonly dim: readonly { readonly size: number; readonly name: string }[] };
    };
  };
  readonly metadata: readonly Entry[];
}

export interface GraphProto {
  readonly name: string;
  readonly node: readonly NodeProto[];
  readonly initializer: readonly TensorProto[];
  readonly input: readonly ValueInfo[];
  readonly output: readonly ValueInfo[];
  readonly valueInfo: readonly ValueInfo[];
  readonly metadata: readonly Entry[];
}

export interface ModelProto {
  readonly irVersion: number;
  readonly producerName: string;
  readonly producerVersion: string;
  readonly graph?: GraphProto;
  readonly opsetImport: readonly { readonly domain: string; readonly version: number }[];
  readonly metadata: readonly Entry[];
}

export const DataType = {
  float: 1,
  uint8: 2,
  int8: 3,
  uint16: 4,
  int16: 5,
  int32: 6,
  int64: 7,
  string: 8,
  bool: 9,
  float16: 10,
  double: 11,
  bfloat16: 16,
} as const;

export function isFloatType(type: number): boolean {
  return [DataType.float, DataType.float16, DataType.double, DataType.bfloat16].some((each) => each === type);
}

export const AttributeType = { f: 1, i: 2, s: 3, t: 4, floats: 6, ints: 7, strings: 8 } as const;

const ENTRY: Fields = { key: [1, 'string'], value: [2, 'string'] };

const TENSOR: Fields = {
  dims: [1, 'int', 'repeated'],
  dataType: [2, 'int'],
  floatData: [4, 'bytes'],
  int32Data: [5, 'int', 'repeated'],
  stringData: [6, 'string', 'repeated'],
  int64Data: [7, 'int', 'repeated'],
  name: [8, 'string'],
  rawData: [9, 'bytes'],
  doubleData: [10, 'bytes'],
  externalData: [13, ENTRY, 'repeated'],
};

const ATTRIBUTE: Fields = {
  name: [1, 'string'],
  f: [2, 'float'],
  i: [3, 'int'],
  s: [4, 'string'],
  t: [5, TENSOR],
  floats: [7, 'float', 'repeated'],
  ints: [8, 'int', 'repeated'],
  strings: [9, 'string', 'repeated'],
  type: [20, 'int'],
};

const NODE: Fields = {
  input: [1, 'string', 'repeated'],
  output: [2, 'string', 'repeated'],
  name: [3, 'string'],
  opType: [4, 'string'],
  attribute: [5, ATTRIBUTE, 'repeated'],
  domain: [7, 'string'],
  metadata: [9, ENTRY, 'repeated'],
};

const SHAPE: Fields = { dim: [1, { size: [1, 'int'], name: [2, 'string'] }, 'repeated'] };

const VALUE_INFO: Fields = {
  name: [1, 'string'],
  type: [2, { tensor: [1, { elemType: [1, 'int'], shape: [2, SHAPE] }] }],
  metadata: [4, ENTRY, 'repeated'],
};

const GRAPH: Fields = {
  node: [1, NODE, 'repeated'],
  name: [2, 'string'],
  initializer: [5, TENSOR, 'repeated'],
  input: [11, VALUE_INFO, 'repeated'],
  output: [12, VALUE_INFO, 'repeated'],
  valueInfo: [13, VALUE_INFO, 'repeated'],
  metadata: [16, ENTRY, 'repeated'],
};

export const MODEL: Fields = {
  irVersion: [1, 'int'],
  producerName: [2, 'string'],
  producerVersion: [3, 'string'],
  graph: [7, GRAPH],
  opsetImport: [8, { domain: [1, 'string'], version: [2, 'int'] }, 'repeated'],
  metadata: [14, ENTRY, 'repeated'],
};

/** Protocol buffers hold no more. */
export const MOST_BYTES = 2 ** 31 - 1;

/** The key under which PyTorch's newer exporter notes the call that a node came from. */
export const TORCH_CALL = 'pkg.torch.onnx.fx_node';

export function entryOf(entries: readonly Entry[], key: string): string | undefined {
  return entries.find((entry) => entry.key === key)?.value;
}
