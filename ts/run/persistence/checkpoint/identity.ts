// What makes two attempts the same run, so that one may go on from the other's checkpoint.

import { createHash } from 'node:crypto';
import type { SavedOptions } from '../../../options/stored.js';
import { type FlatOptions, withFormerValues } from '../../../options/stored.js';
import type { TrainKey } from '../../../options/train-options.js';
import { LocalSgdError } from '../../../support/errors.js';
import { grouped, listed } from '../../../support/wording.js';
import type { Job } from '../../session/job.js';
import { resolvedOptions } from '../saved-config.js';

export interface Identity {
  readonly options: FlatOptions;
  /** Inputs count by their contents, not by their paths or the way that they were read. */
  readonly fingerprints: { readonly data: string; readonly matrix: string; readonly init: string };
}

type Input = keyof Identity['fingerprints'];

const INPUT_NAMES: Readonly<Record<Input, string>> = {
  data: 'the data (data.train) has changed',
  matrix: 'the contact matrix (sync.matrix) has changed',
  init: 'the starting weights (model.init) have changed',
};

function inputBehind(key: string): Input | undefined {
  if (key.startsWith('data.')) return 'data';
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
  // The cadence stays as it was given, since what `auto` comes to depends on `rounds`, which may grow.
  const resolved: FlatOptions = { ...resolvedOptions(job), 'eval.every': job.spec.eval.every };
  // Under that schedule, the rate of every round depends on how many there are.
  const isCosine = job.spec.local.schedule === 'cosine';
  const keys = job.spec.resultKeys.filter((key) => key in resolved && (key !== 'rounds' || isCosine));
  return {
    options: Object.fromEntries(keys.map((key) => [key, resolved[key] ?? null])),
    fingerprints: {
      data: dataFingerprint,
      matrix: fingerprint(job.sync.matrix?.rows ?? []),
      // A caller's model may draw its start afresh in each process; replay.ts sees to that.
      init: fingerprint([
        job.callbacks.model && !job.spec.model.init ? Float64Array.of(job.parameters) : job.startingWeights(),
      ]),
    },
  };
}

/** An option with two values, as a message writes them. */
export interface OptionChange {
  readonly key: string;
  readonly before: string;
  readonly now: string;
}

export function changedInputs(current: Identity, saved: Identity): Input[] {
  return (Object.keys(INPUT_NAMES) as Input[]).filter(
    (input) => current.fingerprints[input] !== saved.fingerprints[input],
  );
}

export function changedOptions(current: Identity, saved: Identity): OptionChange[] {
  const inputs = changedInputs(current, saved);
  return (Object.keys(current.options) as TrainKey[])
    .filter((key) => {
      const input = inputBehind(key);
      return input === undefined || inputs.includes(input);
    })
    .map((key) => ({ key, before: optionText(saved.options[key]), now: optionText(current.options[key]) }))
    .filter(({ before, now }) => before !== now);
}

function differences(job: Job, current: Identity, saved: Identity): string[] {
  const options = changedOptions(current, { ...saved, options: withFormerValues(saved.options) })
    // An option that came after the checkpoint's release defaults to what that release did.
    .filter(({ key }) => key in saved.options || job.spec.origins.isGiven(key as TrainKey))
    .map(({ key, before, now }) => `${key} was ${before} and is now ${now}`);
  if (options.length === 1 && options[0].startsWith('rounds '))
    return [`${options[0]}, which a cosine schedule cannot follow`];
  // A changed option explains a changed fingerprint.
  if (options.length > 0) return options;
  return changedInputs(current, saved)
    .slice(0, 1)
    .map((input) => INPUT_NAMES[input]);
}

export function requireSameRun(
  job: Job,
  current: Identity,
  saved: Identity & { round: number },
  lastRound: number,
  where: string,
  advice: string,
): void {
  const found = differences(job, current, saved);
  if (saved.round > lastRound)
    found.push(`rounds is ${grouped(job.rounds)}, but ${grouped(saved.round)} are already done`);
  if (found.length > 0)
    throw new LocalSgdError('RUN_MISMATCH', `${where} holds another run: ${listed(found)}. ${advice}`);
}

/**
 * The first way in which a config is not that of a checkpoint's run, as a message words it.
 *
 * @param current The run's options in this attempt. Without them, the options of inputs are passed over,
 * since files may move and be saved in other ways.
 */
export function contradictionIn(
  { given, resolved }: SavedOptions,
  checkpoint: FlatOptions,
  current?: SavedOptions,
): string | undefined {
  for (const [key, truth] of Object.entries(checkpoint)) {
    // A checkpoint has the cadence as it was given, and not what that came to.
    if (key === 'eval.every' || (isInputKey(key) && !current)) continue;
    const allowed = [truth, ...(current ? [current.resolved[key]] : [])].map(optionText);
    const isGivenAsResolved = current && key in given && given[key] !== 'auto' && !isInputKey(key);
    const stated = [
      resolved[key],
      ...(isGivenAsResolved && optionText(given[key]) !== optionText(current.given[key]) ? [given[key]] : []),
    ];
    const wrong = stated.map(optionText).find((value) => !allowed.includes(value));
    if (wrong) return `${key} is ${wrong} there, and ${optionText(truth)} in the checkpoint`;
  }
  return undefined;
}
