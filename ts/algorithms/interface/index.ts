// `localsgd/algorithms`: all that an algorithm is written with, ours or a user's.
export { option } from '../../config/option.js';
export { types } from '../../config/types.js';
export type { Aggregating, Batch, Cohort, LocalSteps, Mixing, Sending } from './cohort.js';
export {
  type Algorithm,
  type AlgorithmDefinition,
  defineAlgorithm,
  type StateDetails,
} from './definition.js';
export type { Part, Scalar, Vector } from './handles.js';
export type { Neighbours, Round, RunSettings, Server, Start } from './round.js';
