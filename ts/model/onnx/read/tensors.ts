// The numbers of an ONNX tensor. Each function throws a LayerProblem if it is damaged.
import { product } from '../../../data/rows/image.js';
import { BFLOAT16, FLOAT16 } from '../../../support/half.js';
import { grouped } from '../../../support/wording.js';
import { LayerProblem } from '../../layers/kind.js';
import { DataType, isFloatType, type TensorProto } from '../messages.js';
import { requireDims } from './dims.js';
import { Known } from './known.js';

const ARRAYS = {
  [DataType.float]: Float32Array,
  [DataType.uint8]: Uint8Array,
  [DataType.int8]: Int8Array,
  [DataType.uint16]: Uint16Array,
  [DataType.int16]: Int16Array,
  [DataType.int32]: Int32Array,
  [DataType.int64]: BigInt64Array,
  [DataType.bool]: Uint8Array,
  [DataType.float16]: Uint16Array,
  [DataType.double]: Float64Array,
  [DataType.bfloat16]: Uint16Array,
};

function arrayFor({ dataType }: TensorProto): (typeof ARRAYS)[keyof typeof ARRAYS] {
  if (!(dataType in ARRAYS))
    throw new LayerProblem(
      `has the data type ${dataType}, and needs floats of 16 bits or more, or whole numbers`,
    );
  return ARRAYS[dataType as keyof typeof ARRAYS];
}

export function byteLengthOf(tensor: TensorProto): number {
  return product(requireDims(tensor.dims)) * arrayFor(tensor).BYTES_PER_ELEMENT;
}

function numbersIn(tensor: TensorProto): ArrayLike<number> {
  const bytes = tensor.rawData ?? tensor.floatData ?? tensor.doubleData;
  const listed = tensor.dataType === DataType.int64 ? tensor.int64Data : tensor.int32Data;
  const [length, Type] = [byteLengthOf(tensor), arrayFor(tensor)];
  const found = bytes?.length ?? listed.length * Type.BYTES_PER_ELEMENT;
  if (found !== length)
    throw new LayerProblem(
      `has ${grouped(found)} bytes of data, but its shape [${tensor.dims}] needs ${grouped(length)}`,
    );
  if (!bytes) return listed;
  // A typed array needs an aligned start.
  const numbers = new Type(
    (bytes.buffer.byteLength === length ? bytes : bytes.slice()).buffer as ArrayBuffer,
  );
  return numbers instanceof BigInt64Array ? Float64Array.from(numbers, Number) : numbers;
}

export function knownOf(tensor: TensorProto): Known {
  const { dims, dataType } = tensor;
  const numbers = numbersIn(tensor);
  const half = dataType === DataType.float16 ? FLOAT16 : dataType === DataType.bfloat16 && BFLOAT16;
  return new Known(dims, !isFloatType(dataType), half ? half.decode(Uint16Array.from(numbers)) : numbers);
}
