// Reads a run's config.json, which saved-config.ts composes.
import { RESOLVED_KEY } from '../../config/files/file.js';
import { formerEntries } from '../../config/former.js';
import type { Schema } from '../../config/schema.js';
import { DEFINITION_KEY } from '../../options/own-options.js';
import { type FlatOptions, type SavedOptions, withFormerValues } from '../../options/stored.js';
import { commandOptions } from '../../options/train-options.js';
import { isRecord } from '../../support/numbers.js';
import { isIndex, readObject, refuseDamaged } from './saved-json.js';

/** Keys that this version does not know are kept, since they may be all that tells two runs apart. */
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
  const { [DEFINITION_KEY]: definition, ...values } = isRecord(resolved) ? resolved : ({} as FlatOptions);
  const { fingerprint, defaults } = Object(definition);
  return {
    ...(typeof fingerprint === 'string' && isRecord(defaults) && { definition: { fingerprint, defaults } }),
    given: { ...Object.fromEntries(former.map(({ key, raw }) => [key, raw])), ...flattened(given) },
    resolved: withFormerValues(flattened(values)),
  };
}

export async function readConfigFile(path: string): Promise<SavedOptions> {
  const options = optionsIn(await readObject(path));
  const { nodes, rounds, 'sync.protocol': protocol } = options.resolved;
  if (!isIndex(nodes, Infinity) || !isIndex(rounds, Infinity) || !protocol)
    refuseDamaged(path, `its ${RESOLVED_KEY} section lacks nodes, rounds or sync.protocol`);
  return options;
}
