// What a report shows: all that passes from Node to the page, as JSON.
import type { Arc, NodesFile } from '../run/persistence/nodes-format.js';
import type { CsvValue } from '../support/csv.js';
import { shortened } from '../support/wording.js';

export const SCORES = ['testAccuracy', 'testLoss', 'trainAccuracy', 'trainLoss'] as const;
export type Score = (typeof SCORES)[number];

/** The scores that a model has curves for, in the order of the page. */
export const CURVE_SCORES = [
  'testAccuracy',
  'testLoss',
  'validationAccuracy',
  'validationLoss',
  'trainAccuracy',
  'trainLoss',
] as const;

/** The parts of `heldOut` that have curves, as `heldOut.mean` and so on. */
export const HELD_OUT_PARTS = ['mean', 'worstTenth'] as const;

export const X_FIELDS = ['round', 'samples', 'bytesSent', 'bytesTotal', 'simulatedSeconds'] as const;
export type XField = (typeof X_FIELDS)[number];

export function isXField(name: string): boolean {
  return X_FIELDS.some((field) => field === name);
}

/** One number for each evaluation, or null where the evaluation lacks it. */
export type Values = (number | null)[];

export interface Column {
  readonly values: Values;
  /** The lowest and highest of the numbers that each value summarizes: over nodes, seeds, or skipped evaluations. */
  readonly low?: Values;
  readonly high?: Values;
}

/**
 * Columns by their field in metrics.jsonl. Scores also appear with a prefix: `mean.`, `baseline.`, `node 3.` and
 * so on.
 */
export type Curves = Record<string, Column>;

/** The curves of one run, or of one combination averaged over its seeds. */
export interface Trace {
  readonly label: string;
  readonly curves: Curves;
  readonly hasDiverged?: boolean;
  /** Its nodes and data, as `Content.setting` gives them. */
  readonly setting?: string;
  /** Set if its nodes keep models that are not meant to agree, so that nobody uses the run's model. */
  readonly isPersonalized?: boolean;
  /** Set if the nodes' mean is over only some of them, to a text such as "8 of 100". */
  readonly sample?: string;
  /** The names of nodes, by their curves' prefix without its dot. */
  readonly names?: Readonly<Record<string, string>>;
}

export interface Network {
  readonly protocol: string;
  readonly nodes: number;
  /** Set if the nodes have names, and each has a vertex. */
  readonly names?: readonly string[];
  /** The number of vertices for the nodes. In a large graph each stands for a block of consecutive nodes. */
  readonly blocks: number;
  /** The graph's directed edges, each with its probability, or its mixing weight on a mesh. */
  readonly arcs?: readonly Arc[];
  readonly pushes?: NodesFile['graph']['pushes'];
  readonly contacts?: readonly Arc[];
  readonly note?: string;
}

/** A headline number at the top of the page. */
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
  /** The table with its header and unrounded numbers, for CSV. */
  readonly data: readonly (readonly CsvValue[])[];
  /** Notes on differences between the rows that have no column. */
  readonly notes: readonly string[];
}

export interface TitledTable extends ResultsTable {
  readonly title: string;
}

/** Each node's score on its own held-out rows. */
export interface NodeScores {
  readonly measure: 'accuracy' | 'loss';
  /** Set if `nodes` is an evenly spaced sample: how many nodes there are. */
  readonly sampledFrom?: number;
  /** `rows` counts the node's held-out rows. */
  readonly nodes: readonly { readonly node: number; readonly name?: string; readonly rows: number }[];
  /** One for each row of the ranking, in order, or for each of a run's models. Values match `nodes`. */
  readonly series: readonly {
    readonly label: string;
    readonly values: Values;
    readonly deviations?: Values;
    /** The index of its colour and its marker, if that is not its own index. */
    readonly look?: number;
  }[];
}

export interface Confusion {
  readonly classes: readonly string[];
  /** The test rows, by their true class and then by the predicted one. */
  readonly counts: readonly (readonly number[])[];
  /** What the model that answered is called. */
  readonly model: string;
}

/** How often a Krum rule chose each node. */
export interface Chosen {
  readonly rule: string;
  readonly nodes: number;
  readonly firstAttacker: number;
  /** Each has the mean of `count` nodes from `first` on. */
  readonly bars: readonly { readonly first: number; readonly count: number; readonly times: number }[];
}

export interface Content {
  readonly title: string;
  /** The nodes and the data, as far as all runs share them: "4 nodes on heart". */
  readonly setting?: string;
  /** What a loss measures, if that is known and the same for all runs. */
  readonly lossName?: string;
  /** How many seeds a sweep's curves are means over. */
  readonly seeds?: number;
  readonly outcome: string;
  readonly advice?: string;
  readonly warnings: readonly string[];
  readonly figures: readonly Figure[];
  /** The results of a comparison or a sweep. Its first rows match `traces`, in order. */
  readonly ranking?: ResultsTable;
  /** All the scores of one run, or the test scores of several, beside those of a constant answer. */
  readonly scores?: ResultsTable;
  readonly confusion?: Confusion;
  readonly traces: readonly Trace[];
  /**
   * Set if the curves are too long for JSON: their numbers, deflated and in base64. The lists in `traces` are
   * then empty.
   */
  readonly packed?: string;
  /** Set if even the packed curves were too long, so that `traces` holds only the points that are drawn. */
  readonly isThinned?: boolean;
  /** How the curves are to be read, and what was left out of them. */
  readonly notes: readonly string[];
  readonly network?: Network;
  /** The partition: how many rows of each label each node holds. */
  readonly holdings?: Pick<NodesFile, 'nodes' | 'labels' | 'shards'> & { readonly firstAttacker: number };
  readonly chosen?: Chosen;
  readonly nodeScores?: NodeScores;
  readonly options: Table;
  readonly commands: readonly string[];
}

/** The index of the colour and the marker of each of a run's models, by the prefix of its curves. */
export const MODEL_LOOKS = { '': 0, 'mean.': 1, 'baseline.': 2, 'own.': 3 } as const;

export const OWN_MODELS = "nodes' own models";

export const BASELINE_NOTE =
  'The baseline is one node with all the rows. On every x axis, it is drawn where the run was in the same round.';

const MOST_TEXTS = 30;

/** Limits the number and the length of texts, so that they cannot bloat the page. */
export function cappedTexts(texts: readonly string[]): string[] {
  const shown = texts.slice(0, MOST_TEXTS).map((text) => shortened(text, 1000));
  return texts.length > MOST_TEXTS ? [...shown, `And ${texts.length - MOST_TEXTS} more.`] : shown;
}

export function meanName(sample: string | undefined): string {
  return sample === undefined ? "nodes' mean" : `nodes' mean (${sample})`;
}
