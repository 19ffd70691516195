// The points of one score's lines, for the page's charts and for figures alike.
import type { CsvValue } from '../../support/csv.js';
import { SCORE_NAMES } from '../../support/figures.js';
import { type Content, CURVE_SCORES, type Curves, type Trace } from '../content.js';
import { capitalized } from '../text.js';
import type { Span } from './axis.js';
import { isShown, type Line, type View } from './view.js';

export interface Point {
  readonly x: number;
  readonly y: number;
  readonly low?: number;
  readonly high?: number;
  readonly round?: number | null;
}

export interface Series {
  readonly line: Line;
  readonly points: readonly Point[];
}

/** What a chart has on its y axis. */
export interface Quantity {
  /** Its column in the curves. */
  readonly field: string;
  readonly title: string;
  readonly isAccuracy: boolean;
  /** The name of its axis, with its unit. */
  readonly axisTitle: string;
}

function isClassifier(curves: Curves): boolean {
  return 'trainAccuracy' in curves;
}

export function axisTitleOf(name: string, isAccuracy: boolean, lossName: string | undefined): string {
  const unit = isAccuracy ? '%' : lossName;
  return capitalized(name) + (unit ? ` (${unit})` : '');
}

function hasValues({ curves }: Trace, field: string): boolean {
  return ['', 'own.'].some((prefix) =>
    curves[prefix + field]?.values.some((value) => field !== 'disagreement' || value),
  );
}

/** Everything that the content has curves for, in the order of the page. */
export function quantitiesOf({ traces, lossName }: Content): Quantity[] {
  const heldOut = traces.some(({ curves }) => isClassifier(curves)) ? 'accuracy' : 'loss';
  const scoreOf = (field: string, name: string, title: string = name): Quantity => {
    const isAccuracy = name.endsWith('accuracy');
    return {
      field,
      title: capitalized(title),
      isAccuracy,
      axisTitle: axisTitleOf(name, isAccuracy, lossName),
    };
  };
  const scores = CURVE_SCORES.map((field) => scoreOf(field, SCORE_NAMES[field]));
  return [
    ...scores.slice(0, -2),
    scoreOf('heldOut.mean', `held-out ${heldOut}`, `mean held-out ${heldOut} of the nodes`),
    scoreOf('heldOut.worstTenth', `held-out ${heldOut}`, `held-out ${heldOut} of the worst tenth`),
    ...scores.slice(-2),
    { field: 'disagreement', title: 'Disagreement', isAccuracy: false, axisTitle: 'Disagreement' },
    { field: 'epsilon', title: 'Privacy spent', isAccuracy: false, axisTitle: 'Privacy spent (ε)' },
  ].filter(({ field }) => traces.some((trace) => hasValues(trace, field)));
}

/** The lines that are switched on and have the quantity. `whole` has the evaluations that are not drawn too. */
export function seriesOf(
  view: View,
  { field, isAccuracy }: Quantity,
  part: 'curves' | 'whole' = 'curves',
): Series[] {
  return (
    view.lines
      .filter(isShown)
      // A held-out score is an accuracy or a loss by the task, and runs of both tasks may be compared.
      .filter(({ curves }) => !field.startsWith('heldOut') || isClassifier(curves) === isAccuracy)
      .map((line) => {
        const { values = [], low, high } = line[part][line.prefix + field] ?? {};
        const xs = line[part][view.x]?.values ?? [];
        const points = values.flatMap((y, at) => {
          const x = xs[at] ?? null;
          return x === null || y === null
            ? []
            : {
                x,
                y,
                low: low?.[at] ?? undefined,
                high: high?.[at] ?? undefined,
                round: line[part].round.values[at],
              };
        });
        return { line, points };
      })
      .filter(({ points }) => points.length > 0)
  );
}

/** Leaves out the points that a log scale cannot show. */
export function drawable(series: readonly Series[], isLogX: boolean, isLogY: boolean): Series[] {
  return series
    .map(({ line, points }) => ({
      line,
      points: points.filter(({ x, y }) => (!isLogX || x > 0) && (!isLogY || y > 0)),
    }))
    .filter(({ points }) => points.length > 0);
}

/** The points within a span of x, or else the two on either side of it. */
function pointsWithin({ points }: Series, [from, to]: Span): readonly Point[] {
  const inside = points.filter(({ x }) => x >= from && x <= to);
  const next = points.findIndex(({ x }) => x >= from);
  return inside.length > 1 || next <= 0 ? inside : points.slice(next - 1, next + inside.length + 1);
}

/** The values that the y axis must span, bands included. */
export function heightsOf(series: readonly Series[], zoom: Span | undefined): number[] {
  return series.flatMap((each) =>
    (zoom ? pointsWithin(each, zoom) : each.points).flatMap(({ y, low = y, high = y }) => [low, y, high]),
  );
}

export function nearestIndex(xs: ArrayLike<number>, x: number): number {
  let nearest = 0;
  for (let at = 1; at < xs.length; at++) if (Math.abs(xs[at] - x) <= Math.abs(xs[nearest] - x)) nearest = at;
  return nearest;
}

export function seriesRows(view: View, quantity: Quantity): CsvValue[][] {
  const series = seriesOf(view, quantity, 'whole');
  const hasBands = series.some(({ points }) => points[0].low !== undefined);
  return [
    ['series', view.x, quantity.field, ...(hasBands ? ['lowest', 'highest'] : [])],
    ...series.flatMap(({ line, points }) =>
      points.map(({ x, y, low, high }) => [line.label, x, y, ...(hasBands ? [low, high] : [])]),
    ),
  ];
}
