// A finished run's summary.
import { sum } from '../support/numbers.js';
import type { ClosingScores } from './session/final-scores.js';
import type { Metrics, Summary } from './session/metrics.js';
import type { PreparedRun } from './setup/prepare-run.js';

export function summarize(
  { session, history, resumed }: PreparedRun,
  { baseline, ...closing }: ClosingScores,
  output: string | undefined,
  warnings: readonly string[],
): Summary {
  const { job, backend, progress } = session;
  // A finished run is reported as it ran, not as it was opened.
  const ranOn =
    resumed?.state.round === progress.round
      ? resumed.state
      : { backend: backend.name, instructionSet: backend.instructionSet };
  const isBenchmark = (job.spec.benchmark.batchSize ?? job.spec.benchmark.maxStep) !== undefined;
  const { firstTally } = session.algorithm;
  const { privacy } = job.sync;
  const last = history.last as Metrics;
  const { nodeNames, validationRows, heldOutSizes } = job.data;
  return {
    ...last,
    ...(last.nodes &&
      nodeNames && {
        nodes: last.nodes.map(({ node, ...scores }) => ({ node, name: String(nodeNames[node]), ...scores })),
      }),
    ...(last.baseline && { baseline: { ...last.baseline, ...baseline } }),
    ...closing,
    ...(firstTally !== undefined && { timesChosen: Array.from(backend.readScalars(firstTally, job.nodes)) }),
    ...(privacy && {
      privacy: {
        clip: privacy.clip,
        noise: privacy.noise,
        rate: privacy.rate,
        delta: privacy.delta,
        simulated: privacy.isSimulated,
      },
    }),
    seed: job.seed,
    backend: ranOn.backend,
    ...(ranOn.instructionSet && { instructionSet: ranOn.instructionSet }),
    ...(ranOn.backend === 'cuda' && { precision: job.spec.precision }),
    parameters: job.shape.parameters.weightCount,
    features: job.data.featureCount,
    trainRows: job.data.trainRows,
    testRows: job.data.testRows + job.data.unseenRows,
    ...(validationRows > 0 && { validationRows }),
    ...(heldOutSizes && { heldOutRows: sum(heldOutSizes) }),
    ...(job.sync.spectralGap !== undefined && { spectralGap: job.sync.spectralGap }),
    trainSeconds: progress.trainSeconds,
    ...(isBenchmark &&
      progress.samples > 0 && { samplesPerSecond: progress.samples / progress.trainSeconds }),
    warnings,
    output: output ?? null,
  };
}
