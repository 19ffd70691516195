// A stored run or model must find the rows that it had. So the defaults that decide what a file's
// rows are come in numbered editions, and each run and model records its own. docs/reference/data.md lists them.

export const EDITION = 2;

/** What decides the value of a cell. */
export interface CellRules {
  readonly edition: number;
  /** Further spellings of a gap. */
  readonly missingValues?: readonly string[];
}
