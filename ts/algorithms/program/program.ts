import { byPosition, listed } from '../../plan/operands.js';
import { after, inStretches, inTurn, type Rest } from '../../support/slices.js';
import type { RoundContext } from '../round/protocol.js';
import { allocate, type Room } from './allocate.js';
import { ON_SERVER, type Window } from './location.js';
import { Replay } from './replay.js';
import type { Roster } from './roster.js';
import { schedule } from './schedule.js';
import type { Op, Value } from './values.js';

type With<Hook extends keyof Op> = Op & Required<Pick<Op, Hook>>;

/** Writes some of a round's stages. */
type Write = (context: RoundContext, round: number) => Rest;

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

/** @param size The most nodes in a window. */
function writerOf(roster: Roster | undefined, ops: readonly Op[], size: number): Write {
  const [begins, windowBegins, steps] = [
    having(ops, 'begin'),
    having(ops, 'beginWindow'),
    having(ops, 'plan'),
  ];
  const planIn = (context: RoundContext, round: number, window: Window): Rest =>
    inTurn(steps.length, (index) => steps[index].plan(context, round, window) ?? undefined);
  const write: Write = (context, round) => {
    if (!roster) return planIn(context, round, ON_SERVER);
    const { count } = roster.in(round);
    for (const op of begins) op.begin(context, round);
    return inStretches(count, size, (begin, end) => {
      const window = windowOf(roster, begin, end - begin);
      for (const op of windowBegins) op.beginWindow(window);
      const rest = planIn(context, round, window);
      return size < Infinity ? after(rest, () => void context.endPhase('averaging')) : rest;
    });
  };
  const replay = Replay.of(roster, ops);
  return replay ? (context, round) => replay.plan(context, round, write) : write;
}

/** A traced round, or its part up to a pause, that is ready to be written as the stages of any round. */
export class Program {
  private readonly writers: readonly Write[];

  /** @param pauses Whether the round goes on after these operations, and so may use any value that a handle holds. */
  constructor(ops: readonly Op[], pauses: boolean, room: Room) {
    const isKept = (value: Value): boolean => pauses && value.isHeld && !value.successor;
    const passes = schedule(ops, isKept);
    allocate(passes, isKept, room);
    const size = room.window ?? Infinity;
    this.writers = passes.flatMap(({ roster, ops: all }) => {
      const own = all.filter((op) => !isIdle(op) && (op.plan ?? op.begin ?? op.beginWindow));
      // Without windows each operation stands alone, and so can be replayed while its neighbours change.
      return (size < Infinity ? [own] : own.map((op) => [op])).map((some) => writerOf(roster, some, size));
    });
  }

  plan(context: RoundContext, round: number): Rest {
    const { writers } = this;
    return inTurn(writers.length + 1, (index) =>
      index < writers.length ? writers[index](context, round) : void context.endPhase('averaging'),
    );
  }
}
