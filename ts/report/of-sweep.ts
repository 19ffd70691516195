// The content of a sweep's report.
import { basename } from 'node:path';
import { sum } from '../support/numbers.js';
import { counted, grouped, shortened } from '../support/wording.js';
import { type Column, type Content, type Curves, type Figure, isXField, type Trace } from './content.js';
import { extremeOf } from './curves.js';
import { columnsFor, MEASURE_NAMES, type Measure } from './measures.js';
import type { NonDefaultOption } from './options.js';
import { asItem, overlayOf, warningsOf } from './overlay.js';
import { meanText, mixesProtocols, whyNoWinner } from './ranking.js';
import { nameOf, remarkOn, resultsTableOf, type SweepResult } from './sweep-result.js';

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
    if (isXField(name)) return { values };
    const [low, high] = [Math.min, Math.max].map((pick) => points.map((all) => extremeOf(all, pick)));
    return { values, low, high };
  };
  return Object.fromEntries(Object.keys(seeds[0]).map((name) => [name, columnOf(name)]));
}

function runCountOf({ combinations }: SweepResult): number {
  return sum(combinations.map(({ runs }) => runs.length));
}

function whyNoBest(result: SweepResult): string | undefined {
  const { combinations } = result;
  if (combinations.every(({ finished }) => finished === 0))
    return `None of the sweep's ${counted(runCountOf(result), 'run')} finished.`;
  return whyNoWinner(result, combinations, 'combinations', (combination) =>
    asItem(shortened(nameOf(combination), 60)),
  );
}

export function outcomeOfSweep(result: SweepResult): string {
  const problem = whyNoBest(result);
  if (problem) return problem;
  const { combinations, rankedBy } = result;
  const [best] = combinations;
  const over = `over ${counted(best.runs.length, 'seed')}`;
  const remark = remarkOn(best) && ` (${remarkOn(best)})`;
  const [measure, score] = [MEASURE_NAMES[rankedBy], meanText(best, rankedBy) + remark];
  if (combinations.length === 1) return `Mean ${measure} ${over}: ${score}.`;
  return `By ${measure}, the best of ${grouped(combinations.length)} combinations ${over} is ${shortened(nameOf(best))}: ${score}.`;
}

function figuresOf(result: SweepResult): Figure[] {
  const { combinations, rankedBy } = result;
  const [best] = combinations;
  const total = runCountOf(result);
  const [finished, diverged] = (['finished', 'diverged'] as const).map((state) =>
    sum(combinations.map((combination) => combination[state])),
  );
  const isMixed = mixesProtocols(combinations.map(({ protocol }) => protocol));
  const measures = columnsFor((measure) => best[measure] !== undefined, [rankedBy], isMixed).filter(
    (measure, at) => at < 2 || measure === rankedBy || measure === (isMixed ? 'bytesTotal' : 'bytesSent'),
  );
  const figureOf = (measure: Measure): Figure => ({
    name: MEASURE_NAMES[measure],
    value: meanText(best, measure),
    detail: shortened(nameOf(best)),
  });
  const detail = diverged > 0 ? `${grouped(diverged)} diverged` : undefined;
  return [
    ...(whyNoBest(result) ? [] : measures.map(figureOf)),
    { name: 'runs finished', value: `${grouped(finished)} of ${grouped(total)}`, detail },
  ];
}

/** `traces` and `nonDefaults` cover only the first combinations, as many as are drawn. */
export function contentOfSweep(
  result: SweepResult,
  traces: readonly Trace[],
  nonDefaults: readonly (readonly NonDefaultOption[])[],
): Content {
  const overlay = overlayOf(
    resultsTableOf(result),
    traces,
    nonDefaults,
    result.combinations.map(({ protocol }) => protocol),
  );
  const isPartial = result.combinations.some(({ runs }) => runs.some(({ state }) => state === 'pending'));
  const bands =
    'A line is the mean of the seeds that finished, as far as all of them went, and its band reaches from the lowest to the highest. The table has mean ± sample deviation.';
  return {
    title: shortened(`sweep · ${basename(result.output ?? '')}`),
    outcome: outcomeOfSweep(result),
    advice: isPartial
      ? 'The sweep was stopped before its end. Run it again with the same --output to go on.'
      : undefined,
    warnings: warningsOf(result.combinations, nameOf),
    figures: figuresOf(result),
    ...overlay,
    notes: [...(result.seeds.length > 1 ? [bands] : []), ...overlay.notes],
    commands: [...(result.earlierCommands ?? []), result.command].filter((command) => command !== undefined),
  };
}
