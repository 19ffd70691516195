// Records one round as operations. A state is read and written through values, so a handle keeps the numbers that it
// was read with, whatever is assigned later.
import { mistake } from '../interface/mistakes.js';
import { ONE } from '../program/known.js';
import { Ledger } from '../program/ledger.js';
import { combineOp, functionOp } from '../program/ops/arithmetic.js';
import type { Roster } from '../program/roster.js';
import type { States } from '../program/states.js';
import { type Home, type Op, Value, type ValueType } from '../program/values.js';
import type { ProtocolSettings } from '../round/protocol.js';

/** It refuses a loop without end, long before memory does. */
const MOST_OPS = 100_000;

/** Thrown through the algorithm's code to end a round whose cohort is empty. */
export class NobodyCame extends Error {}

/**
 * - `start`: the algorithm's `start`.
 * - `trial`: a round that may come to serve for all. It goes on past a cohort that is empty in this one.
 * - `round`: this round alone.
 */
export type Purpose = 'start' | 'trial' | 'round';

export class Tracer {
  readonly settings: ProtocolSettings;
  readonly states: States;
  readonly purpose: Purpose;
  readonly ledger: Ledger;
  /** The operations since the round began, or last paused. */
  ops: Op[] = [];
  /** Whether the round has read something that may differ in another. */
  isDynamic = false;
  isOver = false;
  /** The run's options that the round has honoured. Also `training`, `a model` (assigned) and `a graph of its own`. */
  readonly honoured = new Set<string>();
  /** The calls that the algorithm made and their numbers, if they are wanted. It says nothing of how they are run. */
  calls: unknown[] | undefined;
  /** A handle is always truthy, so a comparison that nothing uses has probably gone into an `if`. These are their lines. */
  readonly unusedComparisons = new Map<object, string | undefined>();
  /** What each read of a state gave. It stays one expression, so that it is sent to a node only once. */
  readonly reads = new Map<Value, object>();
  /** The rosters that end the round if they are empty, and whether anything was done before each was drawn. */
  readonly required: { readonly roster: Roster; readonly isFirst: boolean }[] = [];
  /** The rosters that an aggregator needs so many updates of. With fewer, the round changes nothing. */
  readonly quorums: { readonly roster: Roster; readonly fewest: number }[] = [];
  /** Whether this very round has ended for want of updates. */
  isShort = false;
  /** A private run's cohort. The round goes on even if that is empty, and must then be traced anew. */
  privateRoster: Roster | undefined;
  /** For each call of `train`, whether a node's steps were undone. These are expressions. */
  readonly undone: object[] = [];
  private readonly round: number;
  private readonly counts = new Map<string, number>();
  private readonly views = new Map<Home, Value[]>();
  private opCount = 0;
  private hasEffects = false;

  constructor(settings: ProtocolSettings, states: States, round: number, purpose: Purpose) {
    this.settings = settings;
    this.states = states;
    this.round = round;
    this.purpose = purpose;
    this.ledger = new Ledger(settings);
  }

  /** The round's number. A trace that has asked for it serves for no other round. */
  takeNumber(): number {
    this.isDynamic = true;
    return this.round;
  }

  /** Every call of the algorithm's comes through here. */
  note(...call: unknown[]): void {
    if (this.isOver)
      throw mistake(
        'This handle is of an earlier round. A handle lasts for one round: declare state for what must last longer.',
      );
    this.calls?.push(...call);
  }

  honour(...keys: string[]): void {
    for (const key of keys) this.honoured.add(key);
  }

  /** How often the round has done something before. */
  countOf(what: string): number {
    const count = this.counts.get(what) ?? 0;
    this.counts.set(what, count + 1);
    return count;
  }

  requireRound(call: string): void {
    if (this.purpose === 'start') throw mistake(`${call} belongs in round, not in start.`);
  }

  require(roster: Roster): void {
    const isFirst = !this.hasEffects && this.ledger.isEmpty;
    this.required.push({ roster, isFirst });
    if (!this.hasFewerThan(1, roster)) return;
    this.isShort = isFirst && this.settings.sync.aggregation !== undefined;
    throw new NobodyCame();
  }

  requireQuorum(roster: Roster, fewest: number): void {
    this.quorums.push({ roster, fewest });
    if (!this.hasFewerThan(fewest, roster)) return;
    this.isShort = true;
    throw new NobodyCame();
  }

  /** A trace that may serve for other rounds too goes on as if the nodes had come. */
  hasFewerThan(count: number, roster: Roster): boolean {
    return this.purpose === 'round' && roster.in(this.round).count < count;
  }

  /** A trial that has gone on past an empty cohort must not hand the algorithm numbers about it. */
  requireAll(): void {
    if (this.required.some(({ roster }) => roster.in(this.round).count === 0)) throw new NobodyCame();
  }

  membersOf(roster: Roster): number[] {
    const members = roster.in(roster.isFixed ? this.round : this.takeNumber()).list();
    if (members.length === 0 && this.required.some((each) => each.roster === roster)) throw new NobodyCame();
    return members;
  }

  /** Adds the operation that `make` gives for a new value, and returns that value. */
  add(type: ValueType, roster: Roster | undefined, make: (output: Value) => Op, home?: Home): Value {
    const op = make(new Value(type, roster, home));
    if (++this.opCount > MOST_OPS) throw mistake('A round can have at most 100,000 operations.');
    for (const output of op.outputs) output.source = op;
    this.hasEffects ||= op.hasEffect === true;
    this.ops.push(op);
    return op.outputs[0];
  }

  copy(value: Value, roster: Roster | undefined, home?: Home, hasEffect: boolean = false): Value {
    const make = (output: Value): Op => ({
      ...(value.type === 'vector'
        ? combineOp([{ value, coefficient: ONE }], output)
        : functionOp('copy', [value], output)),
      kind: 'copy',
      hasEffect,
    });
    return this.add(value.type, roster, make, home);
  }

  load(state: Home & { readonly type: ValueType }, roster: Roster | undefined): Value {
    const views = this.views.get(state) ?? [];
    const known = views.find((view) => view.roster === roster);
    if (known) return known;
    const view = this.add(state.type, roster, (output) => ({ roster, inputs: [], outputs: [output] }), state);
    this.views.set(state, [...views, view]);
    return view;
  }

  /** Has `write` change a state. What was read from it is copied first, and such a copy is dropped if unused. */
  overwrite(state: Home, write: () => Value): Value {
    for (const view of this.views.get(state) ?? []) {
      view.successor = this.copy(view, view.roster);
      view.successor.isHeld = view.isHeld;
    }
    const view = write();
    this.views.set(state, [view]);
    return view;
  }

  store(state: Home, roster: Roster | undefined, value: Value): Value {
    const view = this.overwrite(state, () => this.copy(value.current, roster, state, true));
    const stored = value.current;
    if (stored.home || stored.roster !== roster) return view;
    // The value now dies here, so it may be computed in the state's own place.
    stored.successor = view;
    view.isHeld = stored.isHeld;
    return view;
  }
}
