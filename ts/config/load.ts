// Gathers the layers of a config from defaults, files, a variable, flags and code.
import { delimiter } from 'node:path';
import { absolutePath, errnoOf, readText } from '../support/files.js';
import { type Warn, type Warning, warnThrough } from '../support/warnings.js';
import { Config } from './config.js';
import { entriesOfFile } from './files/file.js';
import type { Environment } from './files/ini-references.js';
import type { Flags } from './flags.js';
import { type Layer, Priority } from './layer.js';
import type { Inputs, Options } from './option.js';
import type { Schema } from './schema.js';
import { entriesOfVariable } from './variable.js';

/** Where to look for values, from the lowest layer to the highest. */
export interface Sources<Table> {
  /** Defaults that replace the declared ones. Defaults implied by an option that the user sets still win over them. */
  readonly defaults?: Inputs<Table>;
  /** The environment variable that lists INI files, of which a later one wins; `false` for none. */
  readonly rcVariable?: string | false;
  /** The INI files to read when that variable is not set. They need not exist. */
  readonly rcFiles?: readonly string[];
  /** The path of a JSON, YAML, TOML or INI file. */
  readonly file?: string;
  /** The environment variable that holds `key=value,…`; `false` for none. */
  readonly variable?: string | false;
  /** What `addFlags` returned, once the command has parsed its arguments. */
  readonly flags?: Flags;
  /** Values that win over every other source. */
  readonly values?: Inputs<Table>;
  /** The environment to read in place of `process.env`. */
  readonly env?: Environment;
  /** Called for each problem that does not stop the loading, such as an entry with no value. */
  readonly onWarning?: (warning: Warning) => void;
}

async function rcLayers<Table>(
  schema: Schema,
  sources: Sources<Table>,
  env: Environment,
  warn: Warn,
): Promise<Layer[]> {
  const listing = sources.rcVariable ? env[sources.rcVariable] : undefined;
  const layers: Layer[] = [];
  for (const written of listing?.split(delimiter).filter(Boolean) ?? sources.rcFiles ?? []) {
    const path = absolutePath(written);
    const text = await readText(path).catch((problem: Error) => {
      if (errnoOf(problem.cause) !== 'ENOENT' && errnoOf(problem.cause) !== 'ENOTDIR') throw problem;
      if (listing) warn('OPTION', `${sources.rcVariable} lists ${path}, which does not exist.`);
      return '';
    });
    const entries = text ? await entriesOfFile(schema, path, text, env, warn, 'ini') : [];
    layers.push({ priority: Priority.rcFile, entries, files: [path] });
  }
  return layers;
}

export async function loadLayers<Table extends Options>(
  schema: Schema<Table>,
  sources: Sources<Table>,
): Promise<Config<Table>> {
  const { env = process.env, file, variable, flags } = sources;
  const warn = warnThrough(sources.onWarning);
  const untyped = schema as Schema;
  const layers: Layer[] = [
    { priority: Priority.default, entries: schema.entriesOf(sources.defaults ?? {}, { source: 'default' }) },
    ...(await rcLayers(untyped, sources, env, warn)),
    {
      priority: Priority.variable,
      entries: variable ? entriesOfVariable(variable, env[variable] ?? '', warn) : [],
    },
    { priority: Priority.flag, entries: flags?.entries ?? [], files: flags?.flagFiles },
    { priority: Priority.opts, entries: flags?.opts ?? [] },
    { priority: Priority.program, entries: schema.entriesOf(sources.values ?? {}, { source: 'code' }) },
  ];
  for (const path of [...(file ? [absolutePath(file)] : []), ...(flags?.configFiles ?? [])]) {
    layers.push({
      priority: Priority.configFile,
      entries: await entriesOfFile(untyped, path, await readText(path), env, warn),
      files: [path],
    });
  }
  return new Config(schema, layers);
}
