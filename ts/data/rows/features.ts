// Rows as a model takes them: numbers only, encoded and scaled.

/** Row r holds `values` at the ascending `indices`, both from `starts[r]` up to `starts[r + 1]`. */
export interface SparseRows {
  /** Has one entry more than there are rows. The first is 0. */
  readonly starts: Int32Array;
  readonly indices: Int32Array;
  readonly values: Float32Array;
}

/** Dense rows end to end, or sparse ones. */
export type Features = Float32Array | SparseRows;
