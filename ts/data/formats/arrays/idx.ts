// MNIST's format: two zero bytes, a type, a count of dimensions, their sizes and the values, all big-endian.
import { join } from 'node:path';
import { listed, show } from '../../../support/wording.js';
import { refuseData } from '../../rows/errors.js';
import type { Examples, Splits } from '../../rows/examples.js';
import type { RowPlacement } from '../../rows/spill.js';
import { filesIn } from '../folders.js';
import { withInput } from '../input.js';
import { Body, type Bytes } from './body.js';
import { type Tensor, tensorExamples } from './tensor.js';

const TYPES: Readonly<Record<number, string>> = { 8: 'u1', 9: 'i1', 11: 'i2', 12: 'i4', 13: 'f4', 14: 'f8' };

function looksLikeIdx(prefix: Uint8Array): boolean {
  return prefix[0] === 0 && prefix[1] === 0 && prefix[2] in TYPES && prefix[3] > 0;
}

async function readIdx(input: Bytes, placement: RowPlacement): Promise<Tensor> {
  const magic = await input.bytes.take(4);
  const sizes = Buffer.from(await input.bytes.take(4 * (magic[3] ?? 0)));
  if (!looksLikeIdx(magic) || sizes.length < 4 * magic[3])
    refuseData(`${input.path} does not start as an IDX file does. Fetch it again.`);
  const shape = Array.from({ length: magic[3] }, (_, axis) => sizes.readUInt32BE(4 * axis));
  return new Body(input, {
    offset: 4 + sizes.length,
    shape,
    type: TYPES[magic[2]],
    isBigEndian: true,
  }).readRows(placement);
}

/** One file holds images and no labels, so it can only be predicted. */
export async function readIdxFile(
  input: Bytes,
  request: RowPlacement & { needsTargets: boolean },
): Promise<Splits> {
  if (request.needsTargets)
    refuseData(`${input.path} is one IDX file. Name the folder that holds the images and their labels.`);
  return { train: tensorExamples(await readIdx(input, request), undefined) };
}

/** Reads a folder's `train-images…` and `train-labels…`, and its `t10k-…` or `test-…` if it has them. */
export async function readIdxFolder(
  folder: string,
  request: RowPlacement & { signal?: AbortSignal },
): Promise<Splits | undefined> {
  const names = (await filesIn(folder)).filter((name) => /idx\d[-.]?\w*(\.gz)?$/i.test(name));
  const find = (isTest: boolean, kind: RegExp): string | undefined => {
    const found = names.filter((name) => /t10k|test/i.test(name) === isTest && kind.test(name));
    // If a file is there both gzipped and plain, only the plain one is read.
    const distinct = found.filter((name) => !(name.endsWith('.gz') && found.includes(name.slice(0, -3))));
    if (distinct.length > 1)
      refuseData(`${folder} holds ${listed(distinct.map(show))}. Keep each data set in a folder of its own.`);
    return distinct[0];
  };
  const read = async (isTest: boolean): Promise<Examples | undefined> => {
    const [images, labels] = [find(isTest, /images/i), find(isTest, /labels/i)];
    if (!images && !labels) return undefined;
    if (!images || !labels)
      refuseData(
        `${folder} holds ${show(images ?? labels)} but no ${images ? 'labels' : 'images'} to go with it.`,
      );
    const tensor = (name: string, placement: RowPlacement): Promise<Tensor> =>
      withInput(join(folder, name), (input) => readIdx(input, placement), request.signal);
    return tensorExamples(await tensor(images, request), await tensor(labels, { map: false }));
  };
  const [train, test] = [await read(false), await read(true)];
  return train ? { train, test } : test && { train: test };
}
