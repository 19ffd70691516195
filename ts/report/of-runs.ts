// The content of a comparison of runs.
import { basename, dirname, relative } from 'node:path';
import { counted } from '../support/wording.js';
import { type Content, shortened } from './content.js';
import { withoutSingleNodes } from './curves.js';
import { columnsFor, compareBy, MEASURE_NAMES, type Measure, mainScore, measureText } from './measures.js';
import { labelOf, MOST_TRACES, overlayOf } from './of-many.js';
import { hasDiverged, lastOf } from './of-run.js';
import { departuresOf, optionText, repeatCommand } from './options.js';
import type { FlatOptions, SavedRun } from './saved.js';

/** In the opening sentence. */
const LONGEST_NAME = 60;

function measureOf(run: SavedRun, measure: Measure): number | undefined {
  return lastOf(run, measure.replace('nodeTest', 'mean.test'));
}

/** Of each run: the options that somebody chose and that are not the same in all. */
function differencesOf(runs: readonly SavedRun[]): FlatOptions[] {
  const valueIn = ({ given, resolved }: SavedRun, key: string): unknown => given[key] ?? resolved[key];
  const chosen = new Set(runs.flatMap((run) => departuresOf(run).map(({ key }) => key)));
  const keys = [...chosen].filter(
    (key) => new Set(runs.map((run) => optionText(valueIn(run, key)))).size > 1,
  );
  return runs.map((run) =>
    Object.fromEntries(
      keys.map((key) => [key, valueIn(run, key)]).filter(([, value]) => value !== undefined),
    ),
  );
}

/** The end of each path, as much of it as tells them apart. */
function folderNames(runs: readonly SavedRun[]): string[] {
  const names = runs.map(({ folder }) => basename(folder));
  if (new Set(names).size === runs.length) return names;
  let parent = dirname(runs[0].folder);
  while (parent !== dirname(parent) && runs.some(({ folder }) => relative(parent, folder).startsWith('..')))
    parent = dirname(parent);
  return runs.map(({ folder }) => relative(parent, folder));
}

function stateOf(run: SavedRun): string {
  return run.summary ? 'finished' : hasDiverged(run) ? 'diverged' : run.stop ? 'stopped' : 'unfinished';
}

export function contentOfRuns(runs: readonly SavedRun[]): Content {
  const folders = folderNames(runs);
  const differences = differencesOf(runs);
  const byOptions = differences.map(labelOf);
  const labels = byOptions.map((label, at) => {
    if (label === '') return folders[at];
    return byOptions.filter((other) => other === label).length > 1 ? `${label} (${folders[at]})` : label;
  });
  const has = (measure: Measure) => (run: SavedRun) => measureOf(run, measure) !== undefined;
  const score = mainScore((measure) => runs.every(has(measure)));
  const columns = columnsFor((measure) => runs.some(has(measure)), [score, 'round']);
  const [best] = runs
    .filter((run) => run.summary && has(score)(run))
    .sort((a, b) => compareBy(score, measureOf(a, score) ?? 0, measureOf(b, score) ?? 0));
  const textOf = (run: SavedRun, measure: Measure): string =>
    has(measure)(run) ? measureText(measure, measureOf(run, measure) ?? 0) : '–';
  const unfinished = runs.filter(({ summary }) => !summary).length;

  const keys = [...new Set(differences.flatMap(Object.keys))];
  const head = ['folder', ...keys, ...(unfinished > 0 ? ['state'] : [])];
  const names = runs.map((run, at) => [
    folders[at],
    ...keys.map((key) => optionText(differences[at][key] ?? '–')),
    ...(unfinished > 0 ? [stateOf(run)] : []),
  ]);
  const ranking = {
    head: [...head, ...columns.map((measure) => MEASURE_NAMES[measure])],
    rows: runs.map((run, at) => [
      ...names[at].map((name) => shortened(name, 48)),
      ...columns.map((measure) => textOf(run, measure)),
    ]),
    firstNumeric: head.length,
    data: [
      [...head, ...columns],
      ...runs.map((run, at) => [...names[at], ...columns.map((measure) => measureOf(run, measure))]),
    ],
  };
  const drawn = runs.slice(0, MOST_TRACES);
  const traces = drawn.map((run, at) => ({
    label: labels[at],
    curves: withoutSingleNodes(run.curves),
    hasDiverged: hasDiverged(run),
  }));
  const [bestLabel, bestFolder] = [labels, folders].map((list) => list[runs.indexOf(best)]);
  const among = counted(runs.length - unfinished, unfinished > 0 ? 'finished run' : 'run');
  return {
    title: `comparison of ${runs.length} runs`,
    outcome: keys.some((key) => ['data.train', 'data.test', 'data.target'].includes(key))
      ? `These ${runs.length} runs name different data, so their scores may not be comparable.`
      : best
        ? `Of ${among}, the best ${MEASURE_NAMES[score]} is ${textOf(best, score)}, with ${bestLabel.length > LONGEST_NAME ? shortened(bestFolder) : bestLabel}.`
        : `None of these ${runs.length} runs has finished with a score.`,
    figures: [],
    ...overlayOf(ranking, traces, runs.map(departuresOf)),
    commands: drawn.flatMap((run) => repeatCommand(run) ?? []),
  };
}
