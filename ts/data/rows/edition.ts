// A stored run or model must get the same rows from the same file. So the defaults that decide how a file is
// read come in numbered editions, and each run and model records its own. docs/reference/data.md lists them.

export const EDITION = 2;

/** What decides the value of a cell. */
export interface CellRules {
  readonly edition: number;
  /** The user's own spellings of a missing value, beside the usual ones. */
  readonly missingValues?: readonly string[];
}
