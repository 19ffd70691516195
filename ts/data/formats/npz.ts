// NumPy's .npz: a zip archive of .npy files.
import * as zlib from 'node:zlib';
import type yauzl from 'yauzl';
import { requireDependency } from '../../support/package.js';
import { listed, show } from '../../support/wording.js';
import type { Examples, Splits } from '../examples.js';
import { refuseData } from '../problems.js';
import { allBytes, ByteStream, type Input, refuseDamaged } from './input.js';
import { readNpy } from './npy.js';
import { type Tensor, tensorExamples } from './tensor.js';

async function* checked(chunks: AsyncIterable<Buffer>, entry: yauzl.Entry): AsyncGenerator<Buffer> {
  // Node has had crc32 since 20.15.
  let crc = 0;
  for await (const chunk of chunks) {
    crc = zlib.crc32?.(chunk, crc) ?? entry.crc32;
    yield chunk;
  }
  if (crc !== entry.crc32) throw new Error(`the checksum of ${show(entry.fileName)} is wrong`);
}

async function readArchive(path: string, archive: yauzl.ZipFile, needsTargets: boolean): Promise<Splits> {
  const entries = new Map<string, yauzl.Entry>();
  for await (const entry of archive.eachEntry()) entries.set(entry.fileName.toLowerCase(), entry);
  const read = async (key: string): Promise<Tensor | undefined> => {
    const entry = entries.get(`${key}.npy`);
    if (!entry) return undefined;
    return readNpy({
      path: `${path} (${key})`,
      bytes: new ByteStream(checked(await archive.openReadStreamPromise(entry), entry)),
      size: entry.uncompressedSize,
      mostBytes: 1032 * entry.compressedSize,
    });
  };
  const readSplit = async (suffix: string): Promise<Examples | undefined> => {
    const [x, y] = [await read(`x${suffix}`), await read(`y${suffix}`)];
    if (x && !y && needsTargets)
      refuseData(`${path} holds x${suffix} but no y${suffix}, which must hold the targets.`);
    return x && tensorExamples(x, y);
  };
  const train = (await readSplit('_train')) ?? (await readSplit(''));
  const test = await readSplit('_test');
  if (train) return { train, test };
  if (test) return { train: test };
  const names = [...entries.keys()];
  if (!names.some((name) => name.endsWith('.npy'))) {
    const isWorkbook = names.some((name) => name.startsWith('xl/') || name === 'content.xml');
    refuseData(
      isWorkbook
        ? `${path} is a spreadsheet's workbook. Save the sheet as CSV.`
        : `${path} is a zip archive. Unpack it first.`,
    );
  }
  return refuseData(
    `${path} holds ${listed(names.map((name) => show(name.replace(/\.npy$/, ''))))}, and needs x and y, or x_train and y_train. Save it with numpy.savez(path, x=…, y=…).`,
  );
}

export async function readNpz(input: Input, needsTargets: boolean): Promise<Splits> {
  const options = { lazyEntries: true, autoClose: false };
  const zip = requireDependency<typeof yauzl>('yauzl');
  let archive: yauzl.ZipFile | undefined;
  try {
    archive = await (input.size === undefined
      ? zip.fromBufferPromise(await allBytes(input), options)
      : zip.openPromise(input.path, options));
    return await readArchive(input.path, archive, needsTargets);
  } catch (problem) {
    return refuseDamaged(input.path, '.npz', problem);
  } finally {
    archive?.close();
  }
}
