// Orders a round's operations into passes. A server's pass takes its cohort a window of nodes at a time, so a vector
// that is made and used up within one pass needs memory for only one window.
import type { Roster } from './roster.js';
import type { Op, Value } from './values.js';

/** Operations of one roster, or of the server. */
export interface Pass {
  readonly roster: Roster | undefined;
  readonly ops: Op[];
}

/** Drops the operations whose results nothing needs. */
function neededOf(ops: readonly Op[], isKept: (value: Value) => boolean): Op[] {
  const read = new Set<Value>();
  const isNeeded = (value: Value): boolean => read.has(value) || isKept(value);
  return ops
    .toReversed()
    .filter((op) => {
      if (!op.hasEffect && !op.outputs.some(isNeeded)) return false;
      for (const input of op.inputs) read.add(input);
      return true;
    })
    .reverse();
}

/**
 * The nodes' operations keep their order. One of the server's moves ahead of the pass under way if it can, and else
 * waits for its end, so that the pass goes on for as long as no node needs such a result.
 */
export function schedule(ops: readonly Op[], isKept: (value: Value) => boolean): Pass[] {
  const passes: Pass[] = [];
  let [before, after]: Op[][] = [[], []];
  let open: Pass | undefined;
  const [ofPass, late] = [new Set<Value>(), new Set<Value>()];
  const close = (): void => {
    if (before.length > 0) passes.push({ roster: undefined, ops: before });
    if (open) passes.push(open);
    [before, after, open] = [after, [], undefined];
    ofPass.clear();
    late.clear();
  };
  for (const op of neededOf(ops, isKept)) {
    const { roster, inputs, outputs } = op;
    const isLate = inputs.some((input) => late.has(input));
    if (roster) {
      if (open && (open.roster !== roster || isLate)) close();
      open ??= { roster, ops: [] };
      open.ops.push(op);
      // A sum is complete only once the last window is.
      for (const output of outputs) (output.roster ? ofPass : late).add(output);
    } else if (open && (isLate || op.hasEffect || inputs.some((input) => ofPass.has(input)))) {
      after.push(op);
      for (const output of outputs) late.add(output);
    } else before.push(op);
  }
  close();
  close();
  return passes;
}
