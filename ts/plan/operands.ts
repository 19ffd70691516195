// How a stage names its nodes, and gives each of them a value such as a slot.

/** Stands for an optional slot that a stage does not use. */
export const NO_SLOT = -1;

/** These match `Operand::Mode` in native/engine/stages.h. */
export const Mode = { none: 0, same: 1, byPosition: 2, byNode: 3, listed: 4 } as const;

/** A value for each node of a stage. Every mode but `listed` keeps a plan short for any node count. */
export interface Operand {
  readonly mode: (typeof Mode)[keyof typeof Mode];
  readonly value: number;
  readonly list?: ArrayLike<number>;
}

/** The nodes of a stage. No node may appear twice. */
export interface Cohort {
  readonly count: number;
  readonly nodes: Operand;
}

export const NONE: Operand = { mode: Mode.none, value: 0, list: undefined };

/**
 * One item that belongs to no node, for the stages `calculate`, `map`, `dot` and `noise`. None of its operands
 * may go by node.
 */
export const SERVER: Cohort = { count: 1, nodes: NONE };

export function same(value: number): Operand {
  return { mode: Mode.same, value, list: undefined };
}

/** Gives `first` to the stage's first node, `first + 1` to its second, and so on. */
export function byPosition(first: number): Operand {
  return { mode: Mode.byPosition, value: first, list: undefined };
}

/** Gives each node `first` plus its own index. */
export function byNode(first: number): Operand {
  return { mode: Mode.byNode, value: first, list: undefined };
}

export function listed(list: ArrayLike<number>): Operand {
  return { mode: Mode.listed, value: 0, list };
}

/** Returns an operand's value for the node at `position` of its stage, or NO_SLOT if it has none. */
export function valueAt({ mode, value, list }: Operand, position: number, node: number): number {
  if (list) return list[position];
  if (mode === Mode.none) return NO_SLOT;
  return value + (mode === Mode.byPosition ? position : mode === Mode.byNode ? node : 0);
}

export function nodeAt({ nodes }: Cohort, position: number): number {
  return valueAt(nodes, position, 0);
}
