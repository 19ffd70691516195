// Reads a run's config.json back, and holds it against the checkpoint, which is the truth.
import { RESOLVED_KEY } from '../../config/files/file.js';
import { formerEntries } from '../../config/former.js';
import type { Schema } from '../../config/schema.js';
import type { FlatOptions, SavedOptions } from '../../options/stored.js';
import { withFormerValues } from '../../options/stored.js';
import { commandOptions } from '../../options/train-options.js';
import { isRecord } from '../../support/numbers.js';
import { isInputKey, written } from './identity.js';
import { isIndex, readObject, refuseDamaged } from './saved-json.js';

/** Keys that this version does not know stay, since they may be all that tells two runs apart. */
function flattened(tree: unknown, prefix: string = ''): FlatOptions {
  const entries = Object.entries(isRecord(tree) ? tree : {}).flatMap(([name, value]): [string, unknown][] =>
    isRecord(value) && !commandOptions.options.has(prefix + name)
      ? Object.entries(flattened(value, `${prefix}${name}.`))
      : [[prefix + name, value]],
  );
  return Object.fromEntries(entries);
}

export function optionsIn({ [RESOLVED_KEY]: resolved, ...given }: Record<string, unknown>): SavedOptions {
  const former = formerEntries(commandOptions as Schema, resolved, { source: 'default' });
  return {
    given: { ...Object.fromEntries(former.map(({ key, raw }) => [key, raw])), ...flattened(given) },
    resolved: withFormerValues(flattened(resolved)),
  };
}

export async function readConfigFile(path: string): Promise<SavedOptions> {
  const options = optionsIn(await readObject(path));
  const { nodes, rounds, 'sync.protocol': protocol } = options.resolved;
  if (!isIndex(nodes, Infinity) || !isIndex(rounds, Infinity) || !protocol)
    refuseDamaged(path, `its ${RESOLVED_KEY} section lacks nodes, rounds or sync.protocol`);
  return options;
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
    const allowed = [truth, ...(current ? [current.resolved[key]] : [])].map(written);
    const isGivenAsResolved = current && key in given && given[key] !== 'auto' && !isInputKey(key);
    const claims = [
      resolved[key],
      ...(isGivenAsResolved && written(given[key]) !== written(current.given[key]) ? [given[key]] : []),
    ];
    const wrong = claims.map(written).find((claim) => !allowed.includes(claim));
    if (wrong) return `${key} is ${wrong} there, and ${written(truth)} in the checkpoint`;
  }
  return undefined;
}
