// Draws the partition. Each node has a column: a bar for its number of rows, and below it the fraction with each
// label.

import type { Shard } from '../../run/persistence/nodes-format.js';
import type { CsvValue } from '../../support/csv.js';
import { percent } from '../../support/figures.js';
import { counted, grouped, shortened } from '../../support/wording.js';
import type { Content } from '../content.js';
import { PICTURE_HEIGHT, type Picture } from './card.js';
import { svg } from './dom.js';
import { colours, FONT } from './theme.js';
import { showLabelsOnHover } from './tooltip.js';

type Partition = NonNullable<Content['holdings']>;

const BARS_HEIGHT = 56;
const FOOT_HEIGHT = 40;
const LETTER_WIDTH = 6.6;

export class HeatMap implements Picture {
  readonly title: string;
  readonly caption: string;
  private readonly labels: readonly string[];
  private readonly shards: readonly Shard[];
  private readonly largestFraction: number;

  constructor({ nodes, labels = [], shards }: Partition) {
    this.title = labels.length > 0 ? 'Rows and labels per node' : 'Rows per node';
    this.labels = labels;
    this.shards = shards;
    this.largestFraction = Math.max(...shards.map(({ rows, counts = [] }) => Math.max(...counts) / rows));
    const sizes = shards.map(({ rows }) => rows);
    const [fewest, most] = [Math.min(...sizes), Math.max(...sizes)];
    this.caption = [
      shards.length < nodes &&
        `Summarized: ${shards.length} of ${grouped(nodes)} nodes, evenly spaced, with the smallest and the largest.`,
      `Each node has ${fewest < most ? `${grouped(fewest)} to ` : ''}${counted(most, 'row')}.`,
      labels.length > 0 &&
        `The shade is a label's share of the node's rows, from 0 to ${percent(this.largestFraction)}.`,
    ]
      .filter(Boolean)
      .join(' ');
  }

  rows(): CsvValue[][] {
    const hasNames = this.shards[0].name !== undefined;
    return [
      ['node', ...(hasNames ? ['name'] : []), 'rows', ...this.labels],
      ...this.shards.map(({ node, name, rows, counts = [] }) => [
        node,
        ...(hasNames ? [name] : []),
        rows,
        ...counts,
      ]),
    ];
  }

  draw(into: HTMLElement): void {
    const { shards, labels } = this;
    const { accent, muted, text, card } = colours();
    const width = into.clientWidth;
    const height = Math.max(PICTURE_HEIGHT, BARS_HEIGHT + FOOT_HEIGHT + 14 * labels.length);
    const barsHeight = labels.length > 0 ? BARS_HEIGHT : height - FOOT_HEIGHT;
    const most = Math.max(...shards.map(({ rows }) => rows));
    const names = labels.map((label) => shortened(label, 20));
    const left = 12 + LETTER_WIDTH * Math.max(4, ...[...names, grouped(most)].map(({ length }) => length));
    const [cellWidth, cellHeight] = [
      (width - left) / shards.length,
      (height - barsHeight - FOOT_HEIGHT) / labels.length,
    ];
    const gap = cellWidth > 8 ? 1 : 0;
    const write = (x: number, y: number, words: string, anchor: string, fill: string = muted): SVGElement =>
      svg('text', { x, y, dy: '.35em', 'text-anchor': anchor, fill, 'pointer-events': 'none' }, words);
    const tickOf = ({ node, name }: Shard): string => shortened(name ?? grouped(node), 16);
    const tickWidth = 8 + LETTER_WIDTH * Math.max(...shards.map((shard) => tickOf(shard).length));
    const showsCounts = cellWidth > 6 + LETTER_WIDTH * grouped(most).length && cellHeight > 16;

    const drawing = svg('svg', {
      width,
      height,
      'font-family': FONT,
      'font-size': 12,
      'shape-rendering': 'crispEdges',
    });
    for (const [column, shard] of shards.entries()) {
      const { node, name, rows, counts = [] } = shard;
      const [x, middle] = [left + column * cellWidth, left + (column + 0.5) * cellWidth];
      const who = `node ${node}${name === undefined ? '' : ` (${name})`}`;
      const box = (y: number, tall: number, fill: string, opacity: number, words: string): SVGElement =>
        svg('rect', {
          x,
          y,
          width: cellWidth - gap,
          height: tall,
          fill,
          'fill-opacity': opacity,
          'aria-label': words,
        });
      const bar = Math.max(((barsHeight - 12) * rows) / most, 1);
      drawing.append(box(barsHeight - 6 - bar, bar, muted, 0.55, `${who}: ${counted(rows, 'row')}`));
      for (const [row, count] of counts.entries()) {
        const [y, intensity] = [barsHeight + row * cellHeight, count / rows / this.largestFraction];
        const words = `${who}, ${labels[row]}: ${grouped(count)} of ${counted(rows, 'row')}`;
        drawing.append(box(y, cellHeight - gap, accent, 0.04 + 0.96 * intensity, words));
        if (showsCounts && count > 0)
          drawing.append(
            write(middle, y + cellHeight / 2, grouped(count), 'middle', intensity > 0.65 ? card : text),
          );
      }
      if (
        column % Math.ceil((cellWidth > tickWidth ? 1 : 2 * tickWidth) / cellWidth) === 0 &&
        middle + tickWidth / 2 <= width + 4
      )
        drawing.append(write(middle, height - FOOT_HEIGHT + 12, tickOf(shard), 'middle'));
    }
    drawing.append(
      write(left - 8, 8, grouped(most), 'end'),
      write(left - 8, barsHeight / 2 + 2, 'rows', 'end'),
      ...names.map((name, row) => write(left - 8, barsHeight + (row + 0.5) * cellHeight, name, 'end')),
      write((left + width) / 2, height - 9, 'node', 'middle'),
    );
    showLabelsOnHover(drawing);
    into.replaceChildren(drawing);
  }
}
