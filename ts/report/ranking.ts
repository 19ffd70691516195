// Ranks experiments, and says whether there is a winner. An experiment is one set of options, run at one or more
// seeds: a sweep's combination, or a single run in a comparison.

import type { FlatOptions } from '../options/stored.js';
import { reachesGoal } from '../run/session/metrics.js';
import { grouped, listed, rounded } from '../support/wording.js';
import { differencesInData, hasAutoRate, settingsOf } from './differences.js';
import {
  compareBy,
  type HasMeasure,
  isCost,
  isOnValidationRows,
  MEASURE_NAMES,
  MEASURES,
  type Measure,
  mainScore,
  measureIn,
  measureText,
  unitOf,
} from './measures.js';
import { hasDiverged, hasSimulatedPrivacy, type RunRecord } from './saved.js';
import { type SeedStats, seedStatsOf } from './statistics.js';

/** Relative tolerances for a tie. Losses carry float32's rounding, and other measures only the rounding of a mean. */
const [LOSS_TIE, COUNT_TIE] = [1e-6, 1e-12];

export type MeasureStats = Readonly<Partial<Record<Measure, SeedStats>>>;

/** One experiment's row in a table. Its measures are over the seeds that finished. sweep.json stores these fields. */
export interface Experiment extends MeasureStats {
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
  /** Set if its nodes keep models that are not meant to agree, so that the run's model is not the one they use. */
  readonly isPersonalized?: true;
  /** Set if it has an ε whose noise followed from a seed. */
  readonly isSimulated?: true;
  readonly warnings: readonly string[];
}

export interface RankedExperiment extends Experiment {
  /** Its place within its group, from 1. Experiments that tie have the same rank. */
  readonly rank: number;
}

export interface RankingBasis {
  readonly rankedBy: Measure;
  /** The `eval.stopAt` of the runs, if all had the same one. */
  readonly goal?: number;
  /** The differences in data or task between the groups, if there are several. */
  readonly unlike?: readonly string[];
}

function goalOf({ resolved }: RunRecord): number | undefined {
  return resolved['eval.stopAt'] as number | undefined;
}

/** A finished run's measure. Nodes that have no models of their own get the score of the server's, which they use. */
export function measureOfRun({ summary, hasNodeModels }: RunRecord, measure: Measure): number | undefined {
  const field = hasNodeModels ? measure : measure.replace(/^node(.)/, (_, first) => first.toLowerCase());
  return measureIn(summary, field as Measure);
}

/** The mean and the deviation of each measure that all of the seeds have. */
export function statsOver<Seed>(
  seeds: readonly Seed[],
  read: (seed: Seed, measure: Measure) => number | undefined,
): MeasureStats {
  const entries = MEASURES.flatMap((measure) => {
    const values = seeds.map((seed) => read(seed, measure));
    return values.length > 0 && !values.includes(undefined)
      ? [[measure, seedStatsOf(values as number[])]]
      : [];
  });
  return Object.fromEntries(entries);
}

/** Whether a table of these runs has the nodes' measures, which for a server's nodes only repeat its own. */
export function scoresNodes(runs: readonly RunRecord[], chosen: Measure | undefined): boolean {
  const hasOwn = ({ summary }: RunRecord): boolean =>
    (summary?.nodeTestLoss ?? summary?.nodeValidationLoss) !== undefined;
  return chosen?.startsWith('node') || runs.some(hasOwn);
}

export function summarizeSeeds(
  seeds: readonly RunRecord[],
  settings: FlatOptions,
  withNodes: boolean,
): Experiment {
  const [first] = seeds;
  const finished = seeds.filter(({ summary }) => summary);
  const summaries = seeds.map(({ summary }) => summary).filter((summary) => summary !== undefined);
  const protocol = first?.resolved['sync.protocol'] as string | undefined;
  const goal = first && goalOf(first);
  const nodes = Number(first?.resolved.nodes);
  const scored = Math.min(
    ...summaries.map((summary) => (Array.isArray(summary.nodes) ? summary.nodes.length : nodes)),
  );
  return {
    protocol,
    settings,
    hasAutoRate: first !== undefined && hasAutoRate(first),
    finished: summaries.length,
    diverged: seeds.filter(hasDiverged).length,
    reached:
      goal === undefined ? undefined : summaries.filter((summary) => reachesGoal(summary, goal)).length,
    ...statsOver(finished, (run, measure) =>
      withNodes || !measure.startsWith('node') ? measureOfRun(run, measure) : undefined,
    ),
    nodeSample: scored < nodes ? { scored, nodes } : undefined,
    isSimulated:
      finished.some((run) => run.summary?.epsilon !== undefined && hasSimulatedPrivacy(run)) || undefined,
    isPersonalized: protocol === 'none' || (protocol === 'server' && first.hasNodeModels) || undefined,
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

export function hasClasses(row: MeasureStats): boolean {
  return row.trainAccuracy !== undefined;
}

/** Names a measure. A held-out score is called an accuracy or a loss, unless the rows have both. */
export function measureName(
  measure: Measure,
  rows: readonly (MeasureStats & Pick<Experiment, 'isSimulated'>)[],
): string {
  const units = new Set(rows.filter((row) => row[measure]).map((row) => unitOf(measure, hasClasses(row))));
  if (measure === 'epsilon' && rows.some(({ isSimulated }) => isSimulated)) return 'simulated ε';
  return MEASURE_NAMES[measure].replace('score', units.size === 1 ? [...units][0] : 'score');
}

export function commonTo(rows: readonly Experiment[]): HasMeasure {
  const scored = rows.filter(({ finished }) => finished > 0);
  return (measure) => scored.length > 0 && scored.every((row) => row[measure]);
}

/** The test or held-out score that reports on rows which were ranked on validation rows. */
export function reportedMeasure(rankedBy: Measure, rows: readonly Experiment[]): Measure | undefined {
  if (!isOnValidationRows(rankedBy)) return undefined;
  const twin = rankedBy.replace('heldOutValidation', 'heldOut').replace('Validation', 'Test');
  const twins = [...(twin.startsWith('heldOut') ? [] : ['heldOut']), twin.replace('validation', 'test')];
  return (twins as Measure[]).find(commonTo(rows));
}

/** The `eval.stopAt` of the runs, if all had the same one. */
export function commonGoal(runs: readonly RunRecord[]): number | undefined {
  const goals = [...new Set(runs.map(goalOf))];
  return goals.length === 1 ? goals[0] : undefined;
}

/** Runs that stop at the same goal all end at about that score, so they are ranked by the bytes that it took. */
export function costOfGoal(rows: readonly Experiment[], goal: number | undefined): Measure | undefined {
  if (goal === undefined || !rows.some(({ reached }) => reached)) return undefined;
  return mixesProtocols(rows.map(({ protocol }) => protocol)) ? 'bytesTotal' : 'bytesSent';
}

/** Returns a comparator, which is negative if `a` is the better and 0 for a tie. */
export function comparer(measure: Measure, score: Measure): (a: Experiment, b: Experiment) => number {
  // A mean over only the surviving seeds would be too good, so the fraction that failed is compared first.
  const failures = ({ finished, diverged, reached = finished }: Experiment): number =>
    finished + diverged === 0 ? 3 : finished === 0 ? 2 : 1 - reached / (finished + diverged);
  return (a, b) => {
    // If neither reached the goal, their costs do not tell which came closer, so their scores are compared.
    const by = a.reached === 0 && b.reached === 0 && isCost(measure) ? score : measure;
    const [own, other] = [a[by]?.mean ?? 0, b[by]?.mean ?? 0];
    const tolerance = unitOf(by, hasClasses(a)) === 'loss' ? LOSS_TIE : COUNT_TIE;
    const isTie = Math.abs(own - other) <= tolerance * Math.abs(own + other);
    return (
      Number(!a[measure]) - Number(!b[measure]) ||
      failures(a) - failures(b) ||
      (isTie ? 0 : compareBy(by, own, other, hasClasses(a)))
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
  const withNodes = scoresNodes(runs, chosen);
  const settings = settingsOf(experiments, shownKeys);
  const { groups, unlike } = groupsOf(experiments);
  const rows = experiments.map((seeds, at) => summarizeSeeds(seeds, settings[at], withNodes));
  const goal = commonGoal(runs);
  const isEmpty = rows.every(({ finished }) => finished === 0);
  const score = isEmpty ? 'testAccuracy' : mainScore(commonTo(rows));
  const rankedBy = chosen ?? costOfGoal(rows, goal) ?? score;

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

/** Formats a mean ± its deviation over the seeds. */
export function statsText(measure: Measure, { mean, deviation }: SeedStats, isOfClasses: boolean): string {
  const text = measureText(measure, mean, isOfClasses);
  // Most costs are the same at every seed.
  if (deviation === null || (deviation === 0 && isCost(measure))) return text;
  const unit = unitOf(measure, isOfClasses);
  const margin =
    unit === 'accuracy'
      ? (100 * deviation).toFixed(2)
      : unit === 'loss'
        ? rounded(deviation, 2)
        : measureText(measure, deviation);
  return `${text} ± ${margin}`;
}

export function meanText(experiment: Experiment, measure: Measure): string {
  const { [measure]: stats, nodeSample } = experiment;
  if (!stats) return '–';
  const sample =
    nodeSample && measure.startsWith('node')
      ? ` (${grouped(nodeSample.scored)} of ${grouped(nodeSample.nodes)} nodes)`
      : '';
  return statsText(measure, stats, hasClasses(experiment)) + sample;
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
  const [count, measure] = [grouped(rows.length), measureName(rankedBy, rows)];
  if (unlike)
    return `These ${count} ${noun} had different data or tasks (${listed(unlike)}), so their scores are not comparable and there is no winner.`;
  if (goal !== undefined && scored.every(({ reached }) => reached === 0)) {
    const fields = ['validationAccuracy', 'validationLoss', 'testAccuracy'] as const;
    const field = fields.find((each) => scored[0][each]) ?? 'testLoss';
    return `No run reached the goal, a ${MEASURE_NAMES[field]} of ${measureText(field, goal)}, so there is no winner.`;
  }
  const lacking = scored.filter((row) => !row[rankedBy]).length;
  if (lacking > 0)
    return `${grouped(lacking)} of the ${count} ${noun} have no ${measure}, so there is no winner by it.`;
  const leaders = scored.filter((row) => row.rank === 1);
  if (leaders.length === 1) return undefined;
  return `By ${measure}, ${listed(leaders.map(nameOf), 'and', 4)} tie at ${meanText(leaders[0], rankedBy)}.`;
}
