// Finds out what kind of data set a folder holds, and reads it.

import { join } from 'node:path';
import { detectFormat } from '../formats/detect.js';
import { filesIn, leafFilesIn, shardsIn } from '../formats/folders.js';
import { type Input, withInput } from '../formats/input.js';
import type { Format } from '../formats/registry.js';
import { refuseData } from '../rows/errors.js';
import { type Examples, formOf, type Splits } from '../rows/examples.js';
import { MANIFEST_FILE, STORE_ARRAY } from '../store/store-names.js';
import { NPY_NAME, type ReadRequest, readFiles, readFilesIn, readNpyImages } from './read-files.js';

async function readLeafFolder(folder: string, request: ReadRequest): Promise<Splits | undefined> {
  const { train, test } = await leafFilesIn(folder);
  const formatOf = async (input: Input): Promise<Format> =>
    (await detectFormat(input, request.format, request.encoding)).format;
  if (train.length === 0 || (await withInput(train[0], formatOf, request.signal)) !== 'leaf')
    return undefined;
  const read = async (files: readonly string[], own: string): Promise<Examples> =>
    (await readFiles(files, { ...request, format: 'leaf' }, own)).train;
  return {
    train: await read(train, folder),
    test: test.length > 0 ? await read(test, `the test files of ${folder}`) : undefined,
  };
}

/** A folder of Parquet files of images, as Hugging Face publishes them. */
async function readShardFolder(folder: string, request: ReadRequest): Promise<Splits | undefined> {
  const shards = await shardsIn(folder);
  if (shards.train.length === 0) return undefined;
  const roles = (): never =>
    refuseData(`${folder} is a folder of tables. To read them, list them, with commas between.`);
  const read = async (files: readonly string[], name: string, shape = request.shape): Promise<Examples> =>
    (await readFiles(files, { ...request, roles, wantsImages: true, shape }, name)).train;
  const readTest = (shape?: readonly number[]) => read(shards.test, `the test files of ${folder}`, shape);
  if (request.prefersTest && shards.test.length > 0) return { train: await readTest() };
  const train = await read(shards.train, folder);
  const test = shards.test.length > 0 ? await readTest(formOf(train).image?.shape) : undefined;
  // Hugging Face withholds the labels of some test sets.
  if (!test || !Array.from(test.targets[0]?.cells ?? [0]).every(Number.isNaN)) return { train, test };
  request.warn('DATA', `The test files of ${folder} have no labels, so they are not used.`);
  return { train };
}

export async function readFolder(folder: string, name: string, request: ReadRequest): Promise<Splits> {
  const images = await (await import('../formats/arrays/idx.js')).readIdxFolder(folder, request);
  if (images) return { ...images, train: { ...images.train, name } };
  const names = await filesIn(folder);
  const npyFiles = names.filter((each) => NPY_NAME.test(each)).map((each) => join(folder, each));
  return (
    (await readLeafFolder(folder, request)) ??
    (await (await import('../formats/images/cifar.js')).readCifarFolder(folder, request)) ??
    (await readShardFolder(folder, request)) ??
    (await readNpyImages(npyFiles, request)) ??
    (await (await import('../formats/images/files.js')).readImageFolder(folder, request)) ??
    (request.joinsFolder ? await readFilesIn(folder, name, request) : undefined) ??
    refuseData(
      names.some((each) => STORE_ARRAY.test(each))
        ? `${folder} is no whole store: it lacks ${MANIFEST_FILE}. Copy the store again, or prepare a new one.`
        : `${folder} is a folder with no IDX files, such as train-images-idx3-ubyte and train-labels-idx1-ubyte, no LEAF files, no CIFAR batches and no PNG or JPEG images. To read tables in it, list them, with commas between; --partition files makes each a node.`,
    )
  );
}
