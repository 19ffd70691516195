// An algorithm's own options, which go under its name, and the checks of what it declares about a run's options.
import { BUILT_IN } from '../algorithms/built-in/index.js';
import { builtInNamed } from '../algorithms/choice.js';
import type { Algorithm } from '../algorithms/interface/definition.js';
import { mistake } from '../algorithms/interface/mistakes.js';
import { RESOLVED_KEY } from '../config/files/file.js';
import { Priority } from '../config/layer.js';
import type { Option, Options } from '../config/option.js';
import { defineOptions } from '../config/schema.js';
import { messageOf } from '../support/errors.js';
import { show } from '../support/wording.js';
import { isForProtocol } from './protocols.js';

/** Where config.json describes a user's algorithm, within its `resolved` section. */
export const DEFINITION_KEY = 'definition';

/** These choose the algorithm, or say where and how often a run is made. */
const NEVER_IMPLIED = [
  'algorithm',
  'sync.protocol',
  'seed',
  'output',
  'overwrite',
  'checkpoint.path',
  'nprocs',
];

/** An algorithm's options by dotted key. One whose name is not known to the compiler has none. */
export type OwnTable<Of> =
  Of extends Algorithm<infer Name, infer Own>
    ? { [Key in keyof Own & string as string extends Name ? never : `${Name}.${Key}`]: Own[Key] }
    : never;

type Intersection<Union> = (Union extends unknown ? (each: Union) => void : never) extends (
  all: infer All,
) => void
  ? All
  : never;
type AllBuiltIn = Intersection<OwnTable<(typeof BUILT_IN)[keyof typeof BUILT_IN]>>;
export type BuiltInTable = { [Key in keyof AllBuiltIn]: AllBuiltIn[Key] };

interface OwnOption extends Option {
  readonly algorithm?: string;
}

/** The name of the algorithm whose own option this is. Undefined for an option of every run. */
export function ownerOf(option: Option | undefined): string | undefined {
  return (option as OwnOption | undefined)?.algorithm;
}

export function ownKeysOf({ name, options }: Algorithm): string[] {
  return Object.keys(options).map((key) => `${name}.${key}`);
}

/** @param definitionOf Gives the definition that a value of the option `algorithm` stands for. */
export function ownOptionsOf(
  { name, options }: Algorithm,
  definitionOf: (value: unknown) => Algorithm | undefined,
): Options {
  const entries = Object.entries(options).map(([word, option]): [string, OwnOption] => {
    const key = `${name}.${word}`;
    const { affectsResults = true } = option;
    const whileRunning: Option['affectsResults'] = (get) => {
      const running = definitionOf(get('algorithm'));
      if (!running || !ownKeysOf(running).includes(key)) return false;
      return typeof affectsResults === 'function' ? affectsResults(get) : affectsResults;
    };
    return [key, { ...option, algorithm: name, affectsResults: affectsResults && whileRunning }];
  });
  return Object.fromEntries(entries);
}

export const builtInOptions: BuiltInTable = Object.assign(
  {},
  ...Object.values(BUILT_IN).map((definition) => ownOptionsOf(definition, builtInNamed)),
);

/** Checks a user's definition against the options of every run. */
export function checkDeclarations(definition: Algorithm, common: Options): void {
  const { name, options, defaults, protocol, uses, definedAt } = definition;
  const refuse = (problem: string): never => {
    throw mistake(problem, definedAt);
  };
  if (builtInNamed(name.toLowerCase()))
    refuse(`The name ${show(name)} is that of a built-in algorithm. Give yours another.`);
  const sections = ['algorithm', RESOLVED_KEY, DEFINITION_KEY, ...Object.keys(common)].map(
    (key) => key.split('.')[0],
  );
  if (Object.keys(options).length > 0 && (sections.includes(name) || name in Object.prototype))
    refuse(
      `The algorithm's options would go under ${show(name)}, which a run's options use. Give it another name.`,
    );
  for (const [key, option] of Object.entries(options)) {
    if (option.flags || option.switches)
      refuse(
        `The option ${key} cannot have flags, since the command line is read before the algorithm. It is set by --opts ${name}.${key} VALUE.`,
      );
    if (option.implies) refuse(`The option ${key} cannot imply others. Use the algorithm's defaults.`);
  }

  const schema = defineOptions({ ...common, ...ownOptionsOf(definition, () => definition) });
  const check = (key: string, raw: unknown, source: string): void => {
    try {
      schema.settingFor({ key, raw, source }, Priority.implied);
    } catch (problem) {
      refuse(messageOf(problem));
    }
  };
  for (const [key, { default: raw }] of Object.entries(options))
    if (raw !== undefined && typeof raw !== 'function') check(`${name}.${key}`, raw, 'its default');
  for (const [key, raw] of Object.entries(defaults)) {
    if (NEVER_IMPLIED.includes(key))
      refuse(
        `An algorithm's defaults cannot set ${key}.${key === 'sync.protocol' ? ' Use its field `protocol`.' : ''}`,
      );
    check(key, raw, `the defaults of ${name}`);
    if (!isForProtocol(key, protocol) && !uses.some((used) => used === key))
      refuse(`The default of ${key} would be ignored, since the algorithm's protocol is ${protocol}.`);
  }
}
