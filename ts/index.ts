// All that is exported here stays supported.

export type { Contact } from './algorithms/round/contacts.js';
export { loadModel, loadNodeModel } from './api/load-model.js';
export { type SweepAxes, type SweepOptions, sweep } from './api/sweep.js';
export { type TrainCallbacks, train } from './api/train.js';
export { type RunOptions, Trainer, type TrainerCallbacks } from './api/trainer.js';
export type {
  Aggregate,
  CustomModel,
  CustomScores,
  NodeUpdate,
  StepContext,
} from './backend/hosted/callbacks.js';
export type { ArrayData, Rows } from './data/dataset/arrays.js';
export type { RowCount } from './data/dataset/counted-rows.js';
export type { Label } from './data/rows/examples.js';
export { weightedAverage, weightedAverageAsync } from './kernels/average.js';
export { decode, type EncodeOptions, encode } from './kernels/messages.js';
export { Optimizer, type OptimizerOptions, type OptimizerState } from './kernels/optimizer.js';
export type { CustomWeights } from './model/files/custom-weights.js';
export type { TrainOptions } from './options/train-options.js';
export type { CompressorName } from './plan/compressors.js';
export type { Prediction } from './predict/answers.js';
export type { ModelEvaluation } from './predict/evaluate.js';
export type { LabelledRows, Model, PredictOptions, RawRows } from './predict/model.js';
export type { Confusion, Evaluation } from './predict/scorer.js';
export type { Measure } from './report/measures.js';
export type { SweepProgress, SweepResult, SweepRow } from './report/sweep-result.js';
export type { TrainResult } from './run/run.js';
export type {
  FinalScores,
  HeldOut,
  HeldOutScores,
  Metrics,
  NodeHeldOut,
  NodeScores,
  Scores,
  Summary,
} from './run/session/metrics.js';
export { type ErrorCode, LocalSgdError } from './support/errors.js';
export type { Warning, WarningCode } from './support/warnings.js';
