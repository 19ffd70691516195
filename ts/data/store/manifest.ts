// A store's manifest, as docs/reference/formats.md describes it. Whatever was ever written must stay readable.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readText } from '../../support/files.js';
import { isRecord } from '../../support/numbers.js';
import { show } from '../../support/wording.js';
import type { CellType } from '../rows/cell-types.js';
import { refuseData } from '../rows/errors.js';
import type {
  ArrayFeatures,
  DeclaredType,
  Label,
  SparseFeatures,
  TableColumn,
  TableFeatures,
  TableLayout,
} from '../rows/examples.js';
import type { ColumnFacts } from '../scan/column-facts.js';
import type { CellRange } from '../scan/column-scans.js';
import { MANIFEST_FILE } from './store-names.js';

const FORMAT = 'localsgd store';
const VERSION = 1;

export const PREPARE_AGAIN = 'Copy the store again, or prepare it again with --overwrite.';

/** The options that decided which columns were stored. They are the defaults of each run on the store. */
export interface PreparedOptions {
  readonly target?: readonly string[];
  readonly features?: readonly string[];
  readonly ignore?: readonly string[];
  readonly categorical?: readonly string[];
  readonly missingValues?: readonly string[];
}

export interface StoredArray {
  readonly file: string;
  readonly type: CellType;
  readonly width: number;
}

/** A value for each row: a number, or else an index into `labels`. NaN is a gap. */
export interface StoredLabels extends StoredArray {
  readonly name: string;
  readonly declared?: DeclaredType;
  readonly labels?: readonly Label[];
  readonly order?: readonly Label[];
}

export interface StoredTable
  extends StoredArray,
    Pick<TableFeatures, 'kind' | 'isArray' | 'fileCount' | 'unusualMissing'> {
  readonly layout: TableLayout;
  /** The layout's features, targets and group, in that order. */
  readonly columns: readonly (TableColumn & { readonly facts: ColumnFacts })[];
}

interface StoredArrayRows extends StoredArray, Omit<ArrayFeatures, 'matrix'> {
  readonly range: CellRange;
}

interface StoredSparseRows extends Pick<SparseFeatures, 'kind' | 'largestIndex'> {
  readonly hasZeroIndex: boolean;
  readonly starts: string;
  readonly indices: string;
  readonly values: string;
}

export interface StoredSplit {
  readonly rows: number;
  readonly features: StoredTable | StoredArrayRows | StoredSparseRows;
  readonly targets: readonly StoredLabels[];
  readonly groups?: StoredLabels;
  /** The files that were joined: a name for each, and the rows up to its end. */
  readonly parts?: { readonly names: readonly string[]; readonly ends: readonly number[] };
}

export interface Manifest {
  readonly edition: number;
  readonly options: PreparedOptions;
  readonly train: StoredSplit;
  readonly test?: StoredSplit;
  readonly files: Readonly<Record<string, { readonly bytes: number; readonly digest: string }>>;
}

function checksumOf(contents: object): string {
  return createHash('sha256').update(JSON.stringify(contents)).digest('hex');
}

export function manifestText(manifest: Manifest): string {
  const contents = { format: FORMAT, version: VERSION, ...manifest };
  return `${JSON.stringify({ ...contents, checksum: checksumOf(contents) })}\n`;
}

export async function readManifest(folder: string): Promise<Manifest> {
  const path = join(folder, MANIFEST_FILE);
  if (!existsSync(path))
    refuseData(
      `${folder} is no whole store: localsgd prepare is still writing it, or was interrupted. Run that again.`,
    );
  const text = await readText(path);
  let found: unknown;
  try {
    found = JSON.parse(text);
  } catch (cause) {
    refuseData(`${path} is cut short or damaged. ${PREPARE_AGAIN}`, cause);
  }
  const { checksum, ...contents } = isRecord(found) ? found : ({} as Record<string, unknown>);
  if (contents.format === FORMAT && Number(contents.version) > VERSION)
    refuseData(
      `${folder} is a store of version ${show(contents.version)}, and this localsgd reads only ${VERSION}. Upgrade it.`,
    );
  if (checksum !== checksumOf(contents)) refuseData(`${path} has been altered. ${PREPARE_AGAIN}`);
  return contents as unknown as Manifest;
}
