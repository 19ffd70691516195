// An object cannot show two things about the table that it is a row of: that the table had no header, and where the
// columns with names such as "2020" stood, since an object lists those keys first. Both matter when columns are
// matched by position, so they are kept beside the rows that `readTable` gives out.
import type { TableLayout } from '../rows/examples.js';

export type TableHead = Pick<TableLayout, 'names' | 'hasHeader'>;

const heads = new WeakMap<object, TableHead>();

/** Whether an object lists this key before the others, wherever it was written. */
export function isListedFirst(key: string): boolean {
  return /^(0|[1-9]\d*)$/.test(key) && Number(key) < 2 ** 32 - 1;
}

/** Returns a function that notes a row's head, if its keys do not show it, and returns the row. */
export function headNoter({ names, hasHeader }: TableHead): <Row extends object>(row: Row) => Row {
  const head = names.some(isListedFirst) ? { names, hasHeader } : undefined;
  return (row) => {
    if (head) heads.set(row, head);
    return row;
  };
}

/** The head that was noted for a row, unless its keys have changed since. */
export function headOf(row: unknown): TableHead | undefined {
  const head = heads.get(row as object);
  const isIntact =
    head?.names.every((name) => Object.hasOwn(row as object, name)) &&
    Object.keys(row as object).length === head.names.length;
  return isIntact ? head : undefined;
}
