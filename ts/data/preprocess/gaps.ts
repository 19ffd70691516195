// Missing values: rows with no target, and gaps among the features.
import { range } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { counted, grouped, listed, show } from '../../support/wording.js';
import { type Examples, keepRows, type TableColumn } from '../store/examples.js';
import type { MissingRule } from '../store/missing.js';
import { refuseData } from '../store/problems.js';

function oddGapsNote({ features }: Examples): string {
  const odd = features.kind === 'table' ? features.oddGaps : [];
  return odd.length > 0 ? ` A cell such as ${listed(odd.map(show), 'or')} counts as missing.` : '';
}

function dropRows(
  examples: Examples,
  isDropped: (row: number) => boolean,
  reason: string,
  warn: Warn,
): Examples {
  const rows = range(examples.rowCount);
  const first = rows.findIndex(isDropped);
  if (first < 0) return examples;
  const kept = rows.filter((row) => !isDropped(row));
  if (kept.length === 0) refuseData(`Every row of ${examples.name} has ${reason}.`);
  warn(
    'DATA',
    `Dropped ${counted(rows.length - kept.length, 'row')} with ${reason}; the first is at ${examples.placeOf(first)}.${oddGapsNote(examples)}`,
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

/** Applies `rule` to the table's gaps, except that filling them in is left to the encoder. */
export function settleGaps(examples: Examples, rule: MissingRule, warn: Warn): Examples {
  const { features, rowCount } = examples;
  if (features.kind !== 'table') return examples;
  const columns = features.columns.filter(({ hasGaps }) => hasGaps);
  if (columns.length === 0) return examples;
  const gapIn = (row: number): TableColumn | undefined =>
    columns.find(({ slot }) => Number.isNaN(features.grid.at(row, slot)));
  if (rule === 'drop') return dropRows(examples, (row) => gapIn(row) !== undefined, 'a missing value', warn);

  const first = range(rowCount).findIndex((row) => gapIn(row) !== undefined);
  if (first < 0) return examples;
  if (rule === 'error') {
    refuseData(
      `${examples.placeOf(first)}, column ${show(gapIn(first)?.name)}: the value is missing. Fill it in, or train with data.missing set to impute or drop.${oddGapsNote(examples)}`,
    );
  }
  const counts = columns.map(({ slot }) => {
    let count = 0;
    for (let row = 0; row < rowCount; row++) if (Number.isNaN(features.grid.at(row, slot))) count++;
    return count;
  });
  const where = columns.flatMap(({ name }, index) =>
    counts[index] > 0 ? `${show(name)} (${grouped(counts[index])})` : [],
  );
  warn(
    'DATA',
    `Filled in ${counted(
      counts.reduce((a, b) => a + b),
      'missing value',
    )} of ${examples.name}, in ${listed(where, 'and', 6)}: a number by the training mean, a category by none.${oddGapsNote(examples)} See data.missing.`,
  );
  return examples;
}
