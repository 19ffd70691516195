import { LocalSgdError } from '../../support/errors.js';
import type { Warn } from '../../support/warnings.js';
import { listed, show } from '../../support/wording.js';
import { constantsOf, type ParameterTable, setStoredValues, viewOf } from '../parameters.js';
import type { ModelShape } from '../shape.js';
import { type Codec, FLOAT_CODECS } from './float-codecs.js';
import { SafetensorsFile, type StoredTensor } from './safetensors.js';
import { isStepCount, matchStateDict } from './state-dict.js';

function refuse(file: SafetensorsFile, problem: string): never {
  throw new LocalSgdError('INVALID_DATA', `${file.path} does not fit the model: ${problem}.`);
}

/**
 * Reads the weights as one flat vector.
 *
 * @param stored The file's tensors, by the model's names for them. They must be exactly the model's.
 */
export async function readWeights(
  file: SafetensorsFile,
  parameters: ParameterTable,
  stored: ReadonlyMap<string, StoredTensor> = file.tensors,
): Promise<Float32Array> {
  const present = [...stored.keys()];
  const tensors = parameters.stored.map(({ name, shape }) => {
    const tensor =
      stored.get(name) ??
      refuse(file, `it has no tensor ${show(name)}; it holds ${listed(present.map(show)) || 'none'}`);
    if (String(tensor.shape) !== String(shape))
      refuse(file, `${show(name)} has the shape [${tensor.shape}], and the model needs [${shape}]`);
    if (!FLOAT_CODECS[tensor.dtype])
      refuse(
        file,
        `${show(tensor.name)} is ${tensor.dtype}, and must be ${listed(Object.keys(FLOAT_CODECS), 'or')}`,
      );
    return tensor;
  });
  const names = new Set(parameters.stored.map(({ name }) => name));
  const extra = present.filter((name) => !names.has(name));
  if (extra.length > 0) refuse(file, `the model has no place for ${listed(extra.map(show))}`);

  const weights = constantsOf(parameters);
  for (const [index, own] of parameters.stored.entries()) {
    const tensor = tensors[index];
    setStoredValues(
      own,
      (FLOAT_CODECS[tensor.dtype] as Codec).decode(await file.readTensor(tensor)),
      weights,
    );
    if (!viewOf(own, weights).every(Number.isFinite))
      refuse(file, `${show(tensor.name)} holds a value that is not finite`);
  }
  return weights;
}

/** The file may be a state_dict with other names, in which case a warning gives the match. */
export async function readStartingWeights(
  shape: ModelShape,
  path: string,
  warn: Warn,
): Promise<Float32Array> {
  const file = await SafetensorsFile.open(path);
  try {
    const { parameters } = shape;
    const stored = new Map([...file.tensors].filter(([name]) => !isStepCount(name)));
    // If one side has all the names of the other, any that is left over is simply missing or extra.
    const shared = parameters.stored.filter(({ name }) => stored.has(name)).length;
    if (shared === Math.min(parameters.stored.length, stored.size))
      return await readWeights(file, parameters, stored);

    const { names, description } = matchStateDict([...stored.values()], shape, (problem) =>
      refuse(file, problem),
    );
    const renamed = new Map([...names].map(([ours, theirs]) => [ours, stored.get(theirs) as StoredTensor]));
    const weights = await readWeights(file, parameters, renamed);
    warn('DATA', `${path} has other names than the model, and is matched to its layers as ${description}`);
    return weights;
  } finally {
    await file.close();
  }
}
