// The JSON files of a run or a sweep, read back.
import { refuseData } from '../../data/rows/errors.js';
import { readText } from '../../support/files.js';
import { isRecord } from '../../support/numbers.js';

export function refuseDamaged(place: string, problem: string): never {
  return refuseData(`${place} is damaged: ${problem}. Restore it, or run the command that made it again.`);
}

export async function readObject(path: string): Promise<Record<string, unknown>> {
  const text = await readText(path);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    refuseDamaged(path, 'it is not JSON');
  }
  return isRecord(value) ? value : refuseDamaged(path, 'it holds no object');
}

export function isIndex(value: unknown, count: number): value is number {
  return Number.isInteger(value) && (value as number) >= 0 && (value as number) < count;
}

/** The strings in a list. Anything else, which only an edit can have put there, is dropped. */
export function textsIn(list: unknown): string[] {
  return Array.isArray(list) ? list.filter((item) => typeof item === 'string') : [];
}

/** Refuses a file such as nodes.json in a format newer than version 1. */
export function requireKnownVersion(path: string, version: unknown): void {
  if (typeof version === 'number' && version > 1)
    refuseData(`${path} has format version ${version}, which this release cannot read. Update localsgd.`);
}
