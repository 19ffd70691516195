// The weighted average of safetensors files, a piece of a tensor at a time.
import { refuseData } from '../data/problems.js';
import { FileKinds } from '../support/file-kinds.js';
import { BFLOAT16, FLOAT16 } from '../support/half.js';
import { sum } from '../support/numbers.js';
import { requireWritable, writeOutput } from '../support/output.js';
import type { Warn } from '../support/warnings.js';
import { show } from '../support/wording.js';
import { parametersOf } from './architecture.js';
import { averageModels, describeParts, type Part } from './average-models.js';
import { encodeModel, modelFileOf } from './model-file.js';
import { byteLength, type Dtype, encodeHeader, SafetensorsFile, type StoredTensor } from './safetensors.js';

const PIECE_BYTES = 1 << 21;

interface Codec {
  decode(bytes: ArrayBuffer): Float32Array | Float64Array;
  encode(values: Float64Array): ArrayBufferView;
}

const CODECS: Partial<Record<Dtype, Codec>> = {
  F64: { decode: (bytes) => new Float64Array(bytes), encode: (values) => values },
  F32: { decode: (bytes) => new Float32Array(bytes), encode: (values) => new Float32Array(values) },
  F16: {
    decode: (bytes) => FLOAT16.decode(new Uint16Array(bytes)),
    encode: (values) => FLOAT16.encode(values),
  },
  BF16: {
    decode: (bytes) => BFLOAT16.decode(new Uint16Array(bytes)),
    encode: (values) => BFLOAT16.encode(values),
  },
};

function requireSameTensors(first: SafetensorsFile, other: SafetensorsFile): void {
  for (const name of new Set([...first.tensors.keys(), ...other.tensors.keys()])) {
    const [a, b] = [first, other].map(({ tensors }) => {
      const tensor = tensors.get(name);
      return tensor ? `${tensor.dtype} [${tensor.shape}]` : 'absent';
    });
    if (a !== b)
      refuseData(
        `The tensor ${show(name)} is ${a} in ${first.path} but ${b} in ${other.path}. Only files with the same tensors can be averaged.`,
      );
  }
}

async function averagePiece(
  parts: readonly Part[],
  name: string,
  codec: Codec,
  start: number,
  length: number,
): Promise<Uint8Array> {
  let sums: Float64Array | undefined;
  for (const { file, share } of parts) {
    const values = codec.decode(
      await file.read((file.tensors.get(name) as StoredTensor).offset + start, length),
    );
    // −0 is what adding leaves every value unchanged by.
    sums ??= new Float64Array(values.length).fill(-0);
    for (let i = 0; i < values.length; i++) {
      sums[i] += share * values[i];
      if (Number.isNaN(sums[i]))
        refuseData(
          `The tensor ${show(name)} of ${file.path} holds ${values[i]}, which would make the average NaN. Leave the file out.`,
        );
    }
  }
  return new Uint8Array(codec.encode(sums as Float64Array).buffer);
}

async function* averagedBytes(parts: readonly Part[]): AsyncGenerator<Uint8Array> {
  const { file: first } = parts[0];
  const tensors = [...first.tensors.values()].sort((a, b) => a.offset - b.offset);
  const counting = parts.filter(({ share }) => share > 0);
  yield encodeHeader(tensors, Object.fromEntries(first.metadata));
  for (const tensor of tensors) {
    const codec = CODECS[tensor.dtype];
    for (let start = 0; start < byteLength(tensor); start += PIECE_BYTES) {
      const length = Math.min(PIECE_BYTES, byteLength(tensor) - start);
      yield codec
        ? averagePiece(counting, tensor.name, codec, start, length)
        : new Uint8Array(await first.read(tensor.offset + start, length));
    }
  }
}

/** Sums in double and rounds once to each tensor's own dtype. Gives how many tensors were averaged and copied. */
export async function averageFiles(
  paths: readonly string[],
  weights: readonly number[],
  output: string,
  warn: Warn,
): Promise<{ averaged: number; copied: number }> {
  const inputs = await Promise.all(paths.map(modelFileOf));
  const average = { path: output, kind: FileKinds.weights, inputs };
  requireWritable(average);
  const files: SafetensorsFile[] = [];
  try {
    for (const path of inputs) files.push(await SafetensorsFile.open(path));
    const parts = files.map((file, index) => ({ file, share: weights[index] / sum(weights) }));
    const models = describeParts(parts, warn);
    if (models.length > 0) {
      const own = { ...average, kind: FileKinds.model };
      requireWritable(own);
      const model = await averageModels(models, warn);
      await writeOutput(own, encodeModel(model));
      return { averaged: parametersOf(model.architecture).length, copied: 0 };
    }

    for (const other of files.slice(1)) requireSameTensors(files[0], other);
    const tensors = [...files[0].tensors.values()];
    const tiny = tensors.find(({ dtype }) => dtype.startsWith('F8'));
    if (tiny)
      refuseData(
        `The tensor ${show(tiny.name)} of ${files[0].path} is ${tiny.dtype}. Only F64, F32, F16 and BF16 can be averaged.`,
      );
    await writeOutput(average, averagedBytes(parts));
    const averaged = tensors.filter(({ dtype }) => CODECS[dtype]).length;
    return { averaged, copied: tensors.length - averaged };
  } finally {
    for (const file of files) await file.close();
  }
}
