// The weighted average of safetensors files, a piece of a tensor at a time.

import { refuseData } from '../../data/rows/errors.js';
import { FileKinds } from '../../support/file-kinds.js';
import { sum } from '../../support/numbers.js';
import { requireWritable, writeOutput } from '../../support/output.js';
import type { Warn } from '../../support/warnings.js';
import { counted, listed, show } from '../../support/wording.js';
import { type Codec, FLOAT_CODECS } from '../files/float-codecs.js';
import { encodeModel, modelFileOf } from '../files/model-file.js';
import { byteLength, encodeHeader, SafetensorsFile, type StoredTensor } from '../files/safetensors.js';
import { shapeOf } from '../shape.js';
import { averageModels, modelsAmong, type WeightedFile } from './average-models.js';

const PIECE_BYTES = 1 << 21;

/** A complex number has a real and an imaginary part, each of which is averaged. */
const CODECS: typeof FLOAT_CODECS = { ...FLOAT_CODECS, C64: FLOAT_CODECS.F32 };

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

function* piecesOf(tensor: StoredTensor): Generator<[start: number, length: number]> {
  for (let start = 0; start < byteLength(tensor); start += PIECE_BYTES)
    yield [start, Math.min(PIECE_BYTES, byteLength(tensor) - start)];
}

function readPiece(file: SafetensorsFile, name: string, start: number, length: number): Promise<ArrayBuffer> {
  return file.read((file.tensors.get(name) as StoredTensor).offset + start, length);
}

async function averagePiece(
  weightedFiles: readonly WeightedFile[],
  name: string,
  codec: Codec,
  start: number,
  length: number,
): Promise<Uint8Array> {
  let sums: Float64Array | undefined;
  for (const { file, share } of weightedFiles) {
    const values = codec.decode(await readPiece(file, name, start, length));
    // Sums start at −0, the one value whose addition changes nothing, not even the sign of a zero.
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

/**
 * Whether the tensor holds floats of 8 bits or fewer. These cannot be averaged, since their scales are in
 * other tensors.
 */
function isQuantized({ dtype }: StoredTensor): boolean {
  return dtype.startsWith('F') && !CODECS[dtype];
}

/**
 * A tensor that is not averaged is copied from the first file or, if quantized, from the first with a share
 * above 0.
 */
function copiedFrom(weightedFiles: readonly WeightedFile[], tensor: StoredTensor): SafetensorsFile {
  return (weightedFiles.find(({ share }) => share > 0 || !isQuantized(tensor)) as WeightedFile).file;
}

/** A file with a share above 0 whose tensor differs from the one that is copied, if there is such a file. */
async function firstDiffering(
  weightedFiles: readonly WeightedFile[],
  tensor: StoredTensor,
): Promise<SafetensorsFile | undefined> {
  const source = copiedFrom(weightedFiles, tensor);
  const others = weightedFiles.filter(({ file, share }) => share > 0 && file !== source);
  for (const piece of piecesOf(tensor)) {
    const kept = Buffer.from(await readPiece(source, tensor.name, ...piece));
    for (const { file } of others)
      if (!kept.equals(Buffer.from(await readPiece(file, tensor.name, ...piece)))) return file;
  }
  return undefined;
}

/** The tensor's name for a message, with its value if it has only one. */
async function describeIntegerTensor(file: SafetensorsFile, tensor: StoredTensor): Promise<string> {
  if (tensor.shape.some((size) => size !== 1)) return show(tensor.name);
  const bytes = Buffer.alloc(8);
  bytes.set(new Uint8Array(await file.readTensor(tensor)));
  const bits = bytes.readBigUInt64LE();
  return `${show(tensor.name)} = ${tensor.dtype.startsWith('I') ? BigInt.asIntN(8 * byteLength(tensor), bits) : bits}`;
}

/** Where the files differ in a tensor that is only copied, refuses if it is quantized, and otherwise warns. */
async function checkCopies(
  weightedFiles: readonly WeightedFile[],
  tensors: readonly StoredTensor[],
  warn: Warn,
): Promise<void> {
  const differing: string[] = [];
  for (const tensor of tensors) {
    const [source, other] = [copiedFrom(weightedFiles, tensor), await firstDiffering(weightedFiles, tensor)];
    if (!other) continue;
    if (isQuantized(tensor))
      refuseData(
        `The tensor ${show(tensor.name)} is ${tensor.dtype}, and differs between ${source.path} and ${other.path}. Only F64, F32, F16, BF16 and C64 can be averaged, so convert it first.`,
      );
    differing.push(await describeIntegerTensor(source, tensor));
  }
  if (differing.length > 0)
    warn(
      'DATA',
      `The files differ in ${counted(differing.length, 'integer or boolean tensor')}, which cannot be averaged. Kept from ${weightedFiles[0].file.path}: ${listed(differing)}.`,
    );
}

async function* averagedBytes(weightedFiles: readonly WeightedFile[]): AsyncGenerator<Uint8Array> {
  const { file: first } = weightedFiles[0];
  const tensors = [...first.tensors.values()].sort((a, b) => a.offset - b.offset);
  const contributing = weightedFiles.filter(({ share }) => share > 0);
  yield encodeHeader(tensors, Object.fromEntries(first.metadata));
  for (const tensor of tensors) {
    const codec = CODECS[tensor.dtype];
    for (const [start, length] of piecesOf(tensor)) {
      yield codec
        ? averagePiece(contributing, tensor.name, codec, start, length)
        : new Uint8Array(await readPiece(copiedFrom(weightedFiles, tensor), tensor.name, start, length));
    }
  }
}

/**
 * Sums in double and rounds once to each tensor's dtype. Returns how many tensors were averaged and how many
 * copied.
 */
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
    const weightedFiles = files.map((file, index) => ({ file, share: weights[index] / sum(weights) }));
    const models = modelsAmong(weightedFiles, warn);
    if (models.length > 0) {
      const own = { ...average, kind: FileKinds.model };
      requireWritable(own);
      const model = await averageModels(models, warn);
      await writeOutput(own, encodeModel(model));
      return { averaged: shapeOf(model.architecture).parameters.stored.length, copied: 0 };
    }

    for (const other of files.slice(1)) requireSameTensors(files[0], other);
    const tensors = [...files[0].tensors.values()];
    const copied = tensors.filter(({ dtype }) => !CODECS[dtype]);
    await checkCopies(weightedFiles, copied, warn);
    await writeOutput(average, averagedBytes(weightedFiles));
    return { averaged: tensors.length - copied.length, copied: copied.length };
  } finally {
    for (const file of files) await file.close();
  }
}
