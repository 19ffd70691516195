// The table of compressors: how a user names each one, and what it costs. Their arithmetic and their bytes are in
// ts/backend/codecs.
import { type OptionType, types } from '../config/types.js';
import { type VariantArgument, variant } from '../config/variant.js';
import { listed } from '../support/wording.js';
import { COMPRESSORS, type Compressor } from './plan.js';

export type CompressorName = 'none' | 'fp16' | `qsgd:${number}` | `topk:${number}`;

/** The part of a compressor that a receiver needs in order to decode. */
export type PackedFormat = Pick<Compressor, 'kind' | 'amount'>;

interface Settings extends Omit<Compressor, 'kind'> {
  /** The mesh's default rate: about the share of a vector's squared norm that compression keeps. */
  readonly safeRate: number;
}

/** In each function, `length` is the count of values in a vector. */
interface CompressorRule {
  /** It is absent if the name takes no argument. */
  readonly argument?: VariantArgument;
  settings(argument: number, length: number, feedsErrorBack: boolean): Settings;
  /** A message that claims a larger amount is damaged. */
  mostAmount(length: number): number;
  packedBytes(amount: number, length: number): number;
}

/** Levels are counted in float32, which holds whole numbers exactly up to here. */
const MOST_LEVELS = 2 ** 24;

/** qsgd sends a sign bit and a level for each value. */
export function bitsPerLevel(levels: number): number {
  return 1 + (32 - Math.clz32(levels));
}

/** It compiles only if every kind has a rule here and a form in `CompressorName`. */
type Rules = {
  readonly [Kind in Compressor['kind']]: Extract<CompressorName, Kind | `${Kind}:${string}`> extends never
    ? never
    : CompressorRule;
};

const RULES: Rules = {
  fp16: {
    settings: () => ({ amount: 1, divisor: 1, safeRate: 1 }),
    mostAmount: () => 1,
    packedBytes: (_, length) => 2 * length,
  },
  qsgd: {
    argument: { name: 'S', type: types.integer({ min: 1, max: MOST_LEVELS }) },
    settings(levels, length, feedsErrorBack) {
      // Error feedback needs a compressor that shrinks errors, which dividing by 1 + its variance bound gives.
      const divisor = feedsErrorBack ? 1 + Math.min(length / levels ** 2, Math.sqrt(length) / levels) : 1;
      return { amount: levels, divisor, safeRate: 1 / divisor };
    },
    mostAmount: () => MOST_LEVELS,
    packedBytes: (levels, length) => 4 + Math.ceil((length * bitsPerLevel(levels)) / 8),
  },
  topk: {
    argument: { name: 'F', type: types.float({ above: 0, max: 1 }) },
    settings: (share, length) => ({
      amount: Math.max(1, Math.round(share * length)),
      divisor: 1,
      safeRate: share,
    }),
    mostAmount: (length) => length,
    packedBytes: (kept) => 8 * kept,
  },
};

const WORDS = ['none', ...COMPRESSORS.filter((kind) => !RULES[kind].argument)];
const ARGUMENTS = COMPRESSORS.flatMap((kind) => {
  const { argument } = RULES[kind];
  return argument ? [[kind, argument] as const] : [];
});

/** The type of an option or an argument that names a compressor. */
export const compressorName: OptionType<CompressorName> = variant(WORDS, Object.fromEntries(ARGUMENTS));

/** All the names, for help: "none, fp16, qsgd:S or topk:F". */
export const COMPRESSOR_FORMS: string = listed(
  [...WORDS, ...ARGUMENTS.map(([kind, { name }]) => `${kind}:${name}`)],
  'or',
  Infinity,
);

export function mostAmount(kind: Compressor['kind'], length: number): number {
  return RULES[kind].mostAmount(length);
}

export function packedBytes({ kind, amount }: PackedFormat, length: number): number {
  return RULES[kind].packedBytes(amount, length);
}

/** How one vector travels. */
export interface Encoding {
  readonly name: CompressorName;
  /** It is absent if the vector travels as plain floats. */
  readonly compressor?: Compressor;
  readonly bytes: number;
  /** The mesh's default rate. At a rate of 1, a lossy compressor makes the nodes diverge. */
  readonly safeRate: number;
}

/** `length` counts the trainable values. `feedsErrorBack` makes qsgd shrink errors rather than be unbiased. */
export function encodingOf(name: CompressorName, length: number, feedsErrorBack: boolean): Encoding {
  const [word, argument] = name.split(':');
  const kind = COMPRESSORS.find((each) => each === word);
  if (!kind) return { name, bytes: 4 * length, safeRate: 1 };
  const { amount, divisor, safeRate } = RULES[kind].settings(Number(argument), length, feedsErrorBack);
  const compressor = { kind, amount, divisor };
  return { name, compressor, bytes: packedBytes(compressor, length), safeRate };
}
