// Drops rows that have no target, and applies `data.missing` to missing features.

import { indicesWhere, sum } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { counted, grouped, listed, show } from '../../support/wording.js';
import { refuseData } from '../rows/errors.js';
import { type Examples, keepRows, type TableColumn } from '../rows/examples.js';
import type { MissingRule } from '../rows/missing.js';
import { askEach, tableOf } from '../scan/column-facts.js';

function unusualMissingNote({ features }: Examples): string {
  const unusual = features.kind === 'table' ? features.unusualMissing : [];
  return unusual.length > 0 ? ` A cell such as ${listed(unusual.map(show), 'or')} counts as missing.` : '';
}

function dropRows(
  examples: Examples,
  isDropped: (row: number) => boolean,
  reason: string,
  warn: Warn,
): Examples {
  const { rowCount } = examples;
  let first = 0;
  while (first < rowCount && !isDropped(first)) first++;
  if (first === rowCount) return examples;
  const kept = indicesWhere(rowCount, (row) => !isDropped(row));
  if (kept.length === 0) refuseData(`Every row of ${examples.name} has ${reason}.`);
  warn(
    'DATA',
    `Dropped ${counted(rowCount - kept.length, 'row')} with ${reason}; the first is at ${examples.placeOf(first)}.${unusualMissingNote(examples)}`,
  );
  return keepRows(examples, kept);
}

export function dropUnlabelled(examples: Examples, warn: Warn): Examples {
  const { targets } = examples;
  const reason = `no target (${listed(
    targets.map(({ name }) => show(name)),
    'or',
  )})`;
  return dropRows(examples, (row) => targets.some(({ cells }) => Number.isNaN(cells[row])), reason, warn);
}

/** Applies `rule` to a table's missing values. For `impute` it only warns, since the encoder fills them in. */
export function applyMissingRule(examples: Examples, rule: MissingRule, warn: Warn): Examples {
  const { features, rowCount } = examples;
  if (features.kind !== 'table') return examples;
  const columns = features.columns.filter(({ hasMissing }) => hasMissing);
  if (columns.length === 0) return examples;
  const missingIn = (row: number): TableColumn | undefined =>
    columns.find(({ offset }) => Number.isNaN(features.matrix.at(row, offset)));
  if (rule === 'drop')
    return dropRows(examples, (row) => missingIn(row) !== undefined, 'a missing value', warn);

  const stats = askEach('stats', tableOf(examples), columns);
  const first = stats.reduce(
    (least, { gaps, firstGapRow }) => (gaps > 0 ? Math.min(least, firstGapRow) : least),
    rowCount,
  );
  if (first === rowCount) return examples;
  if (rule === 'error') {
    refuseData(
      `${examples.placeOf(first)}, column ${show(missingIn(first)?.name)}: the value is missing. Fill it in, or train with data.missing set to impute or drop.${unusualMissingNote(examples)}`,
    );
  }
  const counts = stats.map(({ gaps }) => gaps);
  const where = columns.flatMap(({ name }, index) =>
    counts[index] > 0 ? `${show(name)} (${grouped(counts[index])})` : [],
  );
  warn(
    'DATA',
    `Filled in ${counted(sum(counts), 'missing value')} of ${examples.name}, in ${listed(where, 'and', 6)}: a number by the training mean, a category by none.${unusualMissingNote(examples)} See data.missing.`,
  );
  return examples;
}
