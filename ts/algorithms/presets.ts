import { BUILT_IN } from './built-in/index.js';

export type Algorithm = keyof typeof BUILT_IN;

/** The defaults that each named algorithm gives other options. */
export const ALGORITHMS = Object.fromEntries(
  Object.entries(BUILT_IN).map(([name, { protocol, defaults }]) => [
    name,
    { 'sync.protocol': protocol, ...defaults },
  ]),
) as unknown as Record<Algorithm, Readonly<Record<string, unknown>>>;
