// Images and their labels in .npy files of their own, which are named as the arrays of a .npz file are.

import { basename } from 'node:path';
import { listed } from '../../../support/wording.js';
import { refuseData } from '../../rows/errors.js';
import type { Examples, Splits } from '../../rows/examples.js';
import type { RowPlacement } from '../../rows/spill.js';
import { withInput } from '../input.js';
import { openNpy } from './npy.js';
import { type NamedArray, splitsIn } from './npz-names.js';
import { type Tensor, tensorExamples } from './tensor.js';

interface NpyFile extends NamedArray {
  readonly path: string;
}

/** Undefined unless one of the files has more than two dimensions. The others are tables, to be joined. */
export async function readNpyFiles(
  paths: readonly string[],
  request: RowPlacement & { needsTargets: boolean; edition: number; signal?: AbortSignal },
): Promise<Splits | undefined> {
  const { needsTargets, edition, signal } = request;
  const files: NpyFile[] = [];
  for (const path of paths) {
    const { shape } = await withInput(path, (input) => openNpy(input, edition), signal);
    files.push({ path, shape, name: basename(path).replace(/\.npy(\.gz)?$/i, '') });
  }
  if (files.every(({ shape }) => shape.length <= 2)) return undefined;
  const { train, test } = splitsIn(files, needsTargets, edition);
  const pairs = [train, test].filter(({ x }) => x);
  if (pairs.length === 0 || pairs.some(({ x, y }) => (needsTargets && !y) || (x?.shape.length ?? 0) <= 2))
    refuseData(
      `It is not clear which of ${listed(paths, 'and', 6)} are the images and which their labels. Call them x.npy and y.npy, or x_train.npy, y_train.npy, x_test.npy and y_test.npy.`,
    );
  const read = ({ path }: NpyFile, placement: RowPlacement): Promise<Tensor> =>
    withInput(path, async (input) => (await openNpy(input, edition)).body().readRows(placement), signal);
  const splits: Examples[] = [];
  for (const { x, y } of pairs)
    splits.push(tensorExamples(await read(x as NpyFile, request), y && (await read(y, { map: false }))));
  return { train: splits[0], test: splits[1] };
}
