// The content of a sweep's report.
import { basename } from 'node:path';
import { sum } from '../support/numbers.js';
import { counted, grouped } from '../support/wording.js';
import {
  type Column,
  type Content,
  type Curves,
  type Figure,
  shortened,
  type Trace,
  X_FIELDS,
} from './content.js';
import { extremeOf } from './curves.js';
import { columnsFor, MEASURE_NAMES, type Measure } from './measures.js';
import { labelOf, overlayOf } from './of-many.js';
import type { Departure } from './options.js';
import { rankingOf, remarkOn, type Standing, type SweepResult, spreadText } from './standings.js';

export function nameOf({ options }: Pick<Standing, 'options'>): string {
  return labelOf(options) || 'the given options';
}

/** The mean and the range of the seeds, at the rounds that all of them evaluated. */
export function acrossSeeds(seeds: readonly Curves[]): Curves {
  if (seeds.length === 1) return seeds[0];
  const places = seeds.map((curves) => new Map(curves.round.values.map((round, at) => [round, at])));
  const rounds = seeds[0].round.values.filter((round) => places.every((own) => own.has(round)));
  const columnOf = (name: string): Column => {
    const points = rounds.map((round) =>
      seeds.map((curves, seed) => curves[name]?.values[places[seed].get(round) ?? -1] ?? null),
    );
    const values = points.map((all) => (all.includes(null) ? null : sum(all as number[]) / all.length));
    if (X_FIELDS.some((field) => field === name)) return { values };
    const [low, high] = [Math.min, Math.max].map((pick) => points.map((all) => extremeOf(all, pick)));
    return { values, low, high };
  };
  return Object.fromEntries(Object.keys(seeds[0]).map((name) => [name, columnOf(name)]));
}

export function outcomeOfSweep({ combinations, seeds, rankedBy }: SweepResult): string {
  const [best] = combinations;
  const over = `over ${counted(seeds.length, 'seed')}`;
  if (best.finished === 0)
    return `None of the sweep's ${counted(combinations.length * seeds.length, 'run')} finished.`;
  const remark = remarkOn(best) && ` (${remarkOn(best)})`;
  const [measure, score] = [MEASURE_NAMES[rankedBy], spreadText(rankedBy, best[rankedBy]) + remark];
  if (combinations.length === 1) return `Mean ${measure} ${over}: ${score}.`;
  return `By ${measure}, the best of ${grouped(combinations.length)} combinations ${over} is ${shortened(nameOf(best))}: ${score}.`;
}

function figuresOf({ combinations, seeds, rankedBy }: SweepResult): Figure[] {
  const [best] = combinations;
  const total = combinations.length * seeds.length;
  const [finished, diverged] = (['finished', 'diverged'] as const).map((state) =>
    sum(combinations.map((standing) => standing[state])),
  );
  const measures = columnsFor((measure) => best[measure] !== undefined, [rankedBy]).filter(
    (measure, at) => at < 2 || measure === rankedBy || measure === 'bytesSent',
  );
  const figureOf = (measure: Measure): Figure => ({
    name: MEASURE_NAMES[measure],
    value: spreadText(measure, best[measure]),
    detail: shortened(nameOf(best)),
  });
  const detail = diverged > 0 ? `${grouped(diverged)} diverged` : undefined;
  return [
    ...measures.map(figureOf),
    { name: 'runs finished', value: `${grouped(finished)} of ${grouped(total)}`, detail },
  ];
}

/** `traces` and `departures` are those of the first combinations. */
export function contentOfSweep(
  result: SweepResult,
  traces: readonly Trace[],
  departures: readonly (readonly Departure[])[],
): Content {
  const overlay = overlayOf(rankingOf(result), traces, departures);
  const isPartial = result.combinations.some(({ runs }) => runs.some(({ state }) => state === 'pending'));
  const bands =
    'A line is the mean of the seeds that finished, as far as all of them went, and its band reaches from the lowest to the highest. The table has mean ± sample deviation.';
  return {
    title: shortened(`sweep · ${basename(result.output ?? '')}`),
    outcome: outcomeOfSweep(result),
    advice: isPartial
      ? 'The sweep was stopped before its end. Run it again with the same --output to go on.'
      : undefined,
    figures: figuresOf(result),
    ...overlay,
    notes: [...(result.seeds.length > 1 ? [bands] : []), ...overlay.notes],
    commands: result.command === undefined ? [] : [result.command],
  };
}
