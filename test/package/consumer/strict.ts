// Only compiled. Each expected error shows that a type has not decayed to `any`.
import { type ErrorCode, LocalSgdError, loadModel, train, weightedAverage } from 'localsgd';
import { loadConfig } from 'localsgd/config';
import { Dataset } from 'localsgd/data';
import { fc } from 'localsgd/layers';

const { summary } = await train({
  nodes: 2,
  data: { train: 'digits' },
  model: { hidden: [fc({ size: 8 })] },
});
export const loss: number = summary.trainLoss;
export const rounds: number = (await loadConfig()).values.rounds;
export const mean: Float32Array = weightedAverage([(await loadModel('model.safetensors')).weights]);
export const word: string = new Dataset([1]).map(String).at(0);
export const codeOf = (error: unknown): ErrorCode | undefined =>
  error instanceof LocalSgdError ? error.code : undefined;

// @ts-expect-error No such option.
await train({ nodez: 2 });
// @ts-expect-error No such key.
(await loadConfig()).get('nodez');
// @ts-expect-error Its items are numbers.
new Dataset([1]).at(0).length;
// @ts-expect-error A layer needs a size.
fc({});
