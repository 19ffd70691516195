// Numbers that do not depend on the data, such as a share or a rate. The planner works them out itself, so they
// cost the backend nothing and become the coefficients of its sums.
import { applyFunction, type FunctionName } from '../../plan/functions.js';

export interface Known {
  at(round: number, node: number): number;
  /** It is present if the value is the same in every round and on every node. */
  readonly constant: number | undefined;
  /** Whether the value is the same in every round. */
  readonly isSteady: boolean;
}

export function constantOf(value: number): Known {
  return { at: () => value, constant: value, isSteady: true };
}

export const ONE: Known = constantOf(1);

export function knownBy(at: Known['at'], isSteady: boolean = false): Known {
  return { at, constant: undefined, isSteady };
}

/** A value that is the same on all nodes, and is worked out once in a round. */
export function oncePerRound(valueIn: (round: number) => number): Known {
  let [last, value] = [-1, 0];
  return knownBy((round) => {
    if (round !== last) [last, value] = [round, valueIn(round)];
    return value;
  });
}

export function applyKnown(name: FunctionName, given: readonly Known[]): Known {
  const [a, b = ONE, c = ONE] = given;
  if (given.every(({ constant }) => constant !== undefined))
    return constantOf(applyFunction(name, a.at(0, 0), b.at(0, 0), c.at(0, 0)));
  return knownBy(
    (round, node) => applyFunction(name, a.at(round, node), b.at(round, node), c.at(round, node)),
    given.every(({ isSteady }) => isSteady),
  );
}

export function productOf(a: Known, b: Known): Known {
  if (a.constant === 1 || b.constant === 1) return a.constant === 1 ? b : a;
  return applyKnown('multiply', [a, b]);
}
