// NumPy's .npz: a zip archive of .npy files.

import type yauzl from 'yauzl';
import { crc32 } from '../../../support/crc.js';
import { sum } from '../../../support/numbers.js';
import { requireDependency } from '../../../support/package.js';
import type { Warn } from '../../../support/warnings.js';
import { grouped, listed, show } from '../../../support/wording.js';
import { refuseData, refuseSize } from '../../rows/errors.js';
import type { Examples, Splits } from '../../rows/examples.js';
import { DEFLATE_CEILING, MOST_DEFLATE_RATIO, requireNoBomb } from '../../rows/limits.js';
import type { RowPlacement } from '../../rows/spill.js';
import { ByteStream } from '../byte-stream.js';
import { allBytes, type Input, refuseUnreadable } from '../input.js';
import { type NpyArray, openNpy, refusePickle } from './npy.js';
import { caseVariantOf, type NamedArray, splitOf, splitsIn } from './npz-names.js';
import { requireRowForRow, type Tensor, tensorExamples } from './tensor.js';

const MOST_ARRAYS = 1000;

interface NpzRequest extends RowPlacement {
  readonly needsTargets: boolean;
  readonly edition: number;
  readonly warn: Warn;
}

interface Member extends Omit<NpyArray, 'body'>, NamedArray {
  read(placement: RowPlacement): Promise<Tensor>;
  readonly entry: yauzl.Entry;
}

async function* checked(chunks: AsyncIterable<Buffer>, entry: yauzl.Entry): AsyncGenerator<Buffer> {
  let crc = 0;
  for await (const chunk of chunks) {
    crc = crc32(chunk, crc) ?? entry.crc32;
    yield chunk;
  }
  if (crc !== entry.crc32) throw new Error(`the checksum of ${show(entry.fileName)} is wrong`);
}

async function membersOf(path: string, archive: yauzl.ZipFile, edition: number): Promise<Member[]> {
  const members: Member[] = [];
  let isWorkbook = false;
  for await (const entry of archive.eachEntry()) {
    const { fileName, uncompressedSize: size, compressedSize } = entry;
    isWorkbook ||= fileName.startsWith('xl/') || fileName === 'content.xml';
    if (!/\.npy$/i.test(fileName) || fileName.startsWith('__MACOSX/')) continue;
    if (members.length === MOST_ARRAYS)
      refuseSize(
        `${path} holds more than ${grouped(MOST_ARRAYS)} arrays, which is the limit. Save the rows as one.`,
      );
    const name = fileName.slice(0, -4);
    // The entry is opened anew for each use, since a stream that is left half read would keep the file open.
    const use = async <Result>(take: (array: NpyArray) => Result): Promise<Awaited<Result>> => {
      const stream = await archive.openReadStreamPromise(entry);
      try {
        const bytes = new ByteStream(checked(stream, entry));
        const input = { path: `${path} (${name})`, bytes, size, mostBytes: DEFLATE_CEILING * compressedSize };
        return await take(await openNpy(input, edition));
      } finally {
        stream.destroy();
      }
    };
    members.push({
      ...(await use((array) => array)),
      name,
      entry,
      read: (placement) => use((array) => array.body().readRows(placement)),
    });
  }
  if (members.length > 0) return members;
  return refuseData(
    isWorkbook
      ? `${path} is a spreadsheet's workbook. Save the sheet as CSV.`
      : `${path} is a zip archive. Unpack it first.`,
  );
}

function refuseNames(path: string, members: readonly Member[]): never {
  const names = members.map(({ name }) => name);
  const pickle = members.find(({ isPickle }) => isPickle);
  if (pickle) refusePickle(`${path} (${pickle.name})`);
  if (names.includes('format') && names.includes('shape'))
    refuseData(
      `${path} holds a sparse matrix of SciPy's. Save it with its labels as LIBSVM, with scikit-learn's dump_svmlight_file.`,
    );
  return refuseData(
    `${path} holds ${listed(members.map(({ name, shape }) => `${show(name)} [${shape}]`))}, and it is not clear which are the rows and which the labels. Save it with numpy.savez(path, x=…, y=…), or with x_train, y_train, x_test and y_test.`,
  );
}

async function readArchive(
  path: string,
  archive: yauzl.ZipFile,
  { needsTargets, edition, warn, spill }: NpzRequest,
): Promise<Splits> {
  const members = await membersOf(path, archive, edition);
  const { train, test } = splitsIn(members, needsTargets, edition);
  const pairs = [train, test].filter(({ x }) => x);
  if (pairs.length === 0 || members.some(({ name }) => name === 'indptr')) refuseNames(path, members);

  // Every fault that the headers can show is refused before anything is unpacked.
  const place = ({ name, shape }: Member): NamedArray => ({ name: `${path} (${name})`, shape });
  for (const { x, y } of pairs as { x: Member; y?: Member }[]) {
    if (x.isPickle) refusePickle(place(x).name);
    if (!y && needsTargets)
      refuseData(
        `${path} holds ${x.name} but no labels to go with it. Save those beside it, as y or y_train and y_test.`,
      );
    requireRowForRow(place(x), y && place(y));
  }
  const used = pairs.flatMap(({ x, y }) => [x, y].filter((member) => member !== undefined));
  const total = (size: 'compressedSize' | 'uncompressedSize'): number =>
    sum(used.map(({ entry }) => entry[size]));
  requireNoBomb(
    path,
    total('compressedSize'),
    total('uncompressedSize'),
    MOST_DEFLATE_RATIO,
    'save it with numpy.savez, which does not pack it',
  );
  for (const { x, y } of pairs.filter(({ isGuess }) => isGuess))
    warn(
      'DATA',
      `In ${path}, ${show(x?.name)} is taken as the rows and ${show(y?.name)} as their labels. If they are not, save them as x and y.`,
    );
  const unpaired = test.x ? [] : members.filter((member) => splitOf(member) === 'test');
  if (unpaired.length > 0)
    warn(
      'DATA',
      `In ${path}, it is not clear which of ${listed(unpaired.map(({ name }) => show(name)))} are test rows and labels, so none is used. Save them as x_test and y_test.`,
    );
  for (const member of used) {
    const variant = caseVariantOf(members, member);
    if (variant)
      warn(
        'DATA',
        `${path} holds both ${show(member.name)} and ${show(variant.name)}. The first is used; to use the other, save it alone.`,
      );
  }

  const splits: Examples[] = [];
  for (const { x, y } of pairs)
    splits.push(tensorExamples(await (x as Member).read({ spill }), await y?.read({})));
  return { train: splits[0], test: splits[1] };
}

export async function readNpz(input: Input, request: NpzRequest): Promise<Splits> {
  const zip = requireDependency<typeof yauzl>('yauzl');
  const options = { lazyEntries: true, autoClose: false };
  let archive: yauzl.ZipFile | undefined;
  try {
    archive = await (input.size === undefined
      ? zip.fromBufferPromise(await allBytes(input), options)
      : zip.openPromise(input.path, options));
    return await readArchive(input.path, archive, request);
  } catch (error) {
    return refuseUnreadable(input.path, '.npz', error);
  } finally {
    archive?.close();
  }
}
