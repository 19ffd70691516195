// Ranks experiments, each made of one or more seeds, and says whether there is a winner. Sweeps and
// comparisons both come through here.

import type { FlatOptions } from '../options/stored.js';
import { reachesGoal } from '../run/session/metrics.js';
import { scoreText } from '../support/figures.js';
import { sum } from '../support/numbers.js';
import { grouped, listed, rounded } from '../support/wording.js';
import { differencesInData, hasAutoRate, settingsOf } from './differences.js';
import { compareBy, MEASURE_NAMES, MEASURES, type Measure, mainScore, measureText } from './measures.js';
import { hasDiverged, type RunRecord, usesServer } from './saved.js';

/** Losses this close differ by float32's rounding; other measures only by that of a mean. */
const [LOSS_TIE, COUNT_TIE] = [1e-6, 1e-12];

interface SeedStats {
  readonly mean: number;
  /** The sample deviation; null for one seed. */
  readonly deviation: number | null;
}

/** One experiment. Its measures are over the seeds that finished. */
export interface RankedExperiment extends Readonly<Partial<Record<Measure, SeedStats>>> {
  /** Within its group, and shared by those that tie. */
  readonly rank: number;
  /** From 1, where the experiments had unlike data. */
  readonly group?: number;
  readonly protocol?: string;
  /** Its values of the options that differ between the experiments. */
  readonly settings: FlatOptions;
  readonly hasAutoRate: boolean;
  readonly finished: number;
  readonly diverged: number;
  /** With `eval.stopAt`: how many seeds got there. */
  readonly reached?: number;
  /** Where the nodes' measures are means over only some of them. */
  readonly nodeSample?: { readonly scored: number; readonly nodes: number };
  readonly warnings: readonly string[];
}

export interface RankingBasis {
  readonly rankedBy: Measure;
  /** Where all had the same one. */
  readonly goal?: number;
  /** What sets the groups apart, if there are several. */
  readonly unlike?: readonly string[];
}

type Unranked = Omit<RankedExperiment, 'rank'>;

function seedStatsOf(values: readonly number[]): SeedStats {
  // From the first value, so that equal values have just that mean, and no deviation.
  const mean = values[0] + sum(values.map((value) => value - values[0])) / values.length;
  const squares = sum(values.map((value) => (value - mean) ** 2));
  return { mean, deviation: values.length > 1 ? Math.sqrt(squares / (values.length - 1)) : null };
}

function goalOf({ resolved }: RunRecord): number | undefined {
  return resolved['eval.stopAt'] as number | undefined;
}

/** @param scoresNodes Gives a server's nodes the score of its model, which is the one that they use. */
function summarizeSeeds(seeds: readonly RunRecord[], settings: FlatOptions, scoresNodes: boolean): Unranked {
  const [first] = seeds;
  const summaries = seeds.map(({ summary }) => summary).filter((summary) => summary !== undefined);
  const measures = MEASURES.flatMap((measure) => {
    const field = scoresNodes && first && usesServer(first) ? measure.replace('nodeTest', 'test') : measure;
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

/** Each experiment's group, from 1, and what sets the groups apart. One with no run yet joins the first. */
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

/** Whether servers stand beside peers, so that `bytesSent` would flatter them. */
export function mixesProtocols(protocols: readonly unknown[]): boolean {
  return protocols.includes('server') && protocols.some((protocol) => protocol && protocol !== 'server');
}

/** Negative if `a` is the better, and 0 for a tie. */
function comparer(measure: Measure, score: Measure): (a: Unranked, b: Unranked) => number {
  // A mean over the seeds that happened to survive would flatter, so failures count first.
  const failures = ({ finished, diverged, reached = finished }: Unranked): number =>
    finished + diverged === 0 ? 3 : finished === 0 ? 2 : 1 - reached / (finished + diverged);
  return (a, b) => {
    // What a miss cost says nothing of how near it came.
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
 * @param experiments For each, the runs that have finished or diverged.
 * @param shownKeys Options that `settings` must have, also if they do not differ.
 * @returns The placings, in the order of `experiments`.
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
  // Runs that stop at one score differ only in what it cost them.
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
 * Why no experiment can be called the winner, if none can. Some must have finished.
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
