// The figure that `localsgd report` writes for a choice of flags.
import { LocalSgdError } from '../../support/errors.js';
import { didYouMean, listed, show } from '../../support/wording.js';
import { type Choices, type FIGURES, refuseMissing } from '../choices.js';
import type { Content, Trace } from '../content.js';
import { leadingRows, MOST_SERIES } from '../leading-rows.js';
import { worstFirst } from '../worst-first.js';
import { chosenDrawing } from './chosen.js';
import { confusionDrawing } from './confusion-matrix.js';
import { graphDrawing } from './graph.js';
import { heatMapDrawing } from './heat-map.js';
import { type Drawing, headingOf, svgFileOf } from './layout.js';
import { curvesDrawing } from './learning-curves.js';
import { nodesDrawing } from './node-dots.js';
import { drawable, type Quantity, quantitiesOf, seriesOf } from './series.js';
import { type Line, type View, viewOf, xFieldsOf } from './view.js';

/** The first of these that all runs have is drawn by default. */
const PREFERRED = [
  'heldOut.mean',
  'testAccuracy',
  'testLoss',
  'validationAccuracy',
  'validationLoss',
  'trainAccuracy',
];

function refuseAxis(flag: string, given: string, offered: readonly string[]): never {
  throw new LocalSgdError(
    'INVALID_OPTION',
    `${flag} is ${show(given)}, but this report has only ${listed(offered)}.${didYouMean(given, offered)}`,
  );
}

function quantitiesFor(content: Content, view: View, fields: readonly string[] | undefined): Quantity[] {
  const all = quantitiesOf(content);
  const find = (field: string): Quantity | undefined => all.find((quantity) => quantity.field === field);
  if (fields)
    return fields.map(
      (field) =>
        find(field) ??
        refuseAxis(
          '--y',
          field,
          all.map((quantity) => quantity.field),
        ),
    );
  const runsWith = (quantity: Quantity): number =>
    new Set(seriesOf(view, quantity).map(({ line }) => line.whole)).size;
  const offered = [...PREFERRED, 'trainLoss'].flatMap((field) => find(field) ?? []);
  const most = Math.max(...offered.map(runsWith));
  // One run's other lines, such as its nodes', have test scores but no held-out ones.
  const isPassedOver = ({ field }: Quantity): boolean =>
    !content.ranking && field === 'heldOut.mean' && find('testLoss') !== undefined;
  return offered.filter((quantity) => runsWith(quantity) === most && !isPassedOver(quantity)).slice(0, 1);
}

/**
 * Keeps one line for each of several runs, since more would crowd the key: that of the run's model, or the nodes'
 * mean if they use models of their own. With `nodesMean`, keeps both.
 */
function linesFor(view: View, traces: readonly Trace[], { field }: Quantity, nodesMean: boolean): Line[] {
  const lines = view.lines.filter(({ prefix, whole }) => {
    const isOwn =
      `mean.${field}` in whole && traces.some((trace) => trace.curves === whole && trace.isPersonalized);
    return nodesMean ? prefix !== 'baseline.' : prefix === (isOwn ? 'mean.' : '');
  });
  return lines.map((line) => ({ ...line, legendEntries: line.legendEntries.slice(0, 1) }));
}

function curvesFor(content: Content, choices: Choices): Drawing[] {
  const { x = 'round', logX = false, logY = false, top = MOST_SERIES } = choices;
  const traces = leadingRows(content.traces, top);
  if (!traces.some(({ curves }) => 'round' in curves))
    throw new LocalSgdError('INVALID_OPTION', 'No run has curves to draw yet.');
  const shown = { ...content, traces };
  const view = { ...viewOf(traces, content.ranking !== undefined), x, isLogX: logX, isLogY: logY };
  if (!xFieldsOf(view).includes(x)) refuseAxis('--x', x, xFieldsOf(view));
  const quantities = quantitiesFor(shown, view, choices.y);
  if (logY && quantities.every(({ isAccuracy }) => isAccuracy))
    throw new LocalSgdError(
      'INVALID_OPTION',
      '--log-y is for losses, and this figure has an accuracy. Add --y, as in --y trainLoss.',
    );
  return quantities.map((quantity) => {
    const own = content.ranking
      ? { ...view, lines: linesFor(view, traces, quantity, choices.nodesMean === true) }
      : view;
    if (drawable(seriesOf(own, quantity), logX, logY && !quantity.isAccuracy).length === 0)
      throw new LocalSgdError(
        'INVALID_OPTION',
        `There is no point to draw for ${quantity.field} on these axes.`,
      );
    return curvesDrawing(shown, own, quantity);
  });
}

function drawingsFor(
  name: (typeof FIGURES)[number],
  content: Content,
  choices: Choices,
): Drawing | Drawing[] {
  const { nodeScores, confusion, network, holdings, chosen, lossName } = content;
  switch (name) {
    case 'curves':
      return curvesFor(content, choices);
    case 'nodes':
      return nodesDrawing(
        worstFirst(nodeScores ?? refuseMissing(name), Infinity, choices.top ?? MOST_SERIES),
        lossName,
      );
    case 'confusion':
      return confusionDrawing(confusion ?? refuseMissing(name));
    case 'graph':
      return graphDrawing(network ?? refuseMissing(name));
    case 'chosen':
      return chosenDrawing(chosen ?? refuseMissing(name));
    case 'labels':
      return heatMapDrawing(holdings ?? refuseMissing(name));
  }
}

export function figureFileOf(content: Content, choices: Choices): string {
  const hasAxes = choices.x !== undefined || choices.y !== undefined;
  const names =
    choices.figure ??
    (content.nodeScores && !hasAxes ? (['curves', 'nodes'] as const) : (['curves'] as const));
  const drawings = names.flatMap((name) => drawingsFor(name, content, choices));
  return svgFileOf(drawings, choices.title ?? headingOf(drawings, content.setting), choices.width);
}
