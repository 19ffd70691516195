// The server's robust aggregate. Unlike a sum, it needs all of a roster's vectors at once.
import { NO_SLOT } from '../../../plan/operands.js';
import type { RandomKey } from '../../../random/generator.js';
import { readShuffled } from '../../../random/shuffle.js';
import { range } from '../../../support/numbers.js';
import type { Aggregation } from '../../robustness/rules.js';
import type { Location, Window } from '../location.js';
import type { Roster } from '../roster.js';
import type { Op, Value } from '../values.js';

export interface Gathered {
  readonly roster: Roster;
  readonly aggregation: Aggregation;
  /** A premix overwrites them, so then nothing else may read them. */
  readonly updates: Value;
  readonly shares: Float64Array;
  /** It shuffles the updates into their buckets. */
  readonly key: RandomKey;
  readonly start?: Value;
  /** A node's update is left out unless this is 0. */
  readonly absence?: Value;
  readonly tallies?: Location;
}

export function robustOp(gathered: Gathered, output: Value): Op {
  const { roster, aggregation, updates, shares, key, start, absence, tallies } = gathered;
  return {
    roster: undefined,
    inputs: [updates, start, absence].filter((value) => value !== undefined),
    outputs: [output],
    plan({ plan }, round) {
      const { nodes, count } = roster.in(round);
      const window = { roster, nodes, offset: 0 } as Window;
      const order = range(count);
      if (aggregation.premix === 'buckets') readShuffled(key, round, count, 0, order);
      const placesIn = (location: Location | undefined): ArrayLike<number> =>
        location ? order.map((position) => location.at(window, position)) : [];
      plan.robust({
        ...aggregation,
        target: output.location.first,
        start: start?.location.first ?? NO_SLOT,
        sources: placesIn(updates.location),
        coefficients: Array.from(order, (position) => shares[roster.nodeAt(position)]),
        absences: placesIn(absence?.location),
        tallies: placesIn(tallies),
      });
    },
  };
}
