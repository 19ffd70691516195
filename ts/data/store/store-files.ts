// Opens a store's files, and makes sure that they are those that its manifest describes.
import { readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { FileKinds } from '../../support/file-kinds.js';
import { statusOf, writeOutput } from '../../support/output.js';
import { counted, grouped } from '../../support/wording.js';
import { SourceFile } from '../mapped/source-file.js';
import { refuseData } from '../rows/errors.js';
import { type Manifest, PREPARE_AGAIN } from './manifest.js';
import { CHECKED_FILE } from './store-names.js';

/** A file up to this size is hashed at each start, which takes a few milliseconds. */
const ALWAYS_HASHED_BYTES = 8e6;

function markOf({ version }: SourceFile, digest: string | undefined): string {
  return `${version} ${digest}`;
}

/** A folder that cannot be written only has its files hashed again next time. */
export async function noteChecked(folder: string, files: Iterable<SourceFile>): Promise<void> {
  const checked = [...files]
    .filter(({ size }) => size > ALWAYS_HASHED_BYTES)
    .map((file) => markOf(file, file.knownDigest));
  if (checked.length === 0) return;
  const output = { path: join(folder, CHECKED_FILE), kind: FileKinds.storeCheck };
  await writeOutput(output, `${JSON.stringify({ checked })}\n`).catch(() => {});
}

export async function openStoreFiles(
  folder: string,
  manifest: Manifest,
  signal?: AbortSignal,
): Promise<Map<string, SourceFile>> {
  const checked = await readFile(join(folder, CHECKED_FILE), 'utf8').catch(() => '');
  const files = new Map<string, SourceFile>();
  let hasNews = false;
  for (const [name, { bytes, digest }] of Object.entries(manifest.files)) {
    const path = join(folder, basename(name));
    if (!statusOf(path)?.isFile()) refuseData(`${path} is missing from its store. ${PREPARE_AGAIN}`);
    const file = SourceFile.open(path);
    if (file.size !== bytes)
      refuseData(
        `${path} ${file.size < bytes ? 'is cut short' : 'has been altered'}: it has ${counted(file.size, 'byte')}, and should have ${grouped(bytes)}. ${PREPARE_AGAIN}`,
      );
    if (checked.includes(JSON.stringify(markOf(file, digest)))) file.knownDigest = digest;
    else hasNews ||= bytes > ALWAYS_HASHED_BYTES;
    if ((await file.digest(signal)) !== digest)
      refuseData(
        `${path} has been altered or replaced: its checksum is not that of the store. ${PREPARE_AGAIN}`,
      );
    files.set(name, file);
  }
  if (hasNews) await noteChecked(folder, files.values());
  return files;
}
