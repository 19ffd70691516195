// What a report shows: all that passes from Node to the page, as JSON.
import type { Arc, NodesFile } from '../run/persistence/nodes-format.js';
import type { CsvValue } from '../support/csv.js';
import { shortened } from '../support/wording.js';

export const SCORES = ['testAccuracy', 'testLoss', 'trainAccuracy', 'trainLoss'] as const;
export type Score = (typeof SCORES)[number];

export const X_FIELDS = ['round', 'samples', 'bytesSent', 'bytesTotal', 'simulatedSeconds'] as const;
export type XField = (typeof X_FIELDS)[number];

export function isXField(name: string): boolean {
  return X_FIELDS.some((field) => field === name);
}

/** A number for each evaluation, or null where it has none. */
export type Values = (number | null)[];

export interface Column {
  readonly values: Values;
  /** The extremes of all that each value stands for: nodes, seeds, or evaluations that were left out. */
  readonly low?: Values;
  readonly high?: Values;
}

/** By a field of metrics.jsonl; the scores also under `mean.`, `baseline.` and `node 3.` and the like. */
export type Curves = Record<string, Column>;

/** One run, or the seeds of one combination. */
export interface Trace {
  readonly label: string;
  readonly curves: Curves;
  readonly hasDiverged?: boolean;
  /** Such as "8 of 100", where the nodes' mean is over only some. */
  readonly sample?: string;
}

export interface Network {
  readonly protocol: string;
  readonly nodes: number;
  readonly blocks: number;
  /** Probabilities, or a mesh's weights. */
  readonly arcs?: readonly Arc[];
  readonly contacts?: readonly Arc[];
  readonly note?: string;
}

export interface Figure {
  readonly name: string;
  readonly value: string;
  readonly detail?: string;
}

export interface Table {
  readonly head: readonly string[];
  readonly rows: readonly (readonly string[])[];
  /** The columns from here on hold numbers. */
  readonly firstNumeric: number;
}

export interface ResultsTable extends Table {
  /** The same unrounded, for CSV. */
  readonly data: readonly (readonly CsvValue[])[];
  /** What sets the rows apart, and has no column. */
  readonly notes: readonly string[];
}

export interface Content {
  readonly title: string;
  readonly outcome: string;
  readonly advice?: string;
  readonly warnings: readonly string[];
  readonly figures: readonly Figure[];
  /** Its first rows are those of `traces`. */
  readonly ranking?: ResultsTable;
  readonly traces: readonly Trace[];
  /** Where the curves are too long to be text: their numbers, deflated, in base64. The traces' lists are then empty. */
  readonly packed?: string;
  /** Even that was too long, so the traces hold only the points that are drawn. */
  readonly isThinned?: boolean;
  /** How the curves are to be read, and what was left out of them. */
  readonly notes: readonly string[];
  readonly network?: Network;
  readonly holdings?: Pick<NodesFile, 'nodes' | 'labels' | 'shards'>;
  readonly options: Table;
  readonly commands: readonly string[];
}

const MOST_TEXTS = 30;

export function cappedTexts(texts: readonly string[]): string[] {
  const shown = texts.slice(0, MOST_TEXTS).map((text) => shortened(text, 1000));
  return texts.length > MOST_TEXTS ? [...shown, `And ${texts.length - MOST_TEXTS} more.`] : shown;
}

export function meanName(sample: string | undefined): string {
  return sample === undefined ? "nodes' mean" : `nodes' mean (${sample})`;
}
