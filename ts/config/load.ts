// Gathers the layers of a config from defaults, files, a variable, flags and code.
import { delimiter } from 'node:path';
import { LocalSgdError } from '../support/errors.js';
import { absolutePath, errnoOf, readText } from '../support/files.js';
import { type Warn, type Warning, warnThrough } from '../support/warnings.js';
import { Config } from './config.js';
import { type ConfigFile, entriesOfFile } from './files/file.js';
import type { Environment } from './files/ini-references.js';
import type { Flags } from './flags.js';
import { type Layer, Priority, type Setting } from './layer.js';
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

interface FileLayer extends ConfigFile {
  readonly priority: Priority;
}

/** Reads each file once, since it may be a pipe. */
async function readFiles<Table>(sources: Sources<Table>, env: Environment, warn: Warn): Promise<FileLayer[]> {
  const { file, flags } = sources;
  const listing = sources.rcVariable ? env[sources.rcVariable] : undefined;
  const files: FileLayer[] = [];
  for (const written of listing?.split(delimiter).filter(Boolean) ?? sources.rcFiles ?? []) {
    const path = absolutePath(written);
    const text = await readText(path).catch((problem: Error) => {
      if (errnoOf(problem.cause) !== 'ENOENT' && errnoOf(problem.cause) !== 'ENOTDIR') throw problem;
      if (listing) warn('OPTION', `${sources.rcVariable} lists ${path}, which does not exist.`);
      return '';
    });
    files.push({ priority: Priority.rcFile, path, text, format: 'ini' });
  }
  for (const path of [...(file ? [absolutePath(file)] : []), ...(flags?.configFiles ?? [])])
    files.push({ priority: Priority.configFile, path, text: await readText(path) });
  return files;
}

/** The values that the layers give one option, from the lowest to the one that wins. */
function settingsOf(key: string, schema: Schema, layers: readonly Layer[]): Setting[] {
  return layers
    .toSorted((a, b) => a.priority - b.priority)
    .flatMap(({ priority, entries }) =>
      entries.filter((entry) => entry.key === key).map((entry) => schema.settingFor(entry, priority)),
    );
}

export async function loadLayers<Table extends Options>(
  declared: Schema<Table>,
  sources: Sources<Table>,
): Promise<Config<Table>> {
  const { env = process.env, variable, flags } = sources;
  const tell = warnThrough(sources.onWarning);
  // The sources are parsed more than once.
  const told = new Set<string>();
  const warn: Warn = (code, message) => {
    if (!told.has(message)) tell(code, message);
    told.add(message);
  };
  const files = await readFiles(sources, env, warn);
  const layersUnder = async (schema: Schema, wanted?: readonly string[]): Promise<Layer[]> => {
    const layers: Layer[] = [
      {
        priority: Priority.default,
        entries: schema.entriesOf(sources.defaults ?? {}, { source: 'default' }),
      },
      {
        priority: Priority.variable,
        entries: variable ? entriesOfVariable(variable, env[variable] ?? '', warn) : [],
      },
      { priority: Priority.flag, entries: flags?.entries ?? [], files: flags?.flagFiles },
      { priority: Priority.opts, entries: flags?.opts ?? [] },
      { priority: Priority.program, entries: schema.entriesOf(sources.values ?? {}, { source: 'code' }) },
    ];
    for (const { priority, ...file } of files) {
      const isAbsent = priority === Priority.rcFile && file.text === '';
      const entries = isAbsent ? [] : await entriesOfFile(schema, file, env, warn, wanted);
      layers.push({ priority, entries, files: [file.path] });
    }
    return layers;
  };

  // A value that brings options of its own must be loaded before those can be read.
  let schema = declared as Schema;
  const keys = [...schema.options].filter(([, option]) => option.load).map(([key]) => key);
  const early = keys.length > 0 ? await layersUnder(schema, keys) : [];
  const loadable = keys.map((key) => ({ key, settings: settingsOf(key, schema, early) }));
  const configOfWinners = async (): Promise<Config<Table>> => {
    for (const { key, settings } of loadable)
      for (const winner of settings.slice(-1)) schema = await schema.loading(key, winner);
    return new Config(schema, await layersUnder(schema));
  };
  try {
    return await configOfWinners();
  } catch (problem) {
    if (!(problem instanceof LocalSgdError && problem.code === 'UNKNOWN_OPTION')) throw problem;
    // The key may belong to a value that a higher layer hides. Such code is loaded only now, and need not exist.
    const before = schema;
    for (const { key, settings } of loadable)
      for (const hidden of settings.slice(0, -1))
        schema = await schema.loading(key, hidden).catch(() => schema);
    if (schema === before) throw problem;
    return configOfWinners();
  }
}
