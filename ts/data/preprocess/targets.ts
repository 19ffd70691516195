// Encodes targets: classes as their indices, and a regression's values as numbers.
import type { Warn } from '../../support/warnings.js';
import { counted, grouped, listed, show } from '../../support/wording.js';
import { normalLabel } from '../rows/cells.js';
import { refuseData } from '../rows/errors.js';
import type { Examples, Label } from '../rows/examples.js';
import type { LabelMap } from '../rows/labels.js';
import { categorize, countsOf, findNearDuplicates, labelFinder, nearMatchFinder } from '../rows/labels.js';
import type { DataSpec } from '../spec.js';
import { firstText, isClassification, isText, MOST_NUMERIC_CLASSES } from './task.js';

/** The class of a test row whose label no training row has. */
export const UNSEEN = -1;

export interface Targets {
  readonly names: readonly string[];
  /** Absent for a regression. */
  readonly classes?: readonly Label[];
  /** Each row's target values or its class index, row after row. */
  readonly values: Float64Array;
}

/** A word among numbers is far more likely a typing error than a class. */
function refuseStrayLabel(examples: Examples): void {
  const [column] = examples.targets;
  const row = firstText(column);
  if (row < 0 || column.declared === 'category') return;
  const words = Array.prototype.filter.call(column.cells, isText);
  if (2 * words.length > examples.rowCount) return;
  refuseData(
    `${examples.placeOf(row)}, column ${show(column.name)}: ${show(column.cells[row])} is not a number, and most targets are. Correct it or, if it is a class, pass --task classification.`,
  );
}

function regressionValues(examples: Examples, cure: string): Float64Array {
  const { targets, rowCount } = examples;
  const values = new Float64Array(rowCount * targets.length);
  for (const [index, { name, cells }] of targets.entries()) {
    for (let row = 0; row < rowCount; row++) {
      const cell = isText(cells[row]) ? cells[row] : Number(cells[row]);
      if (typeof cell !== 'number' || !Number.isFinite(Math.fround(cell))) {
        refuseData(
          `${examples.placeOf(row)}, column ${show(name)}: a regression's target must be a number within float32's range; got ${show(cell)}. ${cure}`,
        );
      }
      values[row * targets.length + index] = cell;
    }
  }
  return values;
}

function renaming(from: Label, to: Label): string {
  return `data.labelMap, as in --label-map ${show(`${from}=${to}`)}`;
}

export function encodeTargets(examples: Examples, spec: DataSpec, warn: Warn): Targets {
  const names = examples.targets.map(({ name }) => name);
  const cure = 'Correct it or, if the column holds classes, pass --task classification.';
  if (!isClassification(spec, examples, warn)) return { names, values: regressionValues(examples, cure) };
  if (names.length > 1) {
    throw spec.origins.error('data.target', `has ${names.length} columns, but classification takes one.`);
  }
  if (spec.task === 'auto') refuseStrayLabel(examples);
  const { labels, indices } = categorize(examples.targets[0].cells);
  const target = `The target ${show(names[0])} of ${examples.name}`;
  if (labels.length < 2) {
    refuseData(
      `${target} is ${show(labels[0])} in every row, and classification needs two classes. Choose another column with --target.`,
    );
  }
  if (labels.some((label) => typeof label === 'number' && Math.abs(label) > Number.MAX_SAFE_INTEGER))
    refuseData(`${target} has labels too long to tell apart as numbers. Put a letter before each.`);
  const similar = findNearDuplicates(labels, countsOf({ labels, indices }));
  if (similar)
    warn(
      'DATA',
      `${target} has the classes ${listed(similar.map(show))}. If they are one, join them with ${renaming(similar[1], similar[0])}.`,
    );
  if (labels.length > MOST_NUMERIC_CLASSES && 2 * labels.length > examples.rowCount) {
    warn(
      'DATA',
      `${target} is taken as ${grouped(labels.length)} classes, in only ${counted(examples.rowCount, 'row')}. If that is not meant, choose another column with --target.`,
    );
  }
  return { names, classes: labels, values: new Float64Array(indices) };
}

/** For each label that training never saw, how many rows have it. */
export function unseenCounts({ targets: [{ cells }] }: Examples, values: Float64Array): number[] {
  const counts = new Map<Label, number>();
  for (let row = 0; row < values.length; row++) {
    if (values[row] !== UNSEEN) continue;
    const label = normalLabel(cells[row]);
    counts.set(label, (counts.get(label) ?? 0) + 1);
  }
  return [...counts.values()];
}

/** A few test rows of a new class get a warning. Many such rows, or a near match of a known class, are an error. */
function checkUnseen(examples: Examples, values: Float64Array, classes: readonly Label[], warn?: Warn): void {
  const { cells } = examples.targets[0];
  const firstRows = new Map<Label, number>();
  let count = 0;
  for (let row = 0; row < values.length; row++) {
    if (values[row] !== UNSEEN) continue;
    count++;
    if (!firstRows.has(cells[row])) firstRows.set(cells[row], row);
  }
  if (count === 0) return;
  const nearMatchOf = nearMatchFinder(classes);
  for (const [label, row] of firstRows) {
    const nearMatch = nearMatchOf(label);
    if (nearMatch !== undefined || !warn || 2 * count > values.length)
      refuseData(
        `${examples.placeOf(row)} has the label ${show(label)}, which training never saw; its classes are ${listed(classes.map(show))}. If it is one of them, rename it with ${renaming(label, nearMatch ?? classes[0])}.`,
      );
  }
  warn?.(
    'DATA',
    `${counted(count, 'row')} of ${examples.name} ${count === 1 ? 'has' : 'have'} a label that training never saw (${listed([...firstRows.keys()].map(show), 'or', 4)}). Such rows count as wrong, and are left out of the loss. To rename a label, use --label-map.`,
  );
}

/**
 * Encodes targets by the names and classes that training found.
 *
 * @param warn If it is given, a label that training never saw may become `UNSEEN`; without it, that is an error.
 */
export function encodeKnownTargets(
  examples: Examples,
  names: readonly string[],
  classes?: readonly Label[],
  warn?: Warn,
): Float64Array {
  if (examples.targets.length !== names.length)
    refuseData(
      `${examples.name} has ${counted(examples.targets.length, 'target')} in a row, but the training data had ${names.length}.`,
    );
  if (!classes) return regressionValues(examples, 'Correct it.');
  const find = labelFinder(classes);
  const values = Float64Array.from(examples.targets[0].cells, (label) => find(label) ?? UNSEEN);
  checkUnseen(examples, values, classes, warn);
  return values;
}

export function renameLabels(examples: Examples, labelMap: LabelMap | undefined): Examples {
  if (!labelMap) return examples;
  const find = labelFinder(Object.keys(labelMap));
  const renamed = Object.values(labelMap).map(normalLabel);
  const targets = examples.targets.map((column) => ({
    ...column,
    cells: Array.from(column.cells, (cell) => renamed[find(cell) ?? -1] ?? cell),
  }));
  return { ...examples, targets };
}
