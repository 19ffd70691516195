// Tries an algorithm's first rounds before any row is loaded. That shows how it must be planned, and finds the mistakes
// that no single call shows: a round that is not pure, and an option that it would ignore.
import { createHash } from 'node:crypto';
import { Draws, keyFor, Purpose } from '../random/generator.js';
import { LocalSgdError } from '../support/errors.js';
import type { Warn } from '../support/warnings.js';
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
/** A loop that waits for a real value may never end on made-up ones. */
const MOST_PAUSES = 100;

const OPTIMIZER = [
  'optimizer',
  'learningRate',
  'momentum',
  'nesterov',
  'weightDecay',
  'beta1',
  'beta2',
  'epsilon',
];

/** The options that take effect only through a round, each with the call that honours it. */
const HONOURED_BY: Readonly<Record<string, string>> = {
  ...Object.fromEntries(
    [...OPTIMIZER, 'steps', 'epochs', 'batchSize', 'schedule', 'proximal', 'keepState'].map((key) => [
      `local.${key}`,
      'leaves that to train',
    ]),
  ),
  ...Object.fromEntries(OPTIMIZER.map((key) => [`server.${key}`, 'calls server.step'])),
  'sync.participants': 'calls sample() or groups() with no argument',
  'sync.groups': 'calls groups() with no argument',
  'sync.topology': "averages over the run's graph",
  'sync.matrix': "averages over the run's graph",
  'sync.compress': 'sends with { compress: true }',
  'sync.errorFeedback': 'sends with { compress: true }',
  'sync.weighting': 'uses a share or takes a mean',
  'sync.rate': "mixes at the run's rate",
  'sync.dropout': 'draws its nodes by sample, everyone or groups',
  'sync.aggregate': 'calls aggregate',
  'sync.onNonFinite': 'calls train',
  'sync.controlVariates': 'reads it',
};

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

function refuseIgnored(spec: AlgorithmSpec, key: string, warn: Warn): void {
  const { definition, isBuiltIn } = spec.chosen;
  const { name, definedAt } = definition;
  const place = spec.origins.place(key as never);
  const reason = isBuiltIn
    ? `${name} has no use for it`
    : `${name}${definedAt ? ` (${definedAt})` : ''} never ${HONOURED_BY[key]}`;
  if (spec.origins.isAmbient(key as never)) warn('OPTION', `${place} is ignored: ${reason}.`);
  else
    throw new LocalSgdError(
      'INVALID_OPTION',
      `${place} would be ignored: ${reason}. Leave it out, or choose another --algorithm.`,
    );
}

export async function tryAlgorithm(
  spec: AlgorithmSpec,
  settings: ProtocolSettings,
  warn: Warn,
): Promise<Habits> {
  const { rule, protocol, buffers, localTensors } = settings.sync;
  const states = new States(settings, { vector: new SlotTable(), scalar: new SlotTable() });
  const honoured = new Set<string>([...rule.uses, ...(protocol === 'server' ? [] : ['sync.weighting'])]);
  const wanted = Object.keys(HONOURED_BY).filter(
    (key) => spec.changed(key) || (key in rule.defaults && key.startsWith('sync.')),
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

  for (const key of wanted) if (!honoured.has(key)) refuseIgnored(spec, key, warn);
  if (needsTraining && !honoured.has('training'))
    throw mistake(
      `${rule.name} never calls train, which alone moves ${buffers > 0 ? "a batch norm's running statistics. Use group norm" : 'local layers. Leave model.localLayers out'}.`,
      rule.definedAt,
    );
  return {
    traced,
    samples: protocol === 'server' && honoured.has('sync.participants'),
    traceFingerprint: spec.chosen.isBuiltIn ? undefined : hash.digest('hex'),
  };
}
