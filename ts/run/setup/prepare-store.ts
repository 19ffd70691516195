// Streams a run's data into a store. The files are written in a folder of their own and the manifest comes last, so
// at no moment does a part pass for the whole.
import { existsSync } from 'node:fs';
import { mkdir, readdir, rename, rm, rmdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { isSynthetic } from '../../data/dataset/bundled.js';
import { SourceFile } from '../../data/mapped/source-file.js';
import type { DataSpec } from '../../data/spec.js';
import { FolderSpill } from '../../data/store/folder-spill.js';
import { type Manifest, manifestText, readManifest } from '../../data/store/manifest.js';
import { noteChecked } from '../../data/store/store-files.js';
import {
  CHECKED_FILE,
  isStore,
  MANIFEST_FILE,
  PARTIAL_FOLDER,
  STORE_ARRAY,
} from '../../data/store/store-names.js';
import { type WriteHooks, writeStore } from '../../data/store/write-store.js';
import { type ReadingHooks, readTrainingSource } from '../../data/training-rows.js';
import { LocalSgdError, refuse } from '../../support/errors.js';
import { FileKinds } from '../../support/file-kinds.js';
import { reasonOf, writeFailure } from '../../support/files.js';
import { isSameFile, statusOf, writeOutput } from '../../support/output.js';
import type { Warn } from '../../support/warnings.js';
import { listed } from '../../support/wording.js';
import { lockFolder } from '../persistence/folder/lock.js';

export interface StoreHooks extends ReadingHooks, WriteHooks {
  readonly warn: Warn;
  onRows(done: number, expected: number): void;
}

/** Only a store's own files are ever replaced, and only with `overwrite` if it is whole. */
async function requireFreeFolder(folder: string, { train }: DataSpec, overwrite: boolean): Promise<void> {
  const status = statusOf(folder);
  if (!status) return;
  const refuseFolder = (problem: string): never => refuse('OUTPUT_UNAVAILABLE', `${folder} ${problem}`);
  if (!status.isDirectory()) refuseFolder('is a file, and a store is a folder. Choose another --output.');
  const holdsInput = (source: unknown): boolean =>
    typeof source === 'string' &&
    [source, dirname(source)].some((path) => isSameFile(status, statusOf(path)));
  if ([train].flat().some(holdsInput)) refuseFolder('holds the data itself. Choose another --output.');
  const names = (await readdir(folder)).filter((name) => !name.startsWith('.') && name !== 'lost+found');
  const own = await readManifest(folder).catch(() => undefined);
  const isForeign = (name: string): boolean =>
    own !== undefined && STORE_ARRAY.test(name) && !(name in own.files);
  const others = isStore(folder) ? names.filter(isForeign) : names;
  if (others.length > 0)
    refuseFolder(
      `holds ${listed(others, 'and', 3)}, and a store needs a folder of its own. Choose another --output.`,
    );
  if (names.includes(MANIFEST_FILE) && !overwrite)
    refuseFolder('holds a store already. Pass --overwrite to replace it, or choose another --output.');
}

async function moveIn(
  folder: string,
  manifest: Manifest,
  places: ReadonlyMap<string, string>,
): Promise<void> {
  const output = { path: join(folder, MANIFEST_FILE), kind: FileKinds.store };
  await rm(output.path, { force: true });
  for (const name of await readdir(folder))
    if (STORE_ARRAY.test(name) || name === CHECKED_FILE) await rm(join(folder, name));
  const files: SourceFile[] = [];
  for (const [name, place] of places) {
    await rename(place, join(folder, name));
    files.push(
      Object.assign(SourceFile.open(join(folder, name)), { knownDigest: manifest.files[name].digest }),
    );
  }
  await noteChecked(folder, files);
  await writeOutput(output, manifestText(manifest));
}

export async function prepareStore(
  given: DataSpec,
  folder: string,
  overwrite: boolean,
  hooks: StoreHooks,
): Promise<Manifest> {
  const { warn, signal } = hooks;
  if (isSynthetic(given.train))
    throw given.origins.error(
      'data.train',
      "is made anew from each run's seed and nodes, so it cannot be stored.",
    );
  if (given.test !== undefined)
    throw given.origins.error('data.test', 'is for a run. Give it there, as it is or as a store of its own.');
  const unavailable = (cause: unknown): never => {
    if (cause instanceof LocalSgdError) throw cause;
    return refuse('OUTPUT_UNAVAILABLE', `Cannot write ${folder}: ${reasonOf(cause)}.`, cause);
  };
  await requireFreeFolder(folder, given, overwrite).catch(unavailable);
  const isNew = (await mkdir(folder, { recursive: true }).catch(unavailable)) !== undefined;
  const lock = await lockFolder(folder, warn, signal).catch(unavailable);
  const partial = join(folder, PARTIAL_FOLDER);
  const spill = new FolderSpill(partial, hooks.onRows);
  const failed = (cause: unknown): Promise<never> => Promise.reject(writeFailure(folder, cause));
  try {
    await mkdir(partial, { recursive: true }).catch(failed);
    for (const name of await readdir(partial)) await rm(join(partial, name)).catch(failed);
    const { spec, splits } = await readTrainingSource({ ...given, map: undefined }, 0, warn, {
      ...hooks,
      spill,
    });
    const { places, ...written } = await writeStore(splits, spill, hooks);
    const { edition, target, features, ignore, categorical, missingValues } = spec;
    const manifest = {
      edition,
      options: { target, features, ignore, categorical, missingValues },
      ...written,
    };
    await moveIn(folder, manifest, places).catch(failed);
    return manifest;
  } finally {
    spill.close();
    // Without a manifest, this folder is what marks the arrays beside it as a store's.
    const names = await readdir(folder).catch(() => []);
    const keepsMark =
      !existsSync(join(folder, MANIFEST_FILE)) && names.some((name) => STORE_ARRAY.test(name));
    if (!keepsMark) await rm(partial, { recursive: true, force: true }).catch(() => {});
    await lock.release();
    if (isNew) await rmdir(folder).catch(() => {});
  }
}
