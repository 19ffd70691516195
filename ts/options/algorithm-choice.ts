// The option `algorithm`. Its value is a built-in's name, the absolute path of a module, or a definition.
// Parsing a path runs nothing; only `load` imports the module, and gives an option that knows its definition.
import { fileURLToPath } from 'node:url';
import { type AlgorithmName, BUILT_IN } from '../algorithms/built-in/index.js';
import { builtInNamed, DEFAULT_ALGORITHM, impliedBy } from '../algorithms/choice.js';
import { type Algorithm, algorithmOf } from '../algorithms/interface/definition.js';
import { fingerprintOfDefinition } from '../algorithms/loading/in-code.js';
import type { AlgorithmModule } from '../algorithms/loading/module.js';
import type { Declarations } from '../config/config.js';
import { type Option, type Options, option } from '../config/option.js';
import { type OptionType, types } from '../config/types.js';
import { refuse } from '../support/errors.js';
import { isRecord } from '../support/numbers.js';
import { IN_CODE } from './code-options.js';
import { builtInOptions, checkDeclarations, DEFINITION_KEY, ownOptionsOf } from './own-options.js';

/** The types ask for an extension, so that a misspelt name is not taken for a path. */
type ModuleFile = `${string}.${'js' | 'mjs' | 'cjs' | 'ts' | 'mts' | 'cts'}`;
export type ModulePath = ModuleFile | URL;
type AlgorithmValue = AlgorithmName | ModuleFile | Algorithm;
type AlgorithmInput = AlgorithmValue | URL;

/** The modules that have been imported, by path. */
type Modules = ReadonlyMap<string, AlgorithmModule>;

interface AlgorithmOption extends Option<AlgorithmValue, AlgorithmInput> {
  readonly modules?: Modules;
}

const NAMES = Object.keys(BUILT_IN) as AlgorithmName[];
const MODULE_PATH = /[\\/]|\.[cm]?[jt]s$/;
const builtInName = types.choice(...NAMES);

function parseDefinition(raw: object): AlgorithmValue {
  const builtIn = NAMES.find((name) => BUILT_IN[name] === raw);
  if (builtIn) return builtIn;
  const definition = algorithmOf(raw);
  // Neither method is enumerable, so the value is still a valid definition.
  const hidden = { toJSON: { value: IN_CODE.toJSON }, toString: { value: () => definition.name } };
  return Object.freeze(Object.defineProperties({ ...definition }, hidden));
}

const algorithmType: OptionType<AlgorithmValue, AlgorithmInput> = {
  expects: `${NAMES.join(', ')}, or the path of a module, such as ./mine.js`,
  parse(raw: unknown, directory?: string): AlgorithmValue | undefined {
    if (raw instanceof URL) return raw.protocol === 'file:' ? (fileURLToPath(raw) as ModuleFile) : undefined;
    if (isRecord(raw)) return parseDefinition(raw);
    const isPath = typeof raw === 'string' && MODULE_PATH.test(raw);
    return isPath ? (types.path().parse(raw, directory) as ModuleFile | undefined) : builtInName.parse(raw);
  },
};

function definitionIn(modules: Modules | undefined, value: unknown): Algorithm | undefined {
  if (typeof value !== 'string') return value as Algorithm | undefined;
  return builtInNamed(value) ?? modules?.get(value)?.definition;
}

function fingerprintIn(modules: Modules | undefined, value: AlgorithmValue): string | undefined {
  return typeof value === 'string' ? modules?.get(value)?.fingerprint : fingerprintOfDefinition(value);
}

/** @param common The options of every run, against which a user's definition is checked. */
export function algorithmOption(
  common: Options,
  modules: Modules = new Map(),
): Option<AlgorithmValue, AlgorithmInput> {
  const declared: AlgorithmOption = {
    ...option(algorithmType, {
      help: `The algorithm: ${NAMES.join(', ')}; or a module of your own, such as ./mine.js. Its own options go under its name, as ${Object.keys(builtInOptions).join(', ')} do, and the command config lists them`,
      default: DEFAULT_ALGORITHM,
      flags: ['--algorithm'],
      valueName: 'name',
      implies(value) {
        const definition = definitionIn(modules, value);
        return definition ? impliedBy(definition) : {};
      },
    }),
    modules,
    hashed: (value) => fingerprintIn(modules, value) ?? value,
    changedSince(value, resolved) {
      const [then, now] = [
        Object(resolved)[DEFINITION_KEY]?.fingerprint,
        modules.get(value as string)?.fingerprint,
      ];
      return then && now && then !== now ? `the algorithm in ${value} has changed since` : undefined;
    },
    async load(value, source) {
      if (builtInNamed(value)) return undefined;
      const known = new Map(modules);
      if (typeof value === 'string') {
        const { loadAlgorithm } = await import('../algorithms/loading/module.js');
        const unreadable = (problem: string): never =>
          refuse('INVALID_OPTION', `algorithm (from ${source}) ${problem}`);
        known.set(value, await loadAlgorithm(value, unreadable));
      }
      const definition = definitionIn(known, value) as Algorithm;
      checkDeclarations(definition, common);
      return {
        algorithm: algorithmOption(common, known),
        ...ownOptionsOf(definition, (running) => definitionIn(known, running)),
      };
    },
  };
  return declared;
}

/** The modules that a schema has imported. */
export function modulesOf(schema: Declarations): Modules {
  return (schema.options.get('algorithm') as AlgorithmOption).modules ?? new Map();
}

/** The definition that a value of `algorithm` stands for. If it is a module, the schema must have loaded it. */
export function definitionOf(schema: Declarations, value: unknown): Algorithm {
  return (
    definitionIn(modulesOf(schema), value) ??
    refuse('INVALID_ALGORITHM', `The algorithm in ${value} has not been loaded.`)
  );
}

/** Undefined for a built-in algorithm. */
export function fingerprintOf(schema: Declarations, value: AlgorithmValue): string | undefined {
  return fingerprintIn(modulesOf(schema), value);
}

/** A loaded algorithm's own options. Two modules of one name may declare the same key differently. */
export function optionsOfAlgorithm(schema: Declarations, value: unknown): Options {
  return ownOptionsOf(definitionOf(schema, value), (running) => definitionIn(modulesOf(schema), running));
}
