// The page's entry: lays the content out, and draws it again whenever something changes.
import { SCORE_NAMES } from '../../support/figures.js';
import { type Content, type Figure, SCORES, type Table } from '../content.js';
import { unpackNumbers } from '../packing.js';
import { cardOf, csvButton, type Picture } from './card.js';
import { Chart } from './chart.js';
import { drawControls } from './controls.js';
import { button, type Child, html, refill } from './dom.js';
import { GraphPicture } from './graph.js';
import { HeatMap } from './heat-map.js';
import { STYLE } from './style.js';
import { applyTheme, flipTheme, systemDarkness } from './theme.js';
import { hideTooltip, tooltip } from './tooltip.js';
import { swatchOf, viewOf } from './view.js';

const content: Content = JSON.parse(document.getElementById('content')?.textContent ?? '');
if (content.packed) {
  const deflated = new Blob([Uint8Array.from(atob(content.packed), (byte) => byte.charCodeAt(0))]);
  const inflated = new Response(deflated.stream().pipeThrough(new DecompressionStream('deflate')));
  unpackNumbers(new Float64Array(await inflated.arrayBuffer()), content.traces);
}
const view = viewOf(content.traces, content.ranking !== undefined);

function tableElement({ head, rows, firstNumeric }: Table, markOf?: (row: number) => Child): HTMLElement {
  const rowOf = (tag: 'th' | 'td', cells: readonly string[], mark?: Child): HTMLElement =>
    html(
      'tr',
      {},
      ...cells.map((cell, column) =>
        html(tag, column < firstNumeric ? {} : { class: 'number' }, column === 0 && mark, cell),
      ),
    );
  const body = rows.map((cells, row) => rowOf('td', cells, markOf?.(row)));
  return html('table', {}, html('thead', {}, rowOf('th', head)), html('tbody', {}, ...body));
}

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

function charts(): Chart[] {
  const titles: Record<string, string> = { ...SCORE_NAMES, disagreement: 'disagreement' };
  return [...SCORES, 'disagreement']
    .filter((field) =>
      content.traces.some(({ curves }) =>
        curves[field]?.values.some((value) => field !== 'disagreement' || value),
      ),
    )
    .map((field) => {
      const title = titles[field][0].toUpperCase() + titles[field].slice(1);
      return new Chart(title, field, view, content.isThinned === true, (zoom) => {
        view.zoom = zoom;
        drawCurves();
      });
    });
}

const { ranking, network, holdings, commands, options } = content;
const pictures: Picture[] = [network && new GraphPicture(network), holdings && new HeatMap(holdings)].filter(
  (picture) => picture !== undefined,
);
const [chartCards, otherCards] = [charts().map(cardOf), pictures.map(cardOf)];
const controls = html('div', { class: 'controls' });
const rankingBox = html('div', { class: 'scroll ranking' });

function drawCurves(): void {
  hideTooltip();
  drawControls(controls, view, drawCurves);
  for (const card of chartCards) card.draw();
}

function drawAll(): void {
  applyTheme();
  const markOf = (row: number): Child => row < content.traces.length && swatchOf(view.legendEntries[row]);
  if (ranking) refill(rankingBox, tableElement(ranking, markOf));
  drawCurves();
  for (const card of otherCards) card.draw();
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
    panel(
      'Results',
      csvButton('results', () => ranking.data),
      rankingBox,
      ranking.notes.length > 0 && listElement('notes below', ranking.notes),
    ),
  content.warnings.length > 0 && panel('Warnings', undefined, listElement('warnings', content.warnings)),
  html(
    'div',
    {},
    controls,
    listElement('notes', content.notes),
    html('div', { class: 'cards' }, ...[...chartCards, ...otherCards].map(({ element }) => element)),
  ),
  options.rows.length > 0 &&
    panel(
      `${ranking ? 'Shared options' : 'Options'} that differ from the defaults`,
      undefined,
      html('div', { class: 'scroll options' }, tableElement(options)),
    ),
  commands.length > 0 &&
    panel('To repeat it', undefined, ...commands.map((command) => commandElement(command))),
);
document.head.append(html('style', {}, STYLE));
document.body.append(page, tooltip);
drawAll();
systemDarkness.addEventListener('change', drawAll);
let drawnWidth = chartCards[0]?.element.clientWidth;
new ResizeObserver(() => {
  if (chartCards[0]?.element.clientWidth === drawnWidth) return;
  drawnWidth = chartCards[0]?.element.clientWidth;
  requestAnimationFrame(drawAll);
}).observe(page);
