// Tries an algorithm's first rounds before any row is loaded. That shows how it must be planned, and finds the mistakes
// that no single call shows: a round that is not pure, and an option that it would ignore.
import { createHash } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Draws, keyFor, Purpose } from '../random/generator.js';
import { HONOURED_BY } from './ignored.js';
import { mistake } from './interface/mistakes.js';
import { States } from './program/states.js';
import type { ProtocolSettings } from './round/protocol.js';
import type { Habits } from './round/settings.js';
import { SlotTable } from './round/slots.js';
import type { AlgorithmSpec } from './spec.js';
import { TracedRound } from './trace/round.js';
import { Tracer } from './trace/tracer.js';

/** These rounds are traced twice, and make the fingerprint. Checkpoints depend on their count. */
const CHECKED_ROUNDS = 3;
/** A round may honour an option only now and then. */
const MOST_ROUNDS = 128;
/** So many rounds at most are hashed for a checkpoint, which depends on this count. */
const HASHED_ROUNDS = 10_000;
const ROUNDS_PER_TURN = 64;
/** A loop that waits for a real value may never end on made-up ones. */
const MOST_PAUSES = 100;

/** Traces a round up to its first pause. A draw of JavaScript's own would differ only now and then between two traces. */
function withoutRandom(trace: () => TracedRound): TracedRound {
  const { random } = Math;
  Reflect.set(Math, 'random', () => {
    throw mistake(
      "Math.random would make the run unrepeatable. Use the round's random, which follows the seed.",
    );
  });
  try {
    return trace();
  } finally {
    Reflect.set(Math, 'random', random);
  }
}

/** Reads are answered with made-up values from 0 to 1. */
async function tryRound(tracer: Tracer, round: number, memory: string | undefined): Promise<TracedRound> {
  tracer.calls = [];
  const traced = withoutRandom(() => new TracedRound(tracer, memory));
  const draws = new Draws(keyFor(0, Purpose.choice), round);
  for (let pauses = 0; pauses < MOST_PAUSES; pauses++) {
    const reads = await traced.nextPause();
    if (reads.length === 0) break;
    for (const read of reads) read.answer(Array.from({ length: read.count }, () => draws.uniform()));
  }
  return traced;
}

/**
 * Hashes what a run's rounds compute, as they are done. A period or a milestone from outside the algorithm's source
 * may act only in a late round. The calls must not overlap.
 */
function roundHasher(settings: ProtocolSettings, states: States): (rounds: number) => Promise<string> {
  let hash = createHash('sha256');
  let [done, hasFailed] = [0, false];
  let memory: string | undefined;
  return async (rounds) => {
    if (rounds < done) [hash, done, hasFailed, memory] = [createHash('sha256'), 0, false, undefined];
    for (; done < Math.min(rounds, HASHED_ROUNDS) && !hasFailed; done++) {
      try {
        const traced = await tryRound(new Tracer(settings, states, done, 'trial'), done + 1, memory);
        ({ memory } = traced);
        hash.update(JSON.stringify([traced.tracer.calls, memory]));
      } catch {
        // Made-up answers can lead a round where real ones do not.
        hasFailed = true;
      }
      if (done % ROUNDS_PER_TURN === ROUNDS_PER_TURN - 1) await nextTurn();
    }
    return hash.copy().digest('hex');
  };
}

export async function tryAlgorithm(spec: AlgorithmSpec, settings: ProtocolSettings): Promise<Habits> {
  const { rule, protocol, buffers, localTensors } = settings.sync;
  const states = new States(settings, { vector: new SlotTable(), scalar: new SlotTable() });
  const honoured = new Set<string>([...rule.uses, ...(protocol === 'server' ? [] : ['sync.weighting'])]);
  if (!settings.sync.forgery) honoured.add('attack.kind');
  const wanted = Object.keys(HONOURED_BY).filter(
    (key) => spec.origins.isGiven(key as never) || key in rule.defaults,
  );
  const needsTraining = buffers > 0 || localTensors.length > 0;
  const isSettled = (): boolean =>
    [...wanted, ...(needsTraining ? ['training'] : [])].every((key) => honoured.has(key));
  const hash = createHash('sha256');
  let traced: Habits['traced'] = 'once';
  let memory: string | undefined;

  for (
    let round = rule.start ? -1 : 0;
    round < CHECKED_ROUNDS || (round < MOST_ROUNDS && traced !== 'once' && !isSettled());
    round++
  ) {
    const attempt = (): Promise<TracedRound> =>
      tryRound(
        new Tracer(settings, states, Math.max(round, 0), round < 0 ? 'start' : 'trial'),
        round + 1,
        memory,
      );
    const first = await attempt();
    if (round < CHECKED_ROUNDS) {
      const [calls, again] = [first, await attempt()].map((each) =>
        JSON.stringify([each.tracer.calls, each.memory]),
      );
      if (calls !== again)
        throw mistake(
          `${rule.name} is not pure: two calls of the same round did different things. A round may go only by what it is given, so keep counts in memory.`,
          rule.definedAt,
        );
      hash.update(calls);
    }
    if (round < 0) continue;
    memory = first.memory;
    for (const key of first.tracer.honoured) honoured.add(key);
    if (first.pauses) traced = 'with pauses';
    else if (first.tracer.isDynamic && traced === 'once') traced = 'each round';
  }

  if (traced === 'once' && !honoured.has('a model') && localTensors.length === 0)
    throw mistake(
      `${rule.name} never changes the model. A handle's methods give a new value, so assign that, as in ${protocol === 'server' ? 'server' : 'cohort'}.weights = ….`,
      rule.definedAt,
    );
  if (needsTraining && !honoured.has('training'))
    throw mistake(
      `${rule.name} never calls train, which alone moves ${buffers > 0 ? "a batch norm's running statistics. Use group norm" : 'local layers. Leave model.localLayers out'}.`,
      rule.definedAt,
    );
  return {
    traced,
    ignored: Object.keys(HONOURED_BY).filter((key) => !honoured.has(key)),
    samples: protocol === 'server' && honoured.has('sync.participants'),
    hasOwnGraph: honoured.has('a graph of its own') && !honoured.has('sync.topology'),
    hashRounds: spec.chosen.isBuiltIn || traced === 'once' ? undefined : roundHasher(settings, states),
    traceFingerprint: spec.chosen.isBuiltIn ? undefined : hash.digest('hex'),
  };
}
