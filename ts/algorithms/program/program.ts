import { byPosition, listed } from '../../plan/operands.js';
import type { RoundContext } from '../round/protocol.js';
import { allocate, type Room } from './allocate.js';
import { ON_SERVER, type Window } from './location.js';
import type { Roster } from './roster.js';
import { schedule } from './schedule.js';
import type { Op, Value } from './values.js';

type With<Hook extends keyof Op> = Op & Required<Pick<Op, Hook>>;

interface CompiledPass {
  readonly roster: Roster | undefined;
  readonly begins: readonly With<'begin'>[];
  readonly windowBegins: readonly With<'beginWindow'>[];
  readonly steps: readonly With<'plan'>[];
  /** Its one window, if that is the same in every round. Operations may keep what they have worked out for it. */
  whole: Window | undefined;
}

function having<Hook extends keyof Op>(ops: readonly Op[], hook: Hook): With<Hook>[] {
  return ops.filter((op): op is With<Hook> => op[hook] !== undefined);
}

function isIdle({ kind, inputs, outputs }: Op): boolean {
  return kind === 'copy' && inputs[0].location === outputs[0].location;
}

function windowOf(roster: Roster, offset: number, count: number): Window {
  const nodes = count === roster.count ? roster.nodes : roster.nodes?.slice(offset, offset + count);
  return { roster, nodes, offset, cohort: { count, nodes: nodes ? listed(nodes) : byPosition(0) } };
}

/** A traced round, or its part up to a pause, that is ready to be written as the stages of any round. */
export class Program {
  private readonly passes: readonly CompiledPass[];
  private readonly window: number;

  /** @param pauses Whether the round goes on after these operations, and so may use any value that a handle holds. */
  constructor(ops: readonly Op[], pauses: boolean, room: Room) {
    const isKept = (value: Value): boolean => pauses && value.isHeld && !value.successor;
    const passes = schedule(ops, isKept);
    allocate(passes, isKept, room);
    this.window = room.window ?? Infinity;
    this.passes = passes.map(({ roster, ops: own }) => ({
      roster,
      begins: having(own, 'begin'),
      windowBegins: having(own, 'beginWindow'),
      steps: having(own, 'plan').filter((op) => !isIdle(op)),
      whole: undefined,
    }));
  }

  plan(context: RoundContext, round: number): void {
    for (const pass of this.passes) {
      const { roster, begins, windowBegins, steps } = pass;
      if (!roster) {
        for (const op of steps) op.plan(context, round, ON_SERVER);
        continue;
      }
      const { count } = roster.in(round);
      for (const op of begins) op.begin(context, round);
      for (let offset = 0; offset < count; offset += this.window) {
        const window = pass.whole ?? windowOf(roster, offset, Math.min(this.window, count - offset));
        if (roster.isFixed && count <= this.window) pass.whole = window;
        for (const op of windowBegins) op.beginWindow(window);
        for (const op of steps) op.plan(context, round, window);
        if (this.window < Infinity) context.endPhase('averaging');
      }
    }
    context.endPhase('averaging');
  }
}
