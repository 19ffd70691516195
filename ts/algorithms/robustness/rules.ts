// How a user names the aggregators, the premixes and the attacks, and what each needs. The stage `robust` computes
// the first two.
import { type OptionType, types } from '../../config/types.js';
import { variant } from '../../config/variant.js';
import { MAX_COUNT } from '../../plan/plan.js';
import type { Robust } from '../../plan/stages.js';
import { counted, grouped } from '../../support/wording.js';

export type AggregatorName =
  'mean' | 'median' | 'geomedian' | `${'trimmed' | 'krum' | 'multikrum' | 'cclip'}:${number}`;
export type PremixName = 'none' | `${'nnm' | 'buckets'}:${number}`;
/** The attacks that forge an update. */
export type ForgeryName = 'signflip' | 'alie' | `${'ipm' | 'alie'}:${number}`;
export type AttackName = 'none' | 'labelflip' | ForgeryName;

const K = { name: 'K', type: types.integer({ min: 0, max: MAX_COUNT }) };
const FORGERIES = { ipm: { name: 'E', type: types.float() }, alie: { name: 'Z', type: types.float() } };

export const aggregatorName: OptionType<AggregatorName> = variant(['mean', 'median', 'geomedian'], {
  trimmed: K,
  krum: K,
  multikrum: K,
  cclip: { name: 'TAU', type: types.float({ above: 0 }) },
});
export const premixName: OptionType<PremixName> = variant(['none'], {
  nnm: K,
  buckets: { name: 'S', type: types.integer({ min: 1, max: MAX_COUNT }) },
});
export const forgeryName: OptionType<ForgeryName> = variant(['signflip', 'alie'], FORGERIES);
export const attackName: OptionType<AttackName> = variant(
  ['none', 'signflip', 'alie', 'labelflip'],
  FORGERIES,
);

/** It equals kMostPairedUpdates in native/engine/stages.h. */
const MOST_PAIRED = 10_000;

/** What a server does with its updates in place of their weighted mean. */
export interface Aggregation extends Pick<Robust, 'rule' | 'amount' | 'premix' | 'premixAmount'> {
  /** As in "median after nnm:2". */
  readonly name: string;
  /** A round with fewer updates changes nothing. */
  readonly fewest: number;
}

/** How the attackers forge their updates. */
export interface Forgery {
  readonly kind: 'signflip' | 'ipm' | 'alie';
  /** E or Z. Without it, alie takes its Z from the round's counts. */
  readonly strength: number | undefined;
  /** The nodes from this one on attack. */
  readonly firstAttacker: number;
}

export function choosesUpdates({ rule }: Aggregation): boolean {
  return rule === 'krum' || rule === 'multikrum';
}

export function measuresPairs(aggregation: Aggregation): boolean {
  return choosesUpdates(aggregation) || aggregation.premix === 'nnm';
}

/** Undefined for the plain weighted mean. */
export function aggregationOf(aggregator: AggregatorName, premixed: PremixName): Aggregation | undefined {
  if (aggregator === 'mean' && premixed === 'none') return undefined;
  const [[rule, amount], [premix, premixAmount]] = [aggregator, premixed].map((name) => {
    const [word, argument = 0] = name.split(':');
    return [word, Number(argument)];
  }) as [[Aggregation['rule'], number], [Aggregation['premix'], number]];
  const ofRule = rule === 'trimmed' ? 2 * amount + 1 : rule.endsWith('krum') ? amount + 3 : 1;
  return {
    rule,
    amount,
    premix,
    premixAmount,
    name: premix === 'none' ? aggregator : `${aggregator} after ${premixed}`,
    fewest: premix === 'buckets' ? (ofRule - 1) * premixAmount + 1 : Math.max(ofRule, premixAmount + 1),
  };
}

/** Why rounds of at most `count` nodes cannot be aggregated so, if they cannot. It follows the rule's name. */
export function whyUnfit(aggregation: Aggregation, count: number): string | undefined {
  const has = `and a round has ${counted(count, 'node')}`;
  if (count < aggregation.fewest) return `needs at least ${counted(aggregation.fewest, 'update')}, ${has}`;
  return measuresPairs(aggregation) && count > MOST_PAIRED
    ? `compares at most ${grouped(MOST_PAIRED)} updates, ${has}`
    : undefined;
}

export function forgeryOf(name: ForgeryName, firstAttacker: number): Forgery {
  const [kind, strength] = name.split(':');
  return { kind: kind as Forgery['kind'], strength: strength ? Number(strength) : undefined, firstAttacker };
}
