// Decides between classification and regression.

import type { Warn } from '../../support/warnings.js';
import { grouped, show } from '../../support/wording.js';
import { isLongInteger } from '../rows/cells.js';
import type { Column, Examples, Label } from '../rows/examples.js';
import { countsOf, distinctCells } from '../rows/labels.js';
import type { DataSpec } from '../spec.js';

/** Whole numbers with at most this many values are taken as classes. */
export const MOST_NUMERIC_CLASSES = 20;

export function isText(cell: Label): boolean {
  return typeof cell === 'string' && !isLongInteger(cell);
}

/** The first row whose cell is text, or -1. */
export function firstText({ cells }: Column): number {
  return ArrayBuffer.isView(cells) ? -1 : Array.prototype.findIndex.call(cells, isText);
}

/** How often each value occurs. Undefined unless all are whole numbers, and few enough that most could recur. */
function countWholeValues({ cells }: Column): Map<Label, number> | undefined {
  const most = Math.min(Math.max((2 * cells.length) / 3, MOST_NUMERIC_CLASSES), 100_000);
  const found = distinctCells(cells, most);
  if (!found || found.labels.some((cell) => typeof cell === 'number' && !Number.isInteger(cell)))
    return undefined;
  return new Map(Array.from(countsOf(found), (count, index) => [found.labels[index], count]));
}

function holdsClasses({ name, targets: [column] }: Examples, edition: number, warn: Warn): boolean {
  const { declared } = column;
  if (declared === 'category' || firstText(column) >= 0) return true;
  const counts = countWholeValues(column);
  if (!counts) return false;
  const tell = (isClasses: boolean): boolean => {
    const [taken, other] = isClasses ? ['classes', 'regression'] : ['amounts', 'classification'];
    warn(
      'DATA',
      `The target ${show(column.name)} of ${name} has ${grouped(counts.size)} whole values, which are taken as ${taken}. If they are not, pass --task ${other}.`,
    );
    return isClasses;
  };
  if (counts.size <= MOST_NUMERIC_CLASSES) return declared === 'number' ? tell(false) : true;
  const lone = [...counts.values()].filter((count) => count === 1).length;
  const runsFrom = (first: number): boolean =>
    [...counts.keys()].every((value) => Number(value) >= first && Number(value) < first + counts.size);
  const isNumbered = runsFrom(0) || runsFrom(1);
  if (lone > 0) return (isNumbered || declared === 'label') && 4 * lone <= counts.size && tell(false);
  // In a table, an integer type alone does not mean classes: ages and years have it too.
  if (edition >= 2 && (declared === 'label' || (declared === 'integer' && isNumbered)))
    return isNumbered || tell(true);
  return isNumbered && tell(false);
}

export function isClassification(spec: DataSpec, examples: Examples, warn: Warn): boolean {
  const type = spec.modelType;
  const task = spec.task;
  const taskOfType =
    type === 'linear'
      ? 'regression'
      : type === 'logistic' || type === 'softmax'
        ? 'classification'
        : undefined;
  if (task !== 'auto' && taskOfType && task !== taskOfType) {
    throw spec.origins.error(
      'model.type',
      `is ${type}, which is for ${taskOfType}, but data.task is ${task}.`,
    );
  }
  if (task !== 'auto' || taskOfType) return (taskOfType ?? task) === 'classification';
  return (
    examples.targets.length === 1 &&
    ((spec.modelOutputs ?? 0) > 1 || holdsClasses(examples, spec.edition, warn))
  );
}
