// `localsgd/layers`: layers for `model.hidden`, and the defaulting that users' own helpers can share.
export {
  type Act,
  type ParamAttr,
  type WithDefaults,
  withDefault,
  withDefaultAct,
  withDefaultBias,
  withDefaultName,
  withDefaultParamAttr,
} from '../model/layers/defaults.js';
export { type FcArguments, fc, type Layer } from '../model/layers/fc.js';
