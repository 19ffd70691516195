import { type OptionType, types } from '../../config/types.js';
import { LocalSgdError } from '../../support/errors.js';
import { isRecord } from '../../support/numbers.js';
import { didYouMean, listed, show } from '../../support/wording.js';
import { ACTIVATIONS } from '../architecture.js';
import {
  type Act,
  type ParamAttr,
  type WithDefaults,
  withDefaultAct,
  withDefaultBias,
  withDefaultName,
  withDefaultParamAttr,
} from './defaults.js';

/** A fully connected layer with every default filled in. It is plain data, as in a config file. */
export interface Layer {
  readonly size: number;
  readonly name: string;
  readonly act: Act;
  readonly paramAttr: ParamAttr;
  readonly biasAttr: ParamAttr | false;
}

export type FcArguments = WithDefaults<WithDefaults<Layer, 'name' | 'act' | 'paramAttr'>, 'biasAttr', true>;

/** The engine's limit on a layer's outputs. */
export const MAX_WIDTH = 2 ** 24;

type Fields = Readonly<Record<string, OptionType<unknown, unknown>>>;

const ATTRIBUTE_FIELDS: Fields = {
  initialMean: types.float({ min: -1e30, max: 1e30 }),
  initialStd: types.float({ min: 0, max: 1e30 }),
  learningRate: types.float({ min: 0 }),
  weightDecay: types.float({ min: 0 }),
  frozen: types.boolean(),
};

const LAYER_FIELDS: Fields = {
  size: types.integer({ min: 1, max: MAX_WIDTH }),
  name: { expects: 'text that is not empty', parse: (raw) => types.string().parse(raw) || undefined },
  act: types.choice(...ACTIVATIONS, 'model'),
};

/** Its message completes a sentence about the layer, such as "has size 0, which …". */
export class LayerProblem extends Error {}

/** Parses each of `fields`, and drops those that are null. Keys in `others` are allowed, but left to the caller. */
function readFields(
  written: Record<string, unknown>,
  fields: Fields,
  path: string,
  others: readonly string[] = [],
): Record<string, unknown> {
  const known = [...Object.keys(fields), ...others];
  const unknown = Object.keys(written).find((key) => !known.includes(key));
  if (unknown !== undefined) {
    const hint =
      didYouMean(unknown, known).replace(/^ D(.*)$/, ' (d$1)') || ` (the keys are ${listed(known)})`;
    throw new LayerProblem(`has the unknown key ${show(path + unknown)}${hint}`);
  }
  const present = Object.keys(fields).filter((key) => written[key] !== undefined && written[key] !== null);
  return Object.fromEntries(
    present.map((key) => {
      const value = fields[key].parse(written[key]);
      if (value === undefined)
        throw new LayerProblem(
          `has ${path}${key} ${show(written[key])}, which must be ${fields[key].expects}`,
        );
      return [key, value];
    }),
  );
}

export function readAttributes(written: unknown, path: string): ParamAttr {
  if (!isRecord(written))
    throw new LayerProblem(`has ${show(written)} where an object of attributes belongs`);
  return readFields(written, ATTRIBUTE_FIELDS, path);
}

function checked(layer: Layer): Layer {
  const fields = readFields({ ...layer }, LAYER_FIELDS, '', ['paramAttr', 'biasAttr']);
  if (fields.size === undefined) throw new LayerProblem('has no size');
  return {
    ...(fields as Pick<Layer, 'size' | 'name' | 'act'>),
    paramAttr: readAttributes(layer.paramAttr, 'paramAttr.'),
    biasAttr: layer.biasAttr !== false && readAttributes(layer.biasAttr, 'biasAttr.'),
  };
}

/** As `fc`, but it throws a LayerProblem, so that the caller can say which layer is at fault. */
export const readLayer: (args: FcArguments) => Layer = withDefaultName(
  withDefaultAct(withDefaultParamAttr(withDefaultBias(checked))),
  'fc',
);

/**
 * A fully connected layer, for `model.hidden`. What is left out or null gets a fresh default.
 *
 * @example model: { hidden: [200, fc({ size: 50, act: 'relu', paramAttr: { frozen: true } })] }
 */
export function fc(args: FcArguments): Layer {
  try {
    if (!isRecord(args)) throw new LayerProblem(`needs an object such as { size: 10 }; got ${show(args)}`);
    return readLayer(args);
  } catch (problem) {
    if (!(problem instanceof LayerProblem)) throw problem;
    throw new LocalSgdError('INVALID_ARGUMENT', `A layer made by fc ${problem.message}.`);
  }
}
