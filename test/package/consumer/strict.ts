// Only compiled. Each expected error shows that a type has not decayed to `any`.
import { type ErrorCode, LocalSgdError, loadModel, Trainer, train, weightedAverage } from 'localsgd';
import { defineAlgorithm, fedavg, option, types } from 'localsgd/algorithms';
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

const mine = defineAlgorithm({
  name: 'mine',
  options: { mu: option(types.float(), { help: 'The pull', default: 1 }) },
  round({ server, sample, options }) {
    const cohort = sample();
    server.weights = cohort.mean(cohort.send(cohort.train({ from: server.weights, proximal: options.mu })));
  },
});
await train({ algorithm: mine, mine: { mu: 1 }, nodes: 2 });
await Trainer.create({ algorithm: mine, 'mine.mu': 1 });
await train({ algorithm: './mine.js', mine: { mu: 1 } });
await train({ algorithm: 'ditto', ditto: { lambda: 1 } });
await train({ algorithm: fedavg });
defineAlgorithm({
  name: 'wrapped',
  server: { level: 'scalar', past: { kind: 'vector', count: 2 } },
  round(round) {
    fedavg.round(round);
    const { server } = round;
    server.past[1] = server.level.times(server.weights);
    // @ts-expect-error A vector is no scalar.
    server.level = server.weights;
  },
});

// @ts-expect-error Not one of its options.
await train({ algorithm: mine, mine: { muu: 1 } });
// @ts-expect-error Not its name.
await train({ algorithm: mine, yours: { mu: 1 } });
// @ts-expect-error It takes a number.
await train({ algorithm: mine, mine: { mu: 'much' } });
// @ts-expect-error No such option, whatever the algorithm.
await train({ algorithm: fedavg, nodez: 2 });
// @ts-expect-error No such algorithm.
await train({ algorithm: 'fedavgg' });
// @ts-expect-error Not one of its options.
await train({ algorithm: 'ditto', ditto: { lamda: 1 } });
// @ts-expect-error No such option.
await train({ nodez: 2 });
// @ts-expect-error No such key.
(await loadConfig()).get('nodez');
// @ts-expect-error Its items are numbers.
new Dataset([1]).at(0).length;
// @ts-expect-error A layer needs a size.
fc({});
