import { createHash, type Hash } from 'node:crypto';
import type { PreparedData } from '../../../data/prepare.js';
import type { Features } from '../../../data/rows/features.js';
import { PieceHash } from '../../../support/piece-hash.js';

/** Checkpoints store these prefixes, so they must not change. */
const IMAGE_PREFIX = 'shades:';
const MAPPED_PREFIX = 'mapped:';

/** A fingerprint of mapped rows cannot be compared with one of rows in memory. */
export function isOfMappedRows(fingerprint: string): boolean {
  return fingerprint.startsWith(MAPPED_PREFIX);
}

/** Sparse features are hashed row by row, so that the result does not depend on how rows are cut into chunks. */
function addFeatures(hash: Hash, features: Features): void {
  if (features instanceof Float32Array) {
    hash.update(features);
    return;
  }
  const { starts, indices, values } = features;
  for (let r = 0; r + 1 < starts.length; r++) {
    const [begin, end] = [starts[r], starts[r + 1]];
    hash
      .update(Int32Array.of(end - begin))
      .update(indices.subarray(begin, end))
      .update(values.subarray(begin, end));
  }
}

/**
 * The fingerprint of a run's rows. It covers what training sees, so a file may move or change its format.
 * Checkpoints store it, so none of its forms may change. That of mapped rows covers their files and their
 * numbers, so that none has to be read.
 */
export class DataFingerprint {
  private readonly data: PreparedData;
  private readonly hashes = [createHash('sha256'), createHash('sha256')];
  private pixels: PieceHash | undefined;

  private readonly digestOfCells: (() => Promise<string>) | undefined;

  /** @param readsRows Asks for the form of rows in memory, which an earlier attempt has stored. */
  constructor(data: PreparedData, readsRows: boolean = false) {
    this.data = data;
    this.digestOfCells = readsRows ? undefined : data.listed?.digest;
  }

  /** Whether it is given `addNumbers`, and none of the rows themselves. */
  get takesNumbers(): boolean {
    return this.digestOfCells !== undefined;
  }

  addNumbers(numbers: Int32Array, targets: Float32Array): void {
    this.hashes[0].update(numbers);
    this.hashes[1].update(targets);
  }

  add(features: Features, targets: Float32Array): void {
    addFeatures(this.hashes[0], features);
    this.hashes[1].update(targets);
  }

  /** Images are hashed as their bytes, which is a quarter of the work. */
  addImages(pixels: Uint8Array, targets: Float32Array): Promise<void> {
    this.hashes[1].update(targets);
    this.pixels ??= new PieceHash();
    return this.pixels.add(pixels);
  }

  async finish(): Promise<string> {
    await this.pixels?.finish(this.hashes[0]);
    const { featureScaling, targetScaling, classes } = this.data.preprocessing;
    const parts = [this.hashes.map((hash) => hash.digest('hex')), featureScaling, targetScaling, classes];
    if (this.data.unseenRows > 0) parts.push([this.data.unseenRows]);
    const { validationRows, validationSizes, heldOutSizes } = this.data;
    if (validationRows > 0 || heldOutSizes)
      parts.push([validationRows, String(heldOutSizes && [heldOutSizes, validationSizes].join(';'))]);
    if (this.digestOfCells) {
      const { table, image, firstIndex } = this.data.preprocessing;
      parts.push([
        await this.digestOfCells(),
        JSON.stringify([table?.features, image, firstIndex, this.data.featureCount]),
      ]);
    }
    const digest = createHash('sha256')
      .update(JSON.stringify(parts))
      .update(this.data.shardSizes)
      .digest('hex');
    return (this.digestOfCells ? MAPPED_PREFIX : this.pixels ? IMAGE_PREFIX : '') + digest;
  }
}
