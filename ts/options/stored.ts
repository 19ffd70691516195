// Options as a run's files store them.
import { formerValues } from '../config/former.js';
import type { Schema } from '../config/schema.js';
import { trainOptions } from './train-options.js';

/** Options by dotted key. */
export type FlatOptions = Readonly<Record<string, unknown>>;

/** What a run records of a user's algorithm, so that no reader of the run has to import it. */
export interface SavedDefinition {
  readonly fingerprint: string;
  /** The defaults that it gave the run's options and its own. */
  readonly defaults: FlatOptions;
}

/** A run's config.json: the options that were given, and every value that was in force. */
export interface SavedOptions {
  readonly given: FlatOptions;
  readonly resolved: FlatOptions;
  readonly definition?: SavedDefinition;
}

/** Completes a stored run's values: each option that was added since gets the value that matches the old behaviour. */
export function withFormerValues(saved: FlatOptions): FlatOptions {
  return { ...saved, ...formerValues(trainOptions as Schema, (key) => saved[key]) };
}
