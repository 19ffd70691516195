// The chart of one score, with every line that is switched on. uPlot draws it.
import uPlot from 'uplot';
import type { CsvValue } from '../../support/csv.js';
import { scoreText } from '../../support/figures.js';
import { rounded } from '../../support/wording.js';
import { type Axis, axisFor, compact, type Span, spanOf } from './axis.js';
import { PICTURE_HEIGHT, type Picture } from './card.js';
import { html } from './dom.js';
import { colours, FONT } from './theme.js';
import { hideTooltip, showTooltip } from './tooltip.js';
import { colourOf, isShown, type Line, type LineStyle, swatchOf, type View, X_AXES } from './view.js';

/**
 * uPlot's mode in which each series has its own x values. Runs need that, since they differ in bytes and rows
 * per round.
 */
const FACETED = 2;
/** If no line has more points than this, each point gets a dot. */
const FEW_POINTS = 25;
const MOST_TOOLTIP_LINES = 24;

interface Point {
  readonly x: number;
  readonly y: number;
  readonly low?: number;
  readonly high?: number;
}

interface Series {
  readonly line: Line;
  readonly points: readonly Point[];
}

function nearestIndex(xs: ArrayLike<number>, x: number): number {
  let nearest = 0;
  for (let at = 1; at < xs.length; at++) if (Math.abs(xs[at] - x) <= Math.abs(xs[nearest] - x)) nearest = at;
  return nearest;
}

function extentOf({ y, low = y, high = y }: Point): number[] {
  return [low, y, high];
}

/** The points within a span of x, or else the two on either side of it. */
function pointsWithin({ points }: Series, [from, to]: Span): readonly Point[] {
  const inside = points.filter(({ x }) => x >= from && x <= to);
  const next = points.findIndex(({ x }) => x >= from);
  return inside.length > 1 || next <= 0 ? inside : points.slice(next - 1, next + inside.length + 1);
}

function axisOptions(
  axis: Axis,
  label: (value: number) => string,
  spacing: number,
  side: 'width' | 'height',
): uPlot.Axis {
  const { muted, rule } = colours();
  return {
    stroke: muted,
    font: `12px ${FONT}`,
    labelFont: `12px ${FONT}`,
    grid: { stroke: rule, width: 1 },
    ticks: { show: false },
    splits: (plot, _, low, high) => axis.ticks([low, high], Math.max(plot[side] / spacing, 3)),
    values: (_, ticks) => ticks.map((tick) => label(axis.valueAt(tick))),
  };
}

export class Chart implements Picture {
  readonly title: string;
  readonly hasOnlyDrawnRows: boolean;
  private readonly field: string;
  private readonly view: View;
  private readonly onZoom: (span?: Span) => void;
  private plot?: uPlot;

  constructor(title: string, field: string, view: View, isThinned: boolean, onZoom: (span?: Span) => void) {
    this.hasOnlyDrawnRows = isThinned;
    this.title = title;
    this.field = field;
    this.view = view;
    this.onZoom = onZoom;
  }

  legend(): LineStyle[] {
    return this.series().map(({ line }) => line);
  }

  rows(): CsvValue[][] {
    const series = this.series('whole');
    const hasBands = series.some(({ points }) => points[0].low !== undefined);
    return [
      ['series', this.view.x, this.field, ...(hasBands ? ['lowest', 'highest'] : [])],
      ...series.flatMap(({ line, points }) =>
        points.map(({ x, y, low, high }) => [line.label, x, y, ...(hasBands ? [low, high] : [])]),
      ),
    ];
  }

  draw(into: HTMLElement): void {
    const { view } = this;
    const isAccuracy = this.field.endsWith('Accuracy');
    const isLogY = view.isLogY && !isAccuracy;
    // The first in the legend lies on top.
    const whole = this.series().reverse();
    const series = whole
      .map(({ line, points }) => ({
        line,
        points: points.filter(({ x, y }) => (!view.isLogX || x > 0) && (!isLogY || y > 0)),
      }))
      .filter(({ points }) => points.length > 0);
    const xs = whole.flatMap(({ points }) => points.map(({ x }) => x));
    const ys = series.flatMap((each) =>
      (view.zoom ? pointsWithin(each, view.zoom) : each.points).flatMap(extentOf),
    );
    const [xAxis, yAxis] = [axisFor(view.isLogX, spanOf(xs)[1]), axisFor(isLogY, spanOf(ys)[1])];
    const [xSpan, ySpan] = [spanOf((view.zoom ?? xs).map(xAxis.place)), spanOf(ys.map(yAxis.place), 0.04)];
    const data = series.map(({ points }) => [
      points.map(({ x }) => xAxis.place(x)),
      points.map(({ y }) => yAxis.place(y)),
    ]);
    // A line has no value beyond its own ends.
    const indexAt = (index: number, x: number): number | null => {
      const own = data[index]?.[0] ?? [];
      const slack = (xSpan[1] - xSpan[0]) / 50;
      return x >= own[0] - slack && x <= own[own.length - 1] + slack ? nearestIndex(own, x) : null;
    };
    const facets = [{ scale: 'x' }, { scale: 'y' }];
    const xTick = (value: number): string =>
      view.x === 'round' && Math.abs(value - Math.round(value)) > 1e-6 ? '' : X_AXES[view.x].tick(value);
    const options: uPlot.Options = {
      mode: FACETED,
      width: into.clientWidth,
      height: PICTURE_HEIGHT,
      padding: [10, 22, 0, 0],
      legend: { show: false },
      scales: { x: { time: false, range: () => [...xSpan] }, y: { range: () => [...ySpan] } },
      axes: [
        {
          ...axisOptions(xAxis, xTick, 75, 'width'),
          label: X_AXES[view.x].title,
          size: 26,
          labelSize: 20,
        },
        {
          ...axisOptions(
            yAxis,
            isAccuracy ? (value) => `${rounded(100 * value, 6)}%` : compact,
            42,
            'height',
          ),
          size: (_, labels) => 14 + 7 * Math.max(3, ...(labels ?? []).map(({ length }) => length)),
        },
      ],
      series: [
        {},
        ...series.map(({ line }) => ({
          facets,
          label: line.label,
          stroke: colourOf(line),
          width: line.width,
          alpha: line.alpha ?? 1,
          dash: line.dash.map((length) => length * devicePixelRatio),
          paths: uPlot.paths.linear?.(),
          pxAlign: 0,
          points: { show: false },
        })),
        // uPlot needs one series, also when all are switched off.
        ...(series.length === 0 ? [{ facets }] : []),
      ],
      cursor: {
        y: false,
        drag: { x: true, y: false, setScale: false, dist: 4 },
        points: { size: 7, fill: (_, index) => (series[index - 1] ? colourOf(series[index - 1].line) : '') },
        dataIdx: (plot, index) => indexAt(index - 1, plot.posToVal(plot.cursor.left ?? 0, 'x')),
        bind: { dblclick: () => null },
      },
      hooks: {
        drawAxes: [(plot) => this.drawUnderlay(plot, series, xAxis, yAxis)],
        setCursor: [(plot) => this.showValues(plot, series, indexAt)],
        setSelect: [
          (plot) => {
            const { left, width } = plot.select;
            const valueAt = (position: number): number => xAxis.valueAt(plot.posToVal(position, 'x'));
            const span: Span = [valueAt(left), valueAt(left + width)];
            // After uPlot is done with the event, since zooming replaces the plot.
            if (width > 0) queueMicrotask(() => this.onZoom(span));
          },
        ],
      },
    };
    this.plot?.destroy();
    const all = [null, ...(series.length === 0 ? [[[], []]] : data)];
    this.plot = new uPlot(options, all as unknown as uPlot.AlignedData, into);
    this.plot.over.addEventListener('dblclick', () => this.onZoom());
    // Exposes the plot, so that tests and other scripts can read what is drawn.
    Object.assign(into, { plot: this.plot });
  }

  private series(part: 'curves' | 'whole' = 'curves'): Series[] {
    return this.view.lines
      .filter(isShown)
      .map((line) => {
        const { values = [], low, high } = line[part][line.prefix + this.field] ?? {};
        const xs = line[part][this.view.x]?.values ?? [];
        const points = values.flatMap((y, at) => {
          const x = xs[at] ?? null;
          return x === null || y === null
            ? []
            : { x, y, low: low?.[at] ?? undefined, high: high?.[at] ?? undefined };
        });
        return { line, points };
      })
      .filter(({ points }) => points.length > 0);
  }

  /** Draws the shaded bands, and the dots of lines with few points. */
  private drawUnderlay(plot: uPlot, series: readonly Series[], xAxis: Axis, yAxis: Axis): void {
    const { ctx: context, bbox } = plot;
    const pixelOf = (x: number, y: number): [number, number] => [
      plot.valToPos(xAxis.place(x), 'x', true),
      Math.min(plot.valToPos(yAxis.place(y), 'y', true), 1e6),
    ];
    const isSparse = series.every(({ points }) => points.length <= FEW_POINTS);
    const radius = 2.5 * devicePixelRatio;
    context.save();
    context.clip(
      new Path2D(
        `M${bbox.left - radius} ${bbox.top}h${bbox.width + 2 * radius}v${bbox.height}H${bbox.left - radius}z`,
      ),
    );
    for (const { line, points } of series) {
      context.fillStyle = colourOf(line);
      const band = new Path2D();
      for (const { x, y, high } of points) band.lineTo(...pixelOf(x, high ?? y));
      for (const { x, y, low } of points.toReversed()) band.lineTo(...pixelOf(x, low ?? y));
      context.globalAlpha = 0.16 * (line.alpha ?? 1);
      context.strokeStyle = colourOf(line);
      context.lineWidth = devicePixelRatio;
      context.setLineDash([]);
      if (points[0].low !== undefined) {
        context.fill(band);
        // The outline keeps a spike narrower than a pixel in sight.
        context.stroke(band);
      }
      context.globalAlpha = line.alpha ?? 1;
      for (const { x, y } of isSparse || points.length === 1 ? points : []) {
        context.beginPath();
        context.arc(...pixelOf(x, y), radius, 0, 2 * Math.PI);
        context.fill();
      }
    }
    context.restore();
  }

  private showValues(
    plot: uPlot,
    series: readonly Series[],
    indexAt: (index: number, x: number) => number | null,
  ): void {
    const { left = -1, top = -1 } = plot.cursor;
    const found = series
      .flatMap(({ line, points }, index) => {
        const at = left < 0 ? null : indexAt(index, plot.posToVal(left, 'x'));
        return at === null ? [] : { line, ...points[at] };
      })
      .sort((a, b) => b.y - a.y);
    if (found.length === 0) {
      hideTooltip();
      return;
    }
    const xText = X_AXES[this.view.x].text;
    const yText = (value: number | undefined): string => scoreText(this.field, value);
    const sharesX = found.every(({ x }) => x === found[0].x);
    const rows = found.slice(0, MOST_TOOLTIP_LINES).map(({ line, x, y, low, high }) => {
      const band = low === high ? '' : ` (${yText(low)} to ${yText(high)})`;
      const value = `${yText(y)}${band}${sharesX ? '' : ` at ${xText(x)}`}`;
      return html('div', {}, html('span', {}, swatchOf(line), line.label), html('span', {}, value));
    });
    const area = plot.over.getBoundingClientRect();
    const more = found.length > rows.length && `and ${found.length - rows.length} more`;
    showTooltip(area.left + left, area.top + top, sharesX && html('b', {}, xText(found[0].x)), ...rows, more);
  }
}
