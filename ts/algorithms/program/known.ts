// Numbers that do not depend on the data, such as a share or a rate. The planner works them out itself, so they
// cost the backend nothing and become the coefficients of its sums.
import { applyFunction, type FunctionName } from '../../plan/functions.js';

export interface Known {
  at(round: number, node: number): number;
  /** It is present if the value is the same in every round and on every node. */
  readonly constant: number | undefined;
  /** Whether the value is the same in every round. */
  readonly isSteady: boolean;
  /** How many functions lie within each other, in working it out. */
  readonly depth: number;
}

export function constantOf(value: number): Known {
  return { at: () => value, constant: value, isSteady: true, depth: 0 };
}

export const ONE: Known = constantOf(1);

export function knownBy(at: Known['at'], isSteady: boolean = false, depth: number = 0): Known {
  return { at, constant: undefined, isSteady, depth };
}

/** A value that is the same on all nodes, and is worked out once in a round. */
export function oncePerRound(valueIn: (round: number) => number, depth: number): Known {
  let [last, value] = [-1, 0];
  return knownBy(
    (round) => {
      if (round !== last) [last, value] = [round, valueIn(round)];
      return value;
    },
    false,
    depth,
  );
}

export function applyKnown(name: FunctionName, given: readonly Known[]): Known {
  const [a, b = ONE, c = ONE] = given;
  if (given.every(({ constant }) => constant !== undefined))
    return constantOf(applyFunction(name, a.at(0, 0), b.at(0, 0), c.at(0, 0)));
  // A recurrence that uses its value twice would otherwise take exponential time.
  let [lastRound, lastNode, value] = [-1, -1, 0];
  const at: Known['at'] = (round, node) => {
    if (round === lastRound && node === lastNode) return value;
    value = applyFunction(name, a.at(round, node), b.at(round, node), c.at(round, node));
    lastRound = round;
    lastNode = node;
    return value;
  };
  return knownBy(at, a.isSteady && b.isSteady && c.isSteady, 1 + Math.max(a.depth, b.depth, c.depth));
}

export function productOf(a: Known, b: Known): Known {
  if (a.constant === 1 || b.constant === 1) return a.constant === 1 ? b : a;
  return applyKnown('multiply', [a, b]);
}
