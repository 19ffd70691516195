// The names of the files and folders in a sweep's folder.
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import type { FlatOptions } from '../options/stored.js';
import { optionText } from '../report/options.js';
import type { Combination } from '../report/sweep-result.js';
import { RunFile } from '../run/persistence/run-files.js';
import { type FileKind, FileKinds } from '../support/file-kinds.js';

const LONGEST_NAME = 120;

export const SweepFile = { result: 'sweep.json', table: 'sweep.csv', report: RunFile.report } as const;

export const SWEEP_FILE_KINDS: Readonly<Record<string, FileKind>> = {
  [SweepFile.result]: FileKinds.sweep,
  [SweepFile.table]: FileKinds.sweepTable,
  [SweepFile.report]: FileKinds.report,
};

/**
 * Names a combination's folder. The name is readable, safe on every file system, and independent of the rest of
 * the grid.
 */
export function folderFor(options: FlatOptions): string {
  const pairs = Object.entries(options)
    .map(([key, value]) => [key, optionText(value)])
    .sort(([a], [b]) => (a < b ? -1 : 1));
  const name =
    pairs.map(([key, text]) => `${key}=${text.slice(-40).replace(/[^\w.+-]/g, '_')}`).join() || 'base';
  const isLossless = pairs.every(([, text]) => /^[a-z\d.:+-]{0,40}(?<!\.)$/.test(text));
  if (isLossless && name.length <= LONGEST_NAME) return name;
  const hash = createHash('sha256').update(JSON.stringify(pairs)).digest('hex');
  return `${name.slice(0, LONGEST_NAME)}~${hash.slice(0, 8)}`;
}

export function runFolder(sweep: string, { folder }: Pick<Combination, 'folder'>, seed: number): string {
  return join(sweep, folder, `seed-${seed}`);
}
