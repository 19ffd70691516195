// What the options, the reports and the sweeps need to know of algorithms, so that they never ask for one by name.
import { type AlgorithmName, BUILT_IN } from './built-in/index.js';
import type { Algorithm } from './interface/definition.js';

export const DEFAULT_ALGORITHM = 'distfedpaq' satisfies AlgorithmName;

/** The options alone decide what these compute, so each is only a name for its defaults. */
const PRESETS: readonly unknown[] = [
  'distfedpaq',
  'fedavg',
  'fedpaq',
  'fedprox',
  'scaffold',
  'fedadam',
  'diloco',
  'dpsgd',
  'choco',
] satisfies AlgorithmName[];

export function isPreset(name: unknown): boolean {
  return PRESETS.includes(name);
}

/** Equal for algorithms that compute alike whenever their options agree, as all presets do. */
export function ruleOf(name: unknown, fingerprint: string | undefined): unknown {
  return fingerprint ?? (isPreset(name) ? undefined : name);
}

export function builtInNamed(name: unknown): Algorithm | undefined {
  return typeof name === 'string' && Object.hasOwn(BUILT_IN, name)
    ? BUILT_IN[name as AlgorithmName]
    : undefined;
}

/** The simulator that the default algorithm follows always trains a baseline, so the command does too. */
export function comesWithBaseline(name: unknown): boolean {
  return name === DEFAULT_ALGORITHM;
}

/** The defaults that an algorithm gives the run's options, by dotted key. */
export function impliedBy({ protocol, defaults }: Algorithm): Readonly<Record<string, unknown>> {
  return { 'sync.protocol': protocol, ...defaults };
}
