// All that is exported here stays supported.

export type {
  Aggregate,
  CustomModel,
  CustomScores,
  NodeUpdate,
  StepContext,
} from './backend/hosted/callbacks.js';
export type { TrainOptions } from './config/train-options.js';
export type { ArrayData, Rows } from './data/arrays.js';
export type { RowCount } from './data/counted-rows.js';
export type { Label } from './data/examples.js';
export { weightedAverage, weightedAverageAsync } from './kernels/average.js';
export { decode, type EncodeOptions, encode } from './kernels/messages.js';
export { Optimizer, type OptimizerOptions, type OptimizerState } from './kernels/optimizer.js';
export type { Prediction } from './model/answers.js';
export type { CustomWeights } from './model/custom-result.js';
export { loadModel, type Model, type PredictOptions, type RawRows } from './model/model.js';
export type { CompressorName } from './protocol/compressor.js';
export type { Contact } from './protocol/contacts.js';
export type { Metrics, NodeScores, Scores, Summary } from './run/metrics.js';
export type { TrainResult } from './run/run.js';
export { type TrainCallbacks, train } from './run/train.js';
export { type RunOptions, Trainer, type TrainerCallbacks } from './run/trainer.js';
export { type ErrorCode, LocalSgdError } from './support/errors.js';
export type { Warning, WarningCode } from './support/warnings.js';
