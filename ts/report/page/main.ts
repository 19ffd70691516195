// The page's entry: lays the content out, and draws it again whenever something changes.
import { unzlibSync } from 'fflate';
import { grouped } from '../../support/wording.js';
import type { Figure, ResultsTable } from '../content.js';
import { chosenDrawing } from '../figures/chosen.js';
import { confusionDrawing } from '../figures/confusion-matrix.js';
import { graphDrawing } from '../figures/graph.js';
import { heatMapDrawing } from '../figures/heat-map.js';
import type { Drawing } from '../figures/layout.js';
import { curvesDrawing } from '../figures/learning-curves.js';
import { nodesDrawing } from '../figures/node-dots.js';
import { quantitiesOf } from '../figures/series.js';
import { viewOf } from '../figures/view.js';
import type { PageContent } from '../html.js';
import { unpackNumbers } from '../packing.js';
import { nodeTableOf } from '../worst-first.js';
import { type Card, cardOf, csvButton } from './card.js';
import { Chart } from './chart.js';
import { drawControls } from './controls.js';
import { button, type Child, html } from './dom.js';
import { STYLE } from './style.js';
import { tableBox } from './table.js';
import { applyTheme, flipTheme, swatchOf, systemDarkness } from './theme.js';
import { dismissTooltips, hideTooltip, tooltip } from './tooltip.js';

const content: PageContent = JSON.parse(document.getElementById('content')?.textContent ?? '');
if (content.packed) {
  const inflated = unzlibSync(Uint8Array.from(atob(content.packed), (byte) => byte.charCodeAt(0)));
  unpackNumbers(new Float64Array(inflated.slice().buffer), content.traces);
}
const { ranking, scores, nodeScores, confusion, network, holdings, commands, options, setting } = content;
const view = viewOf(content.traces, ranking !== undefined);

function panel(title: string, action: Child, ...children: Child[]): HTMLElement {
  const bar = html('div', { class: 'bar' }, html('h2', {}, title), action);
  return html('section', { class: 'card', 'aria-label': title }, bar, ...children);
}

function listElement(kind: string, texts: readonly string[]): HTMLElement {
  return html('ul', { class: kind }, ...texts.map((text) => html('li', {}, text)));
}

function figureElement({ name, value, detail }: Figure): HTMLElement {
  const parts = [html('dt', {}, name), html('dd', { class: 'value' }, value)];
  return html('div', {}, ...parts, detail && html('dd', { class: 'detail' }, detail));
}

/** A line breaks before a flag, not between its dashes. */
function commandElement(command: string): HTMLElement {
  return html('pre', {}, ...command.split(/(?<= )(?=--)/).map((part) => html('span', {}, part)));
}

const chartCards = quantitiesOf(content).map((quantity) => {
  const chart = new Chart(quantity, view, (zoom) => {
    view.zoom = zoom;
    drawCurves();
  });
  const drawing = (): Drawing => curvesDrawing(content, view, quantity);
  return cardOf(
    { drawing, draw: (into) => chart.draw(into), part: content.isThinned ? 'drawn points' : undefined },
    setting,
  );
});

/** Everything but the charts that is drawn again when the theme or the width changes. */
const others: Card[] = [];

function figureCard(drawing: Drawing, part?: string): HTMLElement {
  const card = cardOf({ drawing: () => drawing, part }, setting);
  others.push(card);
  return card.element;
}

function tableElement(...parts: Parameters<typeof tableBox>): HTMLElement {
  const box = tableBox(...parts);
  others.push(box);
  return box.element;
}

function resultsPanel(
  title: string,
  table: ResultsTable,
  kind: string,
  part?: string,
  markOf?: (row: number) => Child,
): HTMLElement {
  const notes = table.notes.length > 0 && listElement('notes below', table.notes);
  return panel(
    title,
    csvButton(title, () => table.data, part),
    tableElement(table, kind, markOf),
    notes,
  );
}

const worst =
  nodeScores && nodeScores.nodes.length < nodeScores.total
    ? `the worst ${grouped(nodeScores.nodes.length)}`
    : undefined;
const cards = [
  ...chartCards.map(({ element }) => element),
  nodeScores && figureCard(nodesDrawing(nodeScores, content.lossName), worst),
  confusion && figureCard(confusionDrawing(confusion)),
  content.chosen && figureCard(chosenDrawing(content.chosen)),
  network && figureCard(graphDrawing(network)),
  holdings && figureCard(heatMapDrawing(holdings)),
];
const controls = html('div', { class: 'controls' });

function drawCurves(): void {
  hideTooltip();
  drawControls(controls, view, drawCurves);
  for (const card of chartCards) card.draw();
}

function drawAll(): void {
  applyTheme();
  drawCurves();
  for (const card of others) card.draw();
}

function switchTheme(): void {
  flipTheme();
  drawAll();
}

const page = html(
  'main',
  {},
  html(
    'header',
    { class: 'bar' },
    html('span', { class: 'title' }, html('b', {}, 'localsgd'), content.title),
    button(switchTheme, {}, 'light / dark'),
  ),
  html('h1', {}, content.outcome),
  content.advice && html('p', { class: 'advice' }, content.advice),
  content.figures.length > 0 && html('dl', { class: 'figures' }, ...content.figures.map(figureElement)),
  ranking &&
    resultsPanel(
      'Results',
      ranking,
      'ranking',
      undefined,
      (row) => row < content.traces.length && swatchOf(view.legendEntries[row]),
    ),
  content.warnings.length > 0 && panel('Warnings', undefined, listElement('warnings', content.warnings)),
  html('div', {}, controls, listElement('notes', content.notes), html('div', { class: 'cards' }, ...cards)),
  scores &&
    (ranking
      ? resultsPanel('Test scores', scores, 'ranking')
      : resultsPanel('Scores', scores, 'ranking whole')),
  nodeScores && resultsPanel('Scores by node', nodeTableOf(nodeScores), 'ranking', worst),
  options.rows.length > 0 &&
    panel(
      `${ranking ? 'Shared options' : 'Options'} that differ from the defaults`,
      undefined,
      tableElement(options, 'options whole'),
    ),
  commands.length > 0 &&
    panel('To repeat it', undefined, ...commands.map((command) => commandElement(command))),
);
document.head.append(html('style', {}, STYLE));
document.body.append(page, tooltip);
dismissTooltips();
drawAll();
systemDarkness.addEventListener('change', drawAll);
let drawnWidth = chartCards[0]?.element.clientWidth;
new ResizeObserver(() => {
  if (chartCards[0]?.element.clientWidth === drawnWidth) return;
  drawnWidth = chartCards[0]?.element.clientWidth;
  requestAnimationFrame(drawAll);
}).observe(page);
