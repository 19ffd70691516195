import { createHash } from 'node:crypto';
import { sum } from '../support/numbers.js';
import type { SourceFile } from './mapped/source-file.js';
import type { Recipe } from './preprocess/recipe.js';
import { blocksOf, type RowSource, sourceOf } from './row-sources.js';
import type { Examples } from './rows/examples.js';

/** A run's rows as their numbers in sources, which an engine encodes as it needs them. */
export interface ListedRows {
  readonly sources: readonly RowSource[];
  /** The files among them. They must not change while the rows are in use. */
  readonly files: readonly SourceFile[];
  rows(first: number, count: number): { numbers: Int32Array; targets: Float32Array };
  /** A hash of all sources' cells. It is present only if the training rows lie in a file. */
  digest?(): Promise<string>;
}

/** Gives some of a run's rows as pieces, each of one data set, and their targets. */
export type Slicer<Piece = { readonly recipe: Recipe; readonly rows: Int32Array }> = (
  first: number,
  count: number,
) => { pieces: Piece[]; targets: Float32Array };

/** @param recipes That of the training rows comes first. */
export function listedRows(recipes: ReadonlyMap<Examples, Recipe>, sliceOf: Slicer): ListedRows {
  const sourced = Array.from(recipes, ([examples, recipe]) => ({ recipe, ...sourceOf(recipe, examples) }));
  const digest = async (): Promise<string> => {
    const hash = createHash('sha256');
    for (const { source, files } of sourced) {
      for (const file of files) hash.update(await file.digest());
      for (const block of blocksOf(source)) hash.update(block);
    }
    return hash.digest('hex');
  };
  return {
    sources: sourced.map(({ source }) => source),
    files: sourced.flatMap(({ files }) => files),
    digest: sourced[0].files.length > 0 ? digest : undefined,
    rows(first: number, count: number) {
      const { pieces, targets } = sliceOf(first, count);
      const numbers = new Int32Array(count);
      let at = 0;
      for (const { recipe, rows } of pieces) {
        const index = sourced.findIndex((each) => each.recipe === recipe);
        const [{ kept }, before] = [
          sourced[index],
          sum(sourced.slice(0, index).map(({ source }) => source.rowCount)),
        ];
        for (let r = 0; r < rows.length; r++) numbers[at++] = before + (kept ? kept[rows[r]] : rows[r]);
      }
      return { numbers, targets };
    },
  };
}
