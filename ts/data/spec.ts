// All that ts/data knows of a run's options. ts/options/data-options.ts declares them, with their help.

import type { KeysOf, Origins } from '../support/origins.js';
import type { ReadingOptions } from './dataset/read-files.js';
import type { DataSource } from './dataset/sources.js';
import type { PartitionRule } from './partition/partition.js';
import type { LabelMap } from './rows/labels.js';
import type { MissingRule } from './rows/missing.js';

/** A rule, or else what says which node each row belongs to. */
export type PartitionChoice = PartitionRule | 'natural' | 'files' | `column:${string}` | `file:${string}`;

/** Weights by label. A class that is not named has the weight 1. */
export type ClassWeights = 'none' | 'balanced' | Readonly<Record<string, number>>;

/** The `data` section. */
interface DataOptions extends Omit<ReadingOptions, 'signal' | 'onDownload'> {
  readonly train?: DataSource;
  readonly test?: DataSource;
  readonly testFraction: number;
  readonly validationFraction?: number;
  readonly nodeTestFraction?: number;
  readonly classWeights?: ClassWeights;
  readonly target?: readonly string[];
  readonly features?: readonly string[];
  readonly ignore?: readonly string[];
  readonly categorical?: readonly string[];
  readonly task: 'auto' | 'regression' | 'classification';
  readonly standardize?: boolean;
  readonly shape?: readonly number[];
  /** As `augmentationText` spells it. */
  readonly augment?: string;
  readonly missing: MissingRule;
  readonly missingValues?: readonly string[];
  readonly labelMap?: LabelMap;
  readonly edition: number;
  readonly map?: boolean;
  readonly partition: PartitionChoice;
}

export type DataKey =
  KeysOf<'data', DataOptions> | 'nodes' | 'model.type' | 'model.init' | 'privacy.publicData';

export interface DataSpec extends DataOptions {
  /** Absent if the data decides how many nodes there are. */
  readonly nodes?: number;
  /** The option `model.type`, which may decide the task. */
  readonly modelType: string;
  /** Whether the backend can train on sparse rows. */
  readonly allowsSparse: boolean;
  /** Whether it can encode rows as it needs them. */
  readonly takesLists: boolean;
  /** Whether the model is a convolutional network, and so needs its rows' shape. */
  readonly takesImages: boolean;
  /** How many outputs an imported model has. Several outputs for one target mean classes. */
  readonly modelOutputs?: number;
  /** Whether the model's outputs are bounded, and so might not reach standardized targets. */
  readonly keepsTargets?: boolean;
  /** Whether nothing but the classes and the format may be fitted to the rows. */
  readonly isPrivate: boolean;
  /** The rows that are fitted to in their place. */
  readonly publicData?: DataSource;
  /** The name of a column that is left out if the table has it. */
  readonly spareColumn?: string;
  /** Columns that a store was prepared without. None is the target by default. */
  readonly unstored?: readonly string[];
  readonly origins: Origins<DataKey>;
}

/** The name of the column that says which node a row belongs to, if the partition names one. */
export function partitionColumn({ partition }: Pick<DataSpec, 'partition'>): string | undefined {
  return /^column:(.*)$/s.exec(partition)?.[1];
}

/** The path of the file that says which node a row belongs to, if the partition names one. */
export function partitionFile(partition: PartitionChoice): string | undefined {
  return /^file:(.*)$/s.exec(partition)?.[1];
}

/** Whether the run asks for rows with a shape, so that a table must keep every column as a number. */
export function keepsShape({ takesImages, shape }: DataSpec): boolean {
  return takesImages || shape !== undefined;
}
