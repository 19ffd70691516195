// `localsgd/config`: typed options in layers, for this package's options and for a caller's own.
import type { Command } from 'commander';
import type { Config } from '../config/config.js';
import { addSchemaFlags, type Flags } from '../config/flags.js';
import { loadLayers, type Sources } from '../config/load.js';
import type { Options } from '../config/option.js';
import type { Schema } from '../config/schema.js';
import { type TrainTable, trainOptions } from '../options/train-options.js';
import { requireKnownKeys } from '../support/arguments.js';

export type { Config } from '../config/config.js';
export type { Flags } from '../config/flags.js';
export type { Sources } from '../config/load.js';
export {
  type Inputs,
  type Lookup,
  type Option,
  type OptionDetails,
  option,
  type Values,
} from '../config/option.js';
export { defineOptions, type Schema } from '../config/schema.js';
export { type Bounds, type OptionType, types } from '../config/types.js';
export { type TrainConfig, type TrainOptions, trainOptions } from '../options/train-options.js';

const SOURCES = [
  'schema',
  'defaults',
  'rcVariable',
  'rcFiles',
  'file',
  'variable',
  'flags',
  'values',
  'env',
  'onWarning',
];

/**
 * Reads options from files, variables, flags and values. Without a schema it reads the training options, and
 * looks in LOCALSGDRC (or ~/.localsgdrc) and LOCALSGD_FLAGS as the command does. With a schema, it looks only
 * where it is told to.
 *
 * @example await train(await loadConfig({ file: 'experiment.yaml', values: { seed: 3 } }));
 */
export async function loadConfig<Table extends Options = TrainTable>(
  sources: Sources<NoInfer<Table>> & { readonly schema?: Schema<Table> } = {},
): Promise<Config<Table>> {
  requireKnownKeys('loadConfig', sources, SOURCES);
  if (sources.schema) return loadLayers(sources.schema, sources);
  return loadLayers(trainOptions as Schema as Schema<Table>, withOwnSources(sources));
}

/** @internal */
export function withOwnSources<Table>(sources: Sources<Table>): Sources<Table> {
  const { rcVariable = 'LOCALSGDRC', variable = 'LOCALSGD_FLAGS' } = sources;
  return {
    ...sources,
    rcVariable,
    variable,
    rcFiles: sources.rcFiles ?? (rcVariable ? ['~/.localsgdrc'] : []),
  };
}

/**
 * Adds a schema's flags (by default the training options') to a commander program or subcommand,
 * with `--config`, `--conf` and `--opts`. Flags listed in `omit` are left out.
 *
 * @example
 * const flags = addFlags(program);
 * program.parse();
 * const config = await loadConfig({ flags });
 */
export function addFlags<Table extends Options = TrainTable>(
  command: Command,
  settings: { readonly schema?: Schema<Table>; readonly omit?: readonly string[] } = {},
): Flags {
  requireKnownKeys('addFlags', settings, ['schema', 'omit']);
  return addSchemaFlags(command, (settings.schema ?? trainOptions) as Schema, settings.omit ?? []);
}
