// What a store's folder holds. This is all that is loaded to tell a store from another folder.
import { existsSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';

/** The names of a store's arrays. */
export const STORE_ARRAY: RegExp = /^(train|test)-(rows|starts|indices|values|nodes|target\d*)\.npy$/;
/** It is written last, so a folder without it is no store. */
export const MANIFEST_FILE = 'localsgd-store.json';
/** Notes which versions of the large files were found whole, so that they are not hashed at each start. */
export const CHECKED_FILE = '.localsgd-checked.json';
/** Holds the files of a store that is being prepared. */
export const PARTIAL_FOLDER = '.localsgd-unfinished';

/** Whether the source is a store's folder, whole or not. */
export function isStore(source: unknown): source is string {
  const marks = [MANIFEST_FILE, PARTIAL_FOLDER];
  return (
    typeof source === 'string' && isAbsolute(source) && marks.some((name) => existsSync(join(source, name)))
  );
}
