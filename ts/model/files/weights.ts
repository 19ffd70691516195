import { LocalSgdError } from '../../support/errors.js';
import { listed, show } from '../../support/wording.js';
import type { ParameterTable } from '../parameters.js';
import { SafetensorsFile } from './safetensors.js';

/** Reads the weights as one flat vector. The file must hold exactly the model's tensors. */
export async function readWeights(file: SafetensorsFile, parameters: ParameterTable): Promise<Float32Array> {
  const refuse = (problem: string): never => {
    throw new LocalSgdError('INVALID_DATA', `${file.path} does not fit the model: ${problem}.`);
  };
  const present = [...file.tensors.keys()];
  const tensors = parameters.tensors.map(({ name, shape }) => {
    const tensor =
      file.tensors.get(name) ??
      refuse(`it has no tensor ${show(name)}; it holds ${listed(present.map(show)) || 'none'}`);
    if (String(tensor.shape) !== String(shape))
      refuse(`${show(name)} has the shape [${tensor.shape}], and the model needs [${shape}]`);
    if (tensor.dtype !== 'F32' && tensor.dtype !== 'F64')
      refuse(`${show(name)} is ${tensor.dtype}, and must be F32 or F64`);
    return tensor;
  });
  const names = new Set(parameters.tensors.map(({ name }) => name));
  const extra = present.filter((name) => !names.has(name));
  if (extra.length > 0) refuse(`the model has no place for ${listed(extra.map(show))}`);

  const weights = new Float32Array(parameters.count);
  for (const [index, { name, offset, length }] of parameters.tensors.entries()) {
    const bytes = await file.readTensor(tensors[index]);
    weights.set(tensors[index].dtype === 'F32' ? new Float32Array(bytes) : new Float64Array(bytes), offset);
    if (!weights.subarray(offset, offset + length).every(Number.isFinite))
      refuse(`${show(name)} holds a value that is not finite`);
  }
  return weights;
}

export async function readStartingWeights(parameters: ParameterTable, path: string): Promise<Float32Array> {
  const file = await SafetensorsFile.open(path);
  try {
    return await readWeights(file, parameters);
  } finally {
    await file.close();
  }
}
