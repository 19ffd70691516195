import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Backend } from '../../backend/backend.js';
import type { DataFingerprint } from '../persistence/checkpoint/data-fingerprint.js';
import { listsRows, pixelValuesOf } from '../session/backend-spec.js';
import { type Job, truthfulRows } from '../session/job.js';

/** How many feature values are loaded between two turns of the event loop. */
const CHUNK_VALUES = 1 << 18;
const CHUNK_NUMBERS = 1 << 16;

function rowsAreGone(): never {
  throw new TypeError('The rows have moved to the backend.');
}

/** Gives the targets of some rows as their nodes train on them. The attackers' rows are the last training rows. */
function labelFlipperOf(job: Job): (targets: Float32Array, firstRow: number) => Float32Array {
  const [begin, end] = [truthfulRows(job), job.data.trainRows];
  const lastClass = (job.data.preprocessing.classes?.length ?? 0) - 1;
  if (begin === end) return (targets) => targets;
  return (targets, firstRow) =>
    targets.map((label, at) => (firstRow + at >= begin && firstRow + at < end ? lastClass - label : label));
}

async function listRows(job: Job, backend?: Backend, fingerprint?: DataFingerprint): Promise<void> {
  const { listed, rowCount } = job.data;
  const storedTargets = labelFlipperOf(job);
  for (let first = 0; listed && first < rowCount; first += CHUNK_NUMBERS) {
    if (first > 0) await nextTurn();
    const { numbers, targets } = listed.rows(first, Math.min(CHUNK_NUMBERS, rowCount - first));
    backend?.writeRows(first, numbers, storedTargets(targets, first));
    fingerprint?.addNumbers(numbers, targets);
  }
}

async function copyRows(job: Job, backend?: Backend, fingerprint?: DataFingerprint): Promise<void> {
  const { data, shape } = job;
  const { rowCount } = data;
  const storedTargets = labelFlipperOf(job);
  const chunkRows = Math.ceil(
    CHUNK_VALUES /
      (data.nonZeros === undefined ? Math.max(data.featureCount, 1) : 1 + data.nonZeros / rowCount),
  );
  const values = data.images?.values;
  const keepsBytes = pixelValuesOf({ data, shape }) !== undefined;
  for (let first = 0; first < rowCount; first += chunkRows) {
    if (first > 0) await nextTurn();
    const count = Math.min(chunkRows, rowCount - first);
    const images = data.images?.rows(first, count);
    let floats: ReturnType<typeof data.rows> | undefined;
    const encoded = (): ReturnType<typeof data.rows> => (floats ??= data.rows(first, count));
    if (images && keepsBytes) backend?.writeRows(first, images.pixels, storedTargets(images.targets, first));
    else if (images && values && backend?.writeImages)
      backend.writeImages(first, images.pixels, values, storedTargets(images.targets, first));
    else backend?.writeRows(first, encoded().features, storedTargets(encoded().targets, first));
    if (images) await fingerprint?.addImages(images.pixels, images.targets);
    else fingerprint?.add(encoded().features, encoded().targets);
  }
}

/** Moves the rows into the backend, so that the job's own copy can be freed, and hashes them on the way. */
export async function loadRows(job: Job, backend: Backend, fingerprint?: DataFingerprint): Promise<void> {
  const isListed = backend.name === 'cpu' && listsRows(job);
  for (const [load, isForLists] of [
    [listRows, true],
    [copyRows, false],
  ] as const) {
    const taker = isListed === isForLists ? backend : undefined;
    const hasher = fingerprint?.takesNumbers === isForLists ? fingerprint : undefined;
    if (taker || hasher) await load(job, taker, hasher);
  }
  Object.assign(job.data, { rows: rowsAreGone, images: undefined, listed: undefined });
}
