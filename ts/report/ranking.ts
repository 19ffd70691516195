// Ranks experiments, and says whether there is a winner. An experiment is one set of options, run at one or more
// seeds: a sweep's combination, or a single run in a comparison.

import type { FlatOptions } from '../options/stored.js';
import { reachesGoal } from '../run/session/metrics.js';
import { scoreText } from '../support/figures.js';
import { sum } from '../support/numbers.js';
import { grouped, listed, rounded } from '../support/wording.js';
import { differencesInData, hasAutoRate, settingsOf } from './differences.js';
import { compareBy, MEASURE_NAMES, MEASURES, type Measure, mainScore, measureText } from './measures.js';
import { hasDiverged, type RunRecord } from './saved.js';

/** Relative tolerances for a tie. Losses carry float32's rounding, and other measures only the rounding of a mean. */
const [LOSS_TIE, COUNT_TIE] = [1e-6, 1e-12];

interface SeedStats {
  readonly mean: number;
  /** The sample standard deviation; null for one seed. */
  readonly deviation: number | null;
}

/** One experiment's row in a ranking. Its measures are over the seeds that finished. sweep.json stores these fields. */
export interface RankedExperiment extends Readonly<Partial<Record<Measure, SeedStats>>> {
  /** Its place within its group, from 1. Experiments that tie have the same rank. */
  readonly rank: number;
  /** Its group of comparable experiments, from 1. Set only if the experiments differ in their data or task. */
  readonly group?: number;
  readonly protocol?: string;
  /** Its values of the options that differ between the experiments. */
  readonly settings: FlatOptions;
  readonly hasAutoRate: boolean;
  readonly finished: number;
  readonly diverged: number;
  /** With `eval.stopAt`: how many seeds reached that goal. */
  readonly reached?: number;
  /** Set if the nodes' measures are means over only some of the nodes. */
  readonly nodeSample?: { readonly scored: number; readonly nodes: number };
  readonly warnings: readonly string[];
}

export interface RankingBasis {
  readonly rankedBy: Measure;
  /** The `eval.stopAt` of the runs, if all had the same one. */
  readonly goal?: number;
  /** The differences in data or task between the groups, if there are several. */
  readonly unlike?: readonly string[];
}

type Unranked = Omit<RankedExperiment, 'rank'>;

function seedStatsOf(values: readonly number[]): SeedStats {
  // Sums offsets from the first value, so that equal values have exactly that mean and a deviation of 0.
  const mean = values[0] + sum(values.map((value) => value - values[0])) / values.length;
  const squares = sum(values.map((value) => (value - mean) ** 2));
  return { mean, deviation: values.length > 1 ? Math.sqrt(squares / (values.length - 1)) : null };
}

function goalOf({ resolved }: RunRecord): number | undefined {
  return resolved['eval.stopAt'] as number | undefined;
}

/**
 * @param scoresNodes If true, nodes that have no models of their own get the score of the server's, which is the
 * one they use.
 */
function summarizeSeeds(seeds: readonly RunRecord[], settings: FlatOptions, scoresNodes: boolean): Unranked {
  const [first] = seeds;
  const summaries = seeds.map(({ summary }) => summary).filter((summary) => summary !== undefined);
  const measures = MEASURES.flatMap((measure) => {
    const field =
      scoresNodes && first && !first.hasNodeModels ? measure.replace('nodeTest', 'test') : measure;
    const values = summaries.map((summary) => summary[field]);
    return values.length > 0 && values.every(Number.isFinite)
      ? [[measure, seedStatsOf(values as number[])]]
      : [];
  });
  const goal = first && goalOf(first);
  const nodes = Number(first?.resolved.nodes);
  const scored = Math.min(
    ...summaries.map((summary) => (Array.isArray(summary.nodes) ? summary.nodes.length : nodes)),
  );
  return {
    protocol: first?.resolved['sync.protocol'],
    settings,
    hasAutoRate: first !== undefined && hasAutoRate(first),
    finished: summaries.length,
    diverged: seeds.filter(hasDiverged).length,
    reached:
      goal === undefined ? undefined : summaries.filter((summary) => reachesGoal(summary, goal)).length,
    ...Object.fromEntries(measures),
    nodeSample: scored < nodes ? { scored, nodes } : undefined,
    warnings: [...new Set(seeds.flatMap(({ warnings }) => warnings))],
  };
}

/**
 * Groups the experiments whose scores are comparable, numbering from 1, and lists how the groups differ. An
 * experiment with no run yet joins the first group.
 */
function groupsOf(experiments: readonly (readonly RunRecord[])[]): { groups: number[]; unlike: string[] } {
  const leaders: (readonly RunRecord[])[] = [];
  const unlike = new Set<string>();
  const groups = experiments.map((seeds) => {
    if (seeds.length === 0) return 1;
    const index = leaders.findIndex((leader) => {
      const other = leader.find(({ resolved }) => resolved.seed === seeds[0].resolved.seed) ?? leader[0];
      const differences = differencesInData(seeds[0], other);
      for (const difference of differences) unlike.add(difference);
      return differences.length === 0;
    });
    return index < 0 ? leaders.push(seeds) : index + 1;
  });
  return { groups, unlike: [...unlike] };
}

/**
 * Whether some runs have a server and others do not. `bytesSent` omits a server's traffic, so it is then an
 * unfair measure.
 */
export function mixesProtocols(protocols: readonly unknown[]): boolean {
  return protocols.includes('server') && protocols.some((protocol) => protocol && protocol !== 'server');
}

/** Returns a comparator, which is negative if `a` is the better and 0 for a tie. */
function comparer(measure: Measure, score: Measure): (a: Unranked, b: Unranked) => number {
  // A mean over only the surviving seeds would be too good, so the fraction that failed is compared first.
  const failures = ({ finished, diverged, reached = finished }: Unranked): number =>
    finished + diverged === 0 ? 3 : finished === 0 ? 2 : 1 - reached / (finished + diverged);
  return (a, b) => {
    // If neither reached the goal, their costs do not tell which came closer, so their scores are compared.
    const by = a.reached === 0 && b.reached === 0 && !/Accuracy|Loss/.test(measure) ? score : measure;
    const [own, other] = [a[by]?.mean ?? 0, b[by]?.mean ?? 0];
    const isTie =
      Math.abs(own - other) <= (by.endsWith('Loss') ? LOSS_TIE : COUNT_TIE) * Math.abs(own + other);
    return (
      Number(!a[measure]) - Number(!b[measure]) ||
      failures(a) - failures(b) ||
      (isTie ? 0 : compareBy(by, own, other))
    );
  };
}

/**
 * @param experiments For each experiment, its runs that have finished or diverged.
 * @param shownKeys Options that `settings` must have, even if they do not differ.
 * @param chosen The measure that the user asked to rank by.
 * @returns `ranked` is in the order of `experiments`, not sorted.
 */
export function rankExperiments(
  experiments: readonly (readonly RunRecord[])[],
  shownKeys: readonly string[],
  chosen?: Measure,
): RankingBasis & { ranked: RankedExperiment[] } {
  const runs = experiments.flat();
  const scoresNodes =
    chosen?.startsWith('node') || runs.some(({ summary }) => summary?.nodeTestLoss !== undefined);
  const settings = settingsOf(experiments, shownKeys);
  const { groups, unlike } = groupsOf(experiments);
  const rows = experiments.map((seeds, at) => summarizeSeeds(seeds, settings[at], scoresNodes));
  const goals = [...new Set(runs.map(goalOf))];
  const goal = goals.length === 1 ? goals[0] : undefined;
  const score = mainScore((measure) => rows.every((row) => row.finished === 0 || row[measure]));
  // Runs that stop at the same goal all end at about that score, so they are ranked by the bytes that it took.
  const cost = mixesProtocols(rows.map(({ protocol }) => protocol)) ? 'bytesTotal' : 'bytesSent';
  const rankedBy = chosen ?? (goal !== undefined && rows.some(({ reached }) => reached) ? cost : score);

  const compare = comparer(rankedBy, score);
  const ranked: RankedExperiment[] = [];
  const order = [...rows.keys()].sort((a, b) => groups[a] - groups[b] || compare(rows[a], rows[b]));
  let groupStart = 0;
  for (const [place, at] of order.entries()) {
    const before = order[place - 1];
    if (groups[before] !== groups[at]) groupStart = place;
    const isTied = place > groupStart && compare(rows[before], rows[at]) === 0;
    const group = unlike.length > 0 ? groups[at] : undefined;
    ranked[at] = { rank: isTied ? ranked[before].rank : place - groupStart + 1, group, ...rows[at] };
  }
  return { rankedBy, goal, unlike: unlike.length > 0 ? unlike : undefined, ranked };
}

/** Formats a measure as its mean ± its deviation over the seeds. */
export function meanText(experiment: RankedExperiment, measure: Measure): string {
  const { [measure]: stats, nodeSample } = experiment;
  if (!stats) return '–';
  const { mean, deviation } = stats;
  const sample =
    nodeSample && measure.startsWith('node')
      ? ` (${grouped(nodeSample.scored)} of ${grouped(nodeSample.nodes)} nodes)`
      : '';
  if (deviation === null) return measureText(measure, mean) + sample;
  const margin = measure.endsWith('Accuracy')
    ? (100 * deviation).toFixed(2)
    : measure.endsWith('Loss') || deviation === 0
      ? rounded(deviation, 2)
      : measureText(measure, deviation);
  return `${measureText(measure, mean)} ± ${margin}${sample}`;
}

/**
 * Says why no experiment can be called the winner, or returns undefined if one can. At least one must have
 * finished.
 *
 * @param noun What the experiments are called, in the plural.
 */
export function whyNoWinner<Row extends RankedExperiment>(
  { rankedBy, goal, unlike }: RankingBasis,
  rows: readonly Row[],
  noun: string,
  nameOf: (row: Row) => string,
): string | undefined {
  const scored = rows.filter(({ finished }) => finished > 0);
  const [count, measure] = [grouped(rows.length), MEASURE_NAMES[rankedBy]];
  if (unlike)
    return `These ${count} ${noun} had different data or tasks (${listed(unlike)}), so their scores are not comparable and there is no winner.`;
  if (goal !== undefined && scored.every(({ reached }) => reached === 0)) {
    const field = scored[0].testAccuracy ? 'testAccuracy' : 'testLoss';
    return `No run reached the goal, a ${MEASURE_NAMES[field]} of ${scoreText(field, goal)}, so there is no winner.`;
  }
  const lacking = scored.filter((row) => !row[rankedBy]).length;
  if (lacking > 0)
    return `${grouped(lacking)} of the ${count} ${noun} have no ${measure}, so there is no winner by it.`;
  const leaders = scored.filter((row) => row.rank === 1);
  if (leaders.length === 1) return undefined;
  return `By ${measure}, ${listed(leaders.map(nameOf), 'and', 4)} tie at ${meanText(leaders[0], rankedBy)}.`;
}
