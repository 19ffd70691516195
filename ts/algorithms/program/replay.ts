// Most rounds write the stages that the round before them wrote. Such a pass is recorded once, and then copied.

import type { Plan } from '../../plan/plan.js';
import { after, type Rest } from '../../support/slices.js';
import type { RoundContext } from '../round/protocol.js';
import type { Roster } from './roster.js';
import type { Op, Value } from './values.js';

/** Whether a value lies in the same place in every round. Where a sum ends up depends on who took part. */
function staysPut({ roster, source }: Value): boolean {
  if (roster) return roster.isFixed;
  return !source?.roster || (source.roster.isFixed && source.variantIn !== undefined);
}

export class Replay {
  private readonly variantsIn: readonly ((round: number) => number)[];
  private readonly lastVariants: Float64Array;
  private recorded: Plan | undefined;
  private isFirst = true;

  /** Gives nothing for a pass whose stages differ from round to round. */
  static of(roster: Roster | undefined, ops: readonly Op[]): Replay | undefined {
    const variantsIn = ops.flatMap(({ variantIn }) => variantIn ?? []);
    const repeats =
      (roster?.isFixed ?? true) &&
      variantsIn.length === ops.length &&
      ops.every(({ inputs }) => inputs.every(staysPut));
    return repeats ? new Replay(variantsIn) : undefined;
  }

  private constructor(variantsIn: Replay['variantsIn']) {
    this.variantsIn = variantsIn;
    this.lastVariants = new Float64Array(variantsIn.length).fill(Number.NaN);
  }

  /** Adds the pass's stages to the plan, by `write` unless it has them already. */
  plan(context: RoundContext, round: number, write: (context: RoundContext, round: number) => Rest): Rest {
    const { variantsIn, lastVariants } = this;
    let isAsBefore = !context.timesAll;
    for (let i = 0; i < variantsIn.length; i++) {
      const variant = variantsIn[i](round);
      isAsBefore &&= variant === lastVariants[i];
      lastVariants[i] = variant;
    }
    if (isAsBefore && this.recorded) return void context.plan.append(this.recorded);
    // Under a schedule no two rounds are alike, so after the first none is recorded until two have been.
    const mayRepeat = isAsBefore || (this.isFirst && !context.timesAll);
    this.isFirst = false;
    this.recorded = undefined;
    if (!mayRepeat) return write(context, round);
    const start = context.plan.position();
    return after(write(context, round), () => {
      this.recorded = context.plan.copySince(start);
      return undefined;
    });
  }
}
