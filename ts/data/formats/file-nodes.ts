// A node for each file: which files of a folder count, and what each node is called.
import { join, sep } from 'node:path';
import { firstRepeat, parseDecimal } from '../../support/numbers.js';
import { isSameFile, statusOf } from '../../support/output.js';
import { refuseData } from '../rows/errors.js';
import type { GroupColumn } from '../rows/examples.js';
import { filesIn } from './folders.js';

/** What people and their programs leave beside data. */
const NOT_DATA =
  /^(readme|licen[cs]e|notice|citation)(\.\w+)?$|(\.md|\.bak|\.orig|\.tmp|~)$|^(thumbs\.db|desktop\.ini)$|^~\$/i;
const EXTENSION = /(?<=[^/\\])\.[a-z]\w*(\.gz)?$/i;

/** In order of name, or of number if all names are numbers. */
export async function dataFilesIn(folder: string, testData: readonly string[]): Promise<string[]> {
  const tested = testData.map(statusOf);
  const isTested = (name: string): boolean =>
    tested.some((status) => isSameFile(status, statusOf(join(folder, name))));
  const names = (await filesIn(folder)).filter((name) => !NOT_DATA.test(name) && !isTested(name));
  if (names.length === 0) refuseData(`${folder} holds no training file, and each node needs one.`);
  const numberOf = (name: string): number => parseDecimal(name.replace(EXTENSION, ''));
  if (!names.map(numberOf).some(Number.isNaN)) names.sort((a, b) => numberOf(a) - numberOf(b));
  return names.map((name) => join(folder, name));
}

/** The shortest names that tell the files apart: "a" for a.csv, or for a/train.csv beside b/train.csv. */
export function namesOf(paths: readonly string[]): string[] {
  const repeated = firstRepeat(paths);
  if (repeated !== undefined) refuseData(`${repeated} is given twice, and cannot be two nodes.`);
  const bare = paths.map((path) => path.replace(EXTENSION, ''));
  const parts = (firstRepeat(bare) === undefined ? bare : paths).map((path) => path.normalize().split(sep));
  const lastParts = parts.map((each) => each[each.length - 1]);
  if (firstRepeat(lastParts) === undefined) return lastParts;
  const isShared = (at: number): boolean =>
    parts.every((each) => each.length > 1 && each.at(at) === parts[0].at(at));
  while (isShared(0)) for (const each of parts) each.shift();
  while (isShared(-1)) for (const each of parts) each.pop();
  return parts.map((each) => each.join('/'));
}

/**
 * @param ends For each file, how many rows had been read by its end.
 * @param paths What messages call the files.
 */
export function groupsByName(
  order: readonly string[],
  ends: readonly number[],
  paths: readonly string[] = order,
): GroupColumn {
  const cells = new Array<string>(ends[ends.length - 1]);
  for (const [file, name] of order.entries()) {
    const first = ends[file - 1] ?? 0;
    if (first === ends[file])
      refuseData(`${paths[file]} has no rows, and every node needs one. Leave it out.`);
    cells.fill(name, first, ends[file]);
  }
  return { name: 'file', cells, order };
}
