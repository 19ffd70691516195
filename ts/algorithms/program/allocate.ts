// Gives each value of a round its place. A value is written where it will be stored or summed if it can be, so that
// nothing is copied, and scratch is used again as soon as its value is dead.
import type { Placement } from '../round/slots.js';
import { type Indexing, Location } from './location.js';
import type { Pass } from './schedule.js';
import type { Scratch } from './scratch.js';
import type { Home, Op, Value } from './values.js';

export interface Room {
  readonly scratch: Scratch;
  readonly nodes: number;
  /** How many of a roster's nodes are planned at once. Without a server that is all, and this is absent. */
  readonly window: number | undefined;
}

/** Returns all values, with their `bornAt` and `diesAt` set. */
function markLives(ops: readonly Op[], isKept: (value: Value) => boolean): Set<Value> {
  const values = new Set<Value>();
  for (const [at, { inputs, outputs }] of ops.entries()) {
    for (const input of inputs) {
      if (!values.has(input)) input.bornAt = -1;
      values.add(input);
      input.diesAt = at;
    }
    for (const output of outputs) {
      values.add(output);
      output.bornAt = at;
      output.diesAt = at;
    }
  }
  for (const value of values) if (isKept(value)) value.diesAt = Infinity;
  return values;
}

/** Moves what a copy reads into the home that it writes, and then whatever that was computed from in place. */
function coalesce(passes: readonly Pass[], values: ReadonlySet<Value>): void {
  const residents = new Map<Home | undefined, Value[]>();
  const addResident = (value: Value): void => {
    if (!residents.get(value.home)?.push(value)) residents.set(value.home, [value]);
  };
  for (const value of values) if (value.home) addResident(value);

  const fits = (value: Value, next: Value, passStart: number): boolean =>
    value.type === 'vector' &&
    !value.location &&
    value.roster === next.roster &&
    value.diesAt === next.bornAt &&
    (next.location.indexing !== 'lent' || value.bornAt >= passStart) &&
    value === value.source.outputs[0] &&
    (!next.home?.hasReplicas || (next.source.kind === 'copy' && value.source.kind === 'combine')) &&
    (residents.get(next.home) as Value[]).every(
      (other) =>
        other.bornAt >= next.bornAt ||
        other.diesAt < value.bornAt ||
        (other.diesAt === value.bornAt && value.source.inPlace?.includes(other)),
    );

  let passStart = 0;
  for (const { ops } of passes) {
    for (const { kind, outputs } of ops) {
      let next = outputs[0];
      while (kind === 'copy' && next.home) {
        const value = next.source.inPlace?.find((each) => fits(each, next, passStart));
        if (!value) break;
        value.settleIn(next.home);
        addResident(value);
        next = value;
      }
    }
    passStart += ops.length;
  }
}

function shapeOf(
  { roster, source, diesAt }: Value,
  passEnd: number,
  { nodes, window }: Room,
): { indexing: Indexing; count: number; placement: Placement } {
  if (!roster) return { indexing: 'one', count: 1, placement: 'everywhere' };
  const { capacity, hasGroups } = roster;
  if (source.kind === 'groupSum') return { indexing: 'group', count: capacity >> 1, placement: 'sources' };
  if (window && diesAt < passEnd)
    return { indexing: 'window', count: Math.min(window, capacity), placement: 'writer' };
  // Mixing finds a neighbour's value by its number.
  return window || hasGroups
    ? { indexing: 'roster', count: capacity, placement: 'writer' }
    : { indexing: 'node', count: nodes, placement: 'node' };
}

/** The slots that a pass's sums lend lie idle until their first value. To use them meanwhile keeps less in cache. */
function lentSlotsOf(ops: readonly Op[]): { location: Location; from: number; until: number }[] {
  const firstUses = new Map<Location, number>();
  for (const { location, bornAt } of ops.flatMap(({ outputs }) => outputs))
    if (location?.indexing === 'lent' && !firstUses.has(location)) firstUses.set(location, bornAt);
  return Array.from(firstUses, ([location, until]) => ({ location, from: -1, until }));
}

/** @param isKept Whether a value must outlive these passes. */
export function allocate(passes: readonly Pass[], isKept: (value: Value) => boolean, room: Room): void {
  const { scratch, window } = room;
  const all = passes.flatMap(({ ops }) => ops);
  coalesce(passes, markLives(all, isKept));
  const borrowers = new Set<Value>();
  const release = (value: Value): void => {
    if (borrowers.delete(value)) scratch[value.type].giveBack(value.location.first);
  };
  let at = 0;
  for (const { roster, ops } of passes) {
    const passEnd = at + ops.length;
    // Each window runs the whole pass. So until its end, a dead value's scratch can serve only for a window's values.
    const spare: Value[] = [];
    const idle = lentSlotsOf(ops);
    for (const op of ops) {
      op.prepare?.(scratch, Math.min(window ?? Infinity, roster?.capacity ?? 1));
      for (const [index, output] of op.outputs.entries()) {
        if (output.location) continue;
        const { indexing, count, placement } = shapeOf(output, passEnd, room);
        const suits = (other: Value): boolean =>
          other.diesAt <= at &&
          other.type === output.type &&
          other.roster === output.roster &&
          other.location.indexing === indexing &&
          borrowers.has(other);
        const spent =
          (index === 0 ? op.inPlace?.find(suits) : undefined) ??
          (indexing === 'window' ? spare.find(suits) : undefined);
        const lent =
          !spent && indexing === 'window' && output.type === 'vector'
            ? idle.find(({ from, until }) => from < at && output.diesAt < until)
            : undefined;
        if (lent) {
          lent.from = output.diesAt;
          output.location = lent.location;
          continue;
        }
        if (spent) borrowers.delete(spent);
        const first = spent?.location.first ?? scratch[output.type].addScratch(count, placement);
        output.location = new Location(indexing, first, output.roster);
        borrowers.add(output);
      }
      for (const value of [...op.inputs, ...op.outputs]) {
        if (value.diesAt !== at) continue;
        if (window && roster) spare.push(value);
        else release(value);
      }
      at++;
    }
    for (const value of spare) release(value);
  }
}
