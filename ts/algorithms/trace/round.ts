// Runs an algorithm's `round` or `start` on a tracer, from one pause to the next.
import { Draws, keyFor, Purpose } from '../../random/generator.js';
import { LocalSgdError } from '../../support/errors.js';
import { didYouMean, listed, show } from '../../support/wording.js';
import { SETTING_KEYS } from '../interface/definition.js';
import { asMistake, callersLine, mistake } from '../interface/mistakes.js';
import type { Window } from '../program/location.js';
import type { Roster } from '../program/roster.js';
import { rowsIn } from '../round/local.js';
import { apply } from './algebra.js';
import { finiteOf, nodeOf } from './arguments.js';
import { cohortOf, noiseOn, pickedRoster } from './cohort.js';
import { storedValue } from './expression.js';
import { Handle } from './handle.js';
import { exact, Lazy, strict } from './members.js';
import { guarded } from './privacy.js';
import { Rosters } from './rosters.js';
import { Buffers, serverOf } from './server.js';
import { NobodyCame, type Tracer } from './tracer.js';

/** Scalars that a round waits for. */
export interface Read {
  readonly count: number;
  /** Their places among the backend's scalars, once the operations so far have been compiled. */
  places(): number[];
  answer(values: number[]): void;
}

function requireStorable(key: string, value: unknown): unknown {
  const isPlain =
    typeof value === 'object'
      ? value === null ||
        Array.isArray(value) ||
        Object.getPrototypeOf(Object.getPrototypeOf(value) ?? {}) === null
      : typeof value === 'number'
        ? Number.isFinite(value)
        : ['string', 'boolean', 'undefined'].includes(typeof value);
  if (isPlain) return value;
  throw new TypeError(`memory holds only JSON, and its ${show(key)} is ${show(value)}`);
}

export class TracedRound {
  readonly tracer: Tracer;
  /** It is present if the algorithm's function returned a promise. It never rejects. */
  private ending: Promise<void> | undefined;
  private failure: { readonly problem: unknown } | undefined;
  private hasEnded = false;
  private reads: Read[] = [];
  private wake: (() => void) | undefined;
  private readonly memoryBefore: string | undefined;
  private ownMemory: unknown;
  private readonly buffers: Buffers;

  /** Traces up to the round's end, or its first `await`. */
  constructor(tracer: Tracer, memory: string | undefined) {
    const { rule } = tracer.settings.sync;
    this.tracer = tracer;
    this.buffers = new Buffers(tracer);
    this.memoryBefore = memory;
    const end = (problem?: unknown, hasFailed: boolean = false): void => {
      this.hasEnded = true;
      if (problem instanceof NobodyCame) tracer.unusedComparisons.clear();
      else if (hasFailed) this.failure = { problem };
    };
    try {
      const result: unknown = rule[tracer.purpose === 'start' ? 'start' : 'round']?.(
        this.publicRound() as never,
      );
      if (result instanceof Handle)
        throw mistake(`${rule.name} returns a handle. Assign it to state instead.`, rule.definedAt);
      if (typeof (result as PromiseLike<void> | undefined)?.then !== 'function') end();
      else this.ending = Promise.resolve(result).then(end, (problem) => end(problem, true));
    } catch (problem) {
      end(problem, true);
    }
    if (!this.ending) this.close();
  }

  get pauses(): boolean {
    return this.ending !== undefined;
  }

  /** The algorithm's memory as JSON, once the round has ended. */
  get memory(): string | undefined {
    if (this.ownMemory === undefined) return this.memoryBefore;
    const { name, definedAt } = this.tracer.settings.sync.rule;
    try {
      return JSON.stringify(this.ownMemory, requireStorable);
    } catch (problem) {
      throw mistake(`${name} cannot be saved: ${(problem as Error).message}`.replace(/\.?$/, '.'), definedAt);
    }
  }

  /** Waits until the round needs scalars, and gives those. It gives none once the round has ended. */
  async nextPause(): Promise<Read[]> {
    if (this.reads.length === 0 && !this.hasEnded)
      await Promise.race([this.ending, new Promise<void>((resolve) => (this.wake = resolve))]);
    if (this.hasEnded && this.ending) this.close();
    return this.reads.splice(0);
  }

  private close(): void {
    const { tracer, failure } = this;
    const { name, definedAt } = tracer.settings.sync.rule;
    if (!failure) this.buffers.endRound();
    tracer.isOver = true;
    if (failure)
      throw asMistake(failure.problem, `The ${tracer.purpose === 'start' ? 'start' : 'round'} of ${name}`);
    for (const line of tracer.unusedComparisons.values())
      throw mistake(
        'Nothing uses this comparison. It is a handle, which an if or a ? always takes as true. Choose with its select(yes, no), or await read(it).',
        line,
      );
    if (this.reads.length > 0)
      throw mistake(
        `${name} reads a scalar without waiting for it. Make its round async, and await the read.`,
        definedAt,
      );
  }

  private read(call: string, given: unknown, isOfNodes: boolean): Promise<number | Map<number, number>> {
    const { tracer } = this;
    tracer.note(call);
    const scalar = Handle.read(tracer, given, call, 'scalar');
    const { roster, known } = scalar;
    if (roster && !isOfNodes)
      throw mistake('read needs one scalar, and this is one for each node. Use readEach.');
    if (!roster && isOfNodes)
      throw mistake('readEach needs a scalar on each node, and this is a single one. Use read.');
    if (roster && !scalar.isSent && tracer.settings.sync.protocol === 'server')
      throw mistake(
        'The server can read only what has been sent, and this scalar is still on its node. Pass it through send.',
      );
    const round = tracer.takeNumber();
    tracer.requireAll();
    const members = roster ? tracer.membersOf(roster) : [0];
    const resultOf = (values: number[]): number | Map<number, number> =>
      roster ? new Map(members.map((node, at) => [node, values[at]])) : values[0];
    if (known) return Promise.resolve(resultOf(members.map((node) => known.at(round, node))));
    const value = storedValue(tracer, scalar);
    const window = { roster, nodes: members, offset: 0 } as Window;
    return new Promise((resolve) => {
      this.reads.push({
        count: members.length,
        places: () => members.map((_, position) => value.current.location.at(window, position)),
        answer: (values) => resolve(resultOf(values)),
      });
      this.wake?.();
    });
  }

  private publicRound(): object {
    const { tracer, buffers } = this;
    const { seed, shardSizes, shape, local, sync, network } = tracer.settings;
    const { rule } = sync;
    const rosters = new Rosters(tracer);
    const cohort = (call: string, make: () => Roster, ...numbers: unknown[]): object => {
      tracer.note(call, ...numbers);
      return cohortOf(tracer, make(), buffers);
    };
    const ofBoth = {
      options: strict(
        sync.options,
        (key) => `${rule.name} declares no option ${show(key)}.${didYouMean(key, Object.keys(sync.options))}`,
      ),
      settings: strict(Object.fromEntries(rule.uses.map((key) => [key, sync.settings[key]])), (key) =>
        SETTING_KEYS.some((known) => known === key)
          ? `To read ${show(key)} from settings, list it in the algorithm's uses.`
          : `settings has no ${show(key)}. It can have ${listed(SETTING_KEYS, 'and', Infinity)}, as in settings['local.steps'].`,
      ),
      server: serverOf(tracer, buffers),
      nodes: shardSizes.length,
      parameters: shape.parameters.weightCount,
      scalar: (value: unknown) => new Handle(tracer, Handle.read(tracer, value, 'scalar', 'scalar')),
      vector: (value: unknown) =>
        new Handle(tracer, apply(tracer, 'copy', [Handle.read(tracer, value, 'vector', 'scalar')], 'vector')),
      noise: exact('noise', (kind?: unknown) => noiseOn(tracer, undefined, kind)),
      refuse(key: string, problem: string): never {
        const line = callersLine();
        const option = sync.placeOf(key in sync.options ? `${rule.name}.${key}` : key);
        throw new LocalSgdError(
          'INVALID_OPTION',
          `${line && !sync.isBuiltIn ? `${line}: ` : ''}${option} ${problem}`,
        );
      },
    };
    const lacks = (what: string, known: object) => (key: string) =>
      `${what} has no ${show(key)}.${didYouMean(key, Object.keys(known))}`;
    if (tracer.purpose === 'start') {
      const start = { ...ofBoth, all: cohort('all', () => rosters.all()) };
      return strict(start, lacks('What start is given', start));
    }
    let draws: Draws | undefined;
    const memoryOf = (): unknown => {
      tracer.takeNumber();
      this.ownMemory ??= JSON.parse(this.memoryBefore ?? JSON.stringify(rule.memory, requireStorable));
      return this.ownMemory;
    };
    const round = {
      number: new Lazy(() => tracer.takeNumber()),
      shareOf(node: unknown): number {
        tracer.honour('sync.weighting');
        return sync.shares[nodeOf(tracer, node)];
      },
      rowsOf: (node: unknown) => shardSizes[nodeOf(tracer, node)],
      sample: exact('sample', (count?: unknown) => cohort('sample', () => rosters.sample(count), count)),
      everyone: exact('everyone', () => cohort('everyone', () => rosters.everyone())),
      pick: exact('pick', (nodes: unknown) => cohort('pick', () => pickedRoster(tracer, nodes))),
      groups: exact('groups', (members?: unknown) => cohort('groups', () => rosters.groups(members))),
      useGraph: exact('useGraph', (neighbours: unknown) => rosters.useGraph(neighbours)),
      random(): number {
        tracer.note();
        draws ??= new Draws(keyFor(seed, Purpose.choice), tracer.takeNumber());
        return draws.uniform();
      },
      read: (scalar: unknown) => this.read('read', scalar, false),
      readEach: (scalars: unknown) => this.read('readEach', scalars, true),
      secondsOf(given: unknown): number {
        const [number, node] = [tracer.takeNumber(), nodeOf(tracer, given)];
        const { rowSeconds, bandwidth } = network ?? { rowSeconds: 1e-6, bandwidth: Infinity };
        const rows = rowsIn(local, shardSizes[node], number) * tracer.ledger.straggle(number, node);
        return rows * rowSeconds + sync.encoding.bytes / bandwidth;
      },
      takes(seconds: unknown): void {
        tracer.note('takes', seconds);
        tracer.ledger.seconds = finiteOf("A round's seconds", seconds, 0);
      },
    };
    Object.assign(round, ofBoth, rule.memory && { memory: new Lazy(memoryOf) });
    return strict(guarded(tracer, 'round', round), (key) =>
      key === 'memory'
        ? `${rule.name} declares no memory. Give it a first value, as in memory: { count: 0 }.`
        : lacks('A round', round)(key),
    );
  }
}
