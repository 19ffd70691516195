// CIFAR's binary version. A batch is records of one label, or a coarse and a fine one, and then 3×32×32 bytes.
// Text files beside the batches name the classes, one on each line.
import { basename, dirname, join } from 'node:path';
import { errnoOf, readText } from '../../../support/files.js';
import { sum } from '../../../support/numbers.js';
import { byteSize, counted, listed, show } from '../../../support/wording.js';
import { refuseData } from '../../rows/errors.js';
import type { Splits } from '../../rows/examples.js';
import { filesIn } from '../folders.js';
import { allBytes, type Input, withInput } from '../input.js';
import { ImageBuilder, type ImageOptions, type ImageSource } from './builder.js';
import {
  batchNamed,
  CIFAR_PIXELS,
  CIFAR_SHAPE,
  isPickledBatch,
  isTar,
  labelsInBatch,
} from './cifar-names.js';

/** The labels of a record, in their order, for CIFAR-10 and for CIFAR-100. The last is the default target. */
const LABELS = [
  [{ name: 'label', namesFile: 'batches.meta.txt', count: 10 }],
  [
    { name: 'coarse_label', namesFile: 'coarse_label_names.txt', count: 20 },
    { name: 'fine_label', namesFile: 'fine_label_names.txt', count: 100 },
  ],
];

interface Batch {
  readonly path: string;
  readonly bytes: Buffer;
}

/** Gives the text of a file beside the batches, if it is there. */
type TextBeside = (name: string) => Promise<string | undefined>;

function textIn(folder: string): TextBeside {
  return (name) =>
    readText(join(folder, name)).catch((error) =>
      ['ENOENT', 'ENOTDIR'].includes(errnoOf(error.cause) ?? '') ? undefined : Promise.reject(error),
    );
}

function refusePickled(name: string): never {
  return refuseData(
    `${name} is CIFAR's Python version, whose pickles only Python can read. Use the binary version, or pass --data cifar10 or cifar100.`,
  );
}

function labelCount({ path, bytes }: Batch): number {
  const labels = labelsInBatch(path, bytes.length) ?? 1;
  if (bytes.length === 0 || bytes.length % (labels + CIFAR_PIXELS) !== 0)
    refuseData(
      `${path} is not a whole CIFAR batch: it holds ${counted(bytes.length, 'byte')}, and a record takes ${byteSize(labels + CIFAR_PIXELS)}. Fetch it again.`,
    );
  return labels;
}

async function addBatches(
  images: ImageBuilder,
  batches: readonly Batch[],
  textBeside: TextBeside,
  { target = [], mayRenameTarget }: ImageOptions,
): Promise<void> {
  const labels = LABELS[labelCount(batches[0]) - 1];
  const other = batches.find((batch) => labelCount(batch) !== labels.length);
  if (other)
    refuseData(
      `Of ${batches[0].path} and ${other.path}, one is CIFAR-10 and the other CIFAR-100. Keep them apart.`,
    );
  const chosen = labels.findIndex(({ name }) => name === String(target));
  if (chosen < 0 && target.length > 0 && !mayRenameTarget)
    refuseData(
      `${batches[0].path} has no target ${listed(target.map(show))}. Choose ${listed(
        labels.map(({ name }) => show(name)),
        'or',
      )}.`,
    );
  const offset = chosen < 0 ? labels.length - 1 : chosen;
  const { name, namesFile, count } = labels[offset];
  const names = (await textBeside(namesFile))
    ?.split(/[\r\n]+/)
    .map((line) => line.trim())
    .filter(Boolean);
  const [channels, height, width] = CIFAR_SHAPE;
  const recordBytes = labels.length + CIFAR_PIXELS;
  images.expect(sum(batches.map(({ bytes }) => bytes.length)) / recordBytes, [
    { name, declared: 'category' },
  ]);
  for (const { path, bytes } of batches) {
    for (let at = 0; at < bytes.length; at += recordBytes) {
      const [label, place] = [bytes[at + offset], `${path}, record ${at / recordBytes + 1}`];
      if (label >= (names?.length ?? count))
        refuseData(
          `${place} has the label ${label}, but ${names ? `${namesFile} names` : 'CIFAR has'} only ${counted(names?.length ?? count, 'class', 'classes')}. Fetch it again.`,
        );
      const pixels = bytes.subarray(at + labels.length, at + recordBytes);
      await images.add({ channels, height, width, pixels }, { place, targets: [names?.[label] ?? label] });
    }
  }
}

async function splitsOf(
  name: string,
  batches: readonly Batch[],
  textBeside: TextBeside,
  options: ImageOptions,
): Promise<Splits> {
  const ordered = batches.toSorted((a, b) => a.path.length - b.path.length || (a.path < b.path ? -1 : 1));
  const read = async (isTest: boolean, own: string) => {
    const some = ordered.filter(({ path }) => batchNamed(path)?.isTest === isTest);
    if (some.length === 0) return undefined;
    const images = new ImageBuilder(own, options);
    await addBatches(images, some, textBeside, options);
    return images.finish();
  };
  const test = await read(true, `the test batch of ${name}`);
  const train = options.prefersTest && test ? undefined : await read(false, name);
  if (train) return { train, test };
  return {
    train: test ?? refuseData(`${name} is a tar archive with none of CIFAR's batches. Unpack it first.`),
  };
}

export async function readCifarArchive(
  input: Input,
  options: ImageOptions,
  name: string = input.path,
): Promise<Splits> {
  const isNames = (path: string): boolean =>
    LABELS.flat().some(({ namesFile }) => namesFile === basename(path));
  const files = await (await import('../tar.js')).filesInTar(input, (path) =>
    isPickledBatch(path) ? refusePickled(input.path) : batchNamed(path) !== undefined || isNames(path),
  );
  const batches = [...files]
    .filter(([path]) => !isNames(path))
    .map(([path, bytes]) => ({ path: join(input.path, basename(path)), bytes }));
  if (new Set(batches.map(({ path }) => path)).size < batches.length)
    refuseData(`${input.path} holds more than one data set. Unpack it first.`);
  const textBeside: TextBeside = async (wanted) =>
    [...files].find(([path]) => basename(path) === wanted)?.[1].toString();
  return splitsOf(name, batches, textBeside, options);
}

/** An archive is a whole data set, and a batch can be joined with others. */
export async function openCifar(input: Input, options: ImageOptions): Promise<Splits | ImageSource> {
  if (isTar(await input.bytes.peek(512))) return readCifarArchive(input, options);
  if (isPickledBatch(input.path)) refusePickled(input.path);
  const batch = { path: input.path, bytes: await allBytes(input) };
  return { addTo: (images) => addBatches(images, [batch], textIn(dirname(input.path)), options) };
}

/** Undefined if the folder holds no batch. */
export async function readCifarFolder(folder: string, options: ImageOptions): Promise<Splits | undefined> {
  const all = (await filesIn(folder)).map((name) => join(folder, name));
  // If a file is there both gzipped and plain, only the plain one is read.
  const paths = all.filter(
    (path) => batchNamed(path) && !(path.endsWith('.gz') && all.includes(path.slice(0, -3))),
  );
  if (paths.length === 0) return all.some(isPickledBatch) ? refusePickled(folder) : undefined;
  const batches: Batch[] = [];
  for (const path of paths) batches.push({ path, bytes: await withInput(path, allBytes, options.signal) });
  return splitsOf(folder, batches, textIn(folder), options);
}
