// The options that only a program can give.
import type { Aggregate, CustomModel } from '../backend/hosted/callbacks.js';
import { allFinite } from '../backend/js/vectors.js';
import { option } from '../config/option.js';
import type { OptionType } from '../config/types.js';
import { isList } from '../data/formats/records.js';
import { isRecord } from '../support/numbers.js';

/**
 * A saved config holds this text in place of a function. No parser accepts it, so that config fails rather
 * than train something else.
 */
export const IN_CODE = { toJSON: (): string => '<given in code>' };

const SOURCE = Symbol('source');

/** The source text of the user's functions. It is recorded before they are bound, since binding hides it. */
export function sourceTextOf(callback: object | undefined): string | undefined {
  return (callback as { [SOURCE]?: string } | undefined)?.[SOURCE];
}

function withSourceText<Callback extends object>(
  callback: Callback,
  raw: object,
  ...functions: unknown[]
): Callback {
  return Object.assign(callback, IN_CODE, { [SOURCE]: sourceTextOf(raw) ?? functions.join() });
}

const customModel: OptionType<CustomModel> = {
  expects:
    '{ initialWeights, gradient, evaluate }: an array of finite numbers, a function and an optional function',
  parse(raw: unknown): CustomModel | undefined {
    if (!isRecord(raw)) return undefined;
    const { initialWeights: given, gradient, evaluate } = raw;
    if (!isList(given) || given.length === 0 || typeof gradient !== 'function') return undefined;
    if (evaluate !== undefined && typeof evaluate !== 'function') return undefined;
    if (Array.isArray(given) && !given.every((weight) => typeof weight === 'number')) return undefined;
    const initialWeights = new Float32Array(given as ArrayLike<number>);
    if (!allFinite(initialWeights)) return undefined;
    const bound = { initialWeights, gradient: gradient.bind(raw), evaluate: evaluate?.bind(raw) };
    return withSourceText(bound, raw, gradient, evaluate);
  },
};

const aggregate: OptionType<Aggregate> = {
  expects: 'a function of (updates, out); a name such as median goes in sync.aggregator',
  parse: (raw) => (typeof raw === 'function' ? withSourceText(raw.bind(undefined), raw, raw) : undefined),
};

export const codeOptions = {
  'model.custom': option(customModel, { help: 'A model of your own; API only' }),
  'sync.aggregate': option(aggregate, {
    help: "Your own rule in place of the server's weighted mean; API only",
  }),
};

export const CODE_KEYS = Object.keys(codeOptions) as (keyof typeof codeOptions)[];
