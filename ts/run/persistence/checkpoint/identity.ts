// What makes two attempts the same run, so that one may go on from the other's checkpoint.

import { createHash } from 'node:crypto';
import { isOnnxPath } from '../../../model/architecture.js';
import { type FlatOptions, type SavedOptions, withFormerValues } from '../../../options/stored.js';
import type { TrainKey } from '../../../options/train-options.js';
import { LocalSgdError } from '../../../support/errors.js';
import { grouped, listed } from '../../../support/wording.js';
import type { Job } from '../../session/job.js';
import { resolvedOptions } from '../saved-config.js';
import { isOfMappedRows } from './data-fingerprint.js';

export interface Identity {
  readonly options: FlatOptions;
  /** Inputs are compared by their contents, not by their paths or the way that they were read. */
  readonly fingerprints: {
    readonly data: string;
    readonly matrix: string;
    readonly init: string;
    /** Only for a model that depends on the shape of its rows. */
    readonly shape?: string;
    /** Only for an imported model. */
    readonly architecture?: string;
    /** Only for a user's algorithm: its source. */
    readonly algorithm?: string;
    /** Likewise: what its first rounds compute. That follows the options and the data too, so it is compared last. */
    readonly trace?: string;
    /** Only for a private run: the key of its noise. */
    readonly key?: string;
  };
}

export type Input = keyof Identity['fingerprints'];

const INPUT_CHANGES: Readonly<Record<Input, string>> = {
  data: 'the data (data.train) has changed',
  matrix: 'the contact matrix (sync.matrix) has changed',
  architecture: 'the network in the ONNX file (model.type) has changed',
  init: 'the starting weights (model.init) have changed',
  shape: 'the shape of the rows (data.shape) has changed',
  algorithm: 'the algorithm has changed',
  trace: 'the algorithm has changed, in a value that it takes from outside its source',
  key: 'its noise comes from another key',
};

function inputBehind(key: string): Input | undefined {
  // These two change training, and leave the stored rows as they are.
  if (key === 'data.augment' || key === 'data.classWeights') return undefined;
  if (key.startsWith('data.') || key === 'privacy.publicData') return 'data';
  return key === 'sync.matrix' ? 'matrix' : key.startsWith('model.init') ? 'init' : undefined;
}

/** Whether the option only says where an input is or how it is read. */
function isInputKey(key: string): boolean {
  return inputBehind(key) !== undefined;
}

/** An option's value, as it is compared and as a message writes it. */
function optionText(value: unknown): string {
  return value === null || value === undefined ? 'unset' : JSON.stringify(value);
}

export function fingerprint(parts: readonly (Uint8Array | Float32Array | Float64Array)[]): string {
  const hash = createHash('sha256');
  for (const part of parts) hash.update(part);
  return hash.digest('hex');
}

export function identityOf(job: Job, dataFingerprint: string): Identity {
  const { spec } = job;
  // `eval.every` is stored as given, since what `auto` resolves to depends on `rounds`, which a resume may raise.
  const resolved: FlatOptions = { ...resolvedOptions(job), 'eval.every': spec.eval.every };
  // Under a cosine schedule the rate of every round depends on `rounds`, so only then must it stay the same.
  const isCosine = spec.local.schedule === 'cosine';
  const keys = spec.resultKeys.filter((key) => key in resolved && (key !== 'rounds' || isCosine));
  const isShaped = job.shape.input.length > 1 || job.data.augment !== undefined;
  return {
    options: Object.fromEntries(keys.map((key) => [key, resolved[key] ?? null])),
    fingerprints: {
      data: dataFingerprint,
      matrix: fingerprint(job.sync.matrix?.rows ?? []),
      // A custom model may draw new starting weights in each process, so only their count is hashed.
      // replay.ts checks their values.
      init: fingerprint([
        job.callbacks.model && !spec.model.init ? Float64Array.of(job.parameters) : job.startingWeights(),
      ]),
      ...(isShaped && { shape: JSON.stringify(job.data.image) }),
      ...(job.architecture.type === 'onnx' && {
        architecture: fingerprint([Buffer.from(JSON.stringify(job.architecture))]),
      }),
      ...(spec.chosen.fingerprint && { algorithm: spec.chosen.fingerprint }),
      ...(job.sync.traceFingerprint && { trace: job.sync.traceFingerprint }),
      ...(job.sync.privacy && { key: fingerprint([job.sync.privacy.key]) }),
    },
  };
}

/** An option that differs between two runs, with both values as a message writes them. */
interface OptionChange {
  readonly key: string;
  readonly before: string;
  readonly now: string;
}

export function changesAmong(keys: readonly string[], before: FlatOptions, now: FlatOptions): OptionChange[] {
  return keys
    .map((key) => ({ key, before: optionText(before[key]), now: optionText(now[key]) }))
    .filter((change) => change.before !== change.now);
}

/**
 * The options that differ between two runs, and the first input whose contents differ. An option that only
 * locates or reads an input is reported only if that input differs too.
 */
export function compareIdentities(
  before: Identity,
  now: Identity,
): { options: OptionChange[]; input?: Input } {
  // An edit explains any option whose default it changed.
  if (
    before.options.algorithm === now.options.algorithm &&
    before.fingerprints.algorithm !== now.fingerprints.algorithm
  )
    return { options: [], input: 'algorithm' };
  const inputs = (Object.keys(INPUT_CHANGES) as Input[]).filter(
    (input) => now.fingerprints[input] !== before.fingerprints[input],
  );
  const keys = Object.keys(now.options).filter((key) => {
    const input = inputBehind(key);
    return input === undefined || inputs.includes(input);
  });
  return { options: changesAmong(keys, before.options, now.options), input: inputs.at(0) };
}

function differences(job: Job, current: Identity, saved: Identity): string[] {
  if (isOfMappedRows(saved.fingerprints.data) && !isOfMappedRows(current.fingerprints.data))
    return ['it was trained on a store or a mapped file, and goes on only from that'];
  const { options, input } = compareIdentities(
    { ...saved, options: withFormerValues(saved.options) },
    current,
  );
  const found = options
    // An option that is newer than the checkpoint counts only if the user gave it.
    .filter(({ key }) => key in saved.options || job.spec.origins.isGiven(key as TrainKey))
    .map(({ key, before, now }) => `${key} was ${before} and is now ${now}`);
  if (found.length === 1 && found[0].startsWith('rounds '))
    return [`${found[0]}, which a cosine schedule cannot follow`];
  // A changed option explains a changed fingerprint, so the input is named only where no option is.
  if (found.length > 0 || !input) return found;
  const startsFromFile = isOnnxPath(job.spec.model.type) && !job.spec.model.init;
  return [INPUT_CHANGES[input === 'init' && startsFromFile ? 'architecture' : input]];
}

export function runMismatchError(where: string, problem: string, advice: string): LocalSgdError {
  return new LocalSgdError('RUN_MISMATCH', `${where} holds another run: ${problem}. ${advice}`);
}

export async function requireSameRun(
  job: Job,
  current: Identity,
  saved: Identity & { round: number; roundsHash?: string },
  lastRound: number,
  where: string,
  advice: string,
): Promise<void> {
  const found = differences(job, current, saved);
  if (found.length === 0 && saved.roundsHash !== (await job.sync.hashRounds?.(saved.round)))
    found.push(INPUT_CHANGES.trace);
  if (saved.round > lastRound)
    found.push(`rounds is ${grouped(job.rounds)}, but ${grouped(saved.round)} are already done`);
  if (found.length > 0) throw runMismatchError(where, listed(found), advice);
}

/**
 * Describes the first way in which a config.json contradicts the options in a checkpoint, if it does.
 *
 * @param current The run's options in this attempt. Without them, the options that locate or read inputs are
 * skipped, since files may move or change their format.
 */
export function contradictionIn(
  { given, resolved, definition }: SavedOptions,
  checkpoint: FlatOptions,
  current?: SavedOptions,
): string | undefined {
  for (const [key, truth] of Object.entries(checkpoint)) {
    // A checkpoint stores `eval.every` as it was given, so it cannot be compared with the resolved value.
    if (key === 'eval.every' || (isInputKey(key) && !current)) continue;
    const allowed = [truth, ...(current ? [current.resolved[key]] : [])].map(optionText);
    // A user's algorithm is given by its path, which may change, and resolved to its name.
    const isPath =
      isInputKey(key) || isOnnxPath(given[key]) || (key === 'algorithm' && definition !== undefined);
    const isGivenAsResolved = current && key in given && given[key] !== 'auto' && !isPath;
    const stated = [
      resolved[key],
      ...(isGivenAsResolved && optionText(given[key]) !== optionText(current.given[key]) ? [given[key]] : []),
    ];
    const wrong = stated.map(optionText).find((value) => !allowed.includes(value));
    if (wrong) return `${key} is ${wrong} there, and ${optionText(truth)} in the checkpoint`;
  }
  return undefined;
}
