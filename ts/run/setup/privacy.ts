// Settles a private run: refuses what its bound would not cover, and finds its noise. It is loaded only for such a run.
import { Accountant, noiseFor } from '../../algorithms/privacy/accountant.js';
import { DEFAULT_DELTA } from '../../algorithms/privacy/limits.js';
import type { Privacy, SyncSettings } from '../../algorithms/round/settings.js';
import type { PreparedData } from '../../data/prepare.js';
import type { Lineage } from '../../model/files/model-file.js';
import { DEFAULT_CLIP, PRIVATE_KEYS } from '../../options/privacy-options.js';
import type { Spec } from '../../options/spec.js';
import type { TrainKey } from '../../options/train-options.js';
import { keyOfSeed } from '../../random/secret.js';
import { epsilonText } from '../../support/figures.js';
import type { Warn } from '../../support/warnings.js';
import { counted, grouped } from '../../support/wording.js';
import type { Continuation } from './continuation.js';

interface Facts {
  readonly seed: number;
  readonly rounds: number;
  readonly data: PreparedData;
  readonly sync: SyncSettings;
  /** That of the model in `model.init`, if it is one of ours. */
  readonly lineage: Pick<Lineage, 'splits' | 'privacy'> | undefined;
}

/** The first option under which ε would not hold, with the reason. */
function firstConflict(spec: Spec, { data, sync }: Facts): readonly [TrainKey, string] | undefined {
  const { aggregator, premix, onNonFinite } = spec.sync;
  const ownRule = 'the noise is sized for a plain sum';
  const scoresPrivateRows = data.validationRows > 0 || Boolean(data.resolved['data.testFraction']);
  const conflicts: readonly (readonly [TrainKey, unknown, string])[] = [
    ['sync.aggregator', aggregator !== 'mean', ownRule],
    ['sync.premix', premix !== 'none', ownRule],
    ['sync.aggregate', sync.hasOwnAggregate, ownRule],
    ['sync.controlVariates', sync.controlVariates, 'the server would sum those with no noise'],
    ['sync.errorFeedback', sync.errorFeedback, "a node's update would carry its earlier ones"],
    ['sync.onNonFinite', onNonFinite === 'stop', 'one node could stop the run'],
    ['model.localLayers', sync.localTensors.length > 0, 'the model would hold their mean with no noise'],
    [
      'attack.kind',
      sync.forgery && sync.forgery.kind !== 'signflip',
      "the attackers would repeat a node's update",
    ],
    [
      'eval.stopAt',
      spec.eval.stopAt !== undefined && scoresPrivateRows,
      'private rows would decide when to stop',
    ],
    [
      'benchmark.maxStep',
      spec.benchmark.maxStep && spec.local.epochs,
      'the largest shard would decide the rounds',
    ],
  ];
  const found = conflicts.find(([, holds]) => holds);
  return found && [found[0], found[2]];
}

function warnOfWeakBound(spec: Spec, { data, lineage }: Facts, delta: number, warn: Warn): void {
  const nodes = data.shardSizes.length;
  if (delta * nodes >= 1)
    warn(
      'OPTION',
      `δ is ${delta}, which among ${counted(nodes, 'node')} allows some to be given away whole. Lower --dp-delta.`,
    );
  const { checksum } = data.splits[data.splits.length - 1];
  if (lineage?.splits.some((split) => split.checksum === checksum))
    warn(
      'DATA',
      `The model of ${spec.origins.place('model.init')} was made from these very rows without privacy. It counts as public, so ε does not cover what it holds of them.`,
    );
}

export function resolvePrivacy(
  spec: Spec,
  facts: Facts,
  continuation: Continuation | undefined,
  warn: Warn,
): Privacy {
  const { origins } = spec;
  const { epsilon: budget, clip = DEFAULT_CLIP, delta = DEFAULT_DELTA } = spec.privacy;
  const { seed, rounds, data, sync, lineage } = facts;
  const refuse = (problem: string): never => {
    throw origins.error(
      PRIVATE_KEYS.find((key) => spec.byKey[key] !== undefined) as TrainKey,
      `cannot go with ${problem}`,
    );
  };
  const conflict = firstConflict(spec, facts);
  if (conflict) refuse(`${origins.place(conflict[0])}, since ${conflict[1]}. Leave one out.`);
  if (sync.buffers > 0 && spec.model.init === undefined)
    refuse(
      'batch norm, whose statistics would come from the private rows. Use group norm, as by --norm group, or take them from --init.',
    );
  if (budget === undefined && spec.privacy.noise === undefined)
    throw origins.error(
      'privacy.clip',
      'needs --dp-epsilon or --dp-noise. To clip with no privacy, add --dp-noise 0.',
    );

  const rate = sync.participants / data.shardSizes.length;
  const earlier = lineage?.privacy?.runs ?? [];
  const accountant = new Accountant(delta);
  const refuseBudget = (problem: string): never => {
    const before =
      earlier.length > 0
        ? ` The model of --init has spent ${epsilonText(accountant.epsilonOf(earlier))} already.`
        : '';
    throw origins.error('privacy.epsilon', `is ${budget}, ${problem}${before}`);
  };
  const noise =
    spec.privacy.noise ??
    continuation?.noise ??
    noiseFor(budget as number, delta, { rate, rounds: Math.max(rounds, 1) }, earlier) ??
    refuseBudget('which no noise is enough for.');
  const runsAfter = (done: number): typeof earlier => [...earlier, { rate, noise, rounds: done }];
  const spentAfter = (done: number): number =>
    noise === 0 ? Infinity : accountant.epsilonOf(runsAfter(done));
  let afforded = -1;
  const requireAffordable = (wanted: number): void => {
    if (budget === undefined || wanted <= afforded) return;
    const spent = spentAfter(wanted);
    if (spent > budget)
      refuseBudget(
        `but at noise ${noise}, ${grouped(wanted)} rounds would spend ${epsilonText(spent)}. Use fewer rounds, or start a run with more noise.`,
      );
    afforded = wanted;
  };
  requireAffordable(rounds);
  if (noise > 0) warnOfWeakBound(spec, facts, delta, warn);
  const hasPublicKey = !continuation?.key;
  return {
    ...{ clip, noise, rate, delta, hasPublicKey, runsAfter, requireAffordable, refuse },
    key: continuation?.key ?? keyOfSeed(seed),
    isSimulated: hasPublicKey || lineage?.privacy?.simulated === true,
    // Fewer rounds spend less, but their bound may be a hair looser than that of the last.
    epsilonAfter: (done) => (noise === 0 ? undefined : Math.min(spentAfter(done), budget ?? Infinity)),
  };
}
