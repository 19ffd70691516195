// The content of one run's report.
import { basename } from 'node:path';
import { arcsOf, BLOCKS, blockOf, MOST_ARCS, MOST_VERTICES } from '../run/persistence/nodes-format.js';
import { duration, SCORE_NAMES, scoreText } from '../support/figures.js';
import { byteSize, counted, grouped, rounded, shortened } from '../support/wording.js';
import { firstAttackerOf } from './attackers.js';
import { baselineOf } from './baseline.js';
import {
  BASELINE_NOTE,
  type Content,
  CURVE_SCORES,
  type Curves,
  cappedTexts,
  type Figure,
  type HELD_OUT_PARTS,
  MODEL_LOOKS,
  meanName,
  type Network,
  type NodeScores,
  OWN_MODELS,
} from './content.js';
import { MOST_NODE_CURVES, withoutColumn } from './curves.js';
import { chosenOf, defenceFiguresOf, defenceNotesOf } from './defences.js';
import { changesToAlgorithm, withChanges } from './differences.js';
import { nodeScoresOf, nodeScoresOver } from './node-scores.js';
import { nonDefaultOptions, optionsTable, repeatCommand } from './options.js';
import { confusionOf, lastOf, sampleOf, scoreAt, scoresTableOf } from './run-scores.js';
import { hasDiverged, type SavedRun, usesServer } from './saved.js';
import { lossNameOf, settingOf } from './setting.js';

export const TOTAL_BYTES_NOTE =
  'Bytes sent are those of the nodes. Total bytes add what a server sends to them.';

function modelName(run: SavedRun): string {
  return usesServer(run) ? 'server model' : 'averaged model';
}

/** The scores of the last evaluation, in order of preference. Validation rows count for more than training rows. */
function lastScores(run: SavedRun): (typeof CURVE_SCORES)[number][] {
  return CURVE_SCORES.filter((name) => lastOf(run, name) !== undefined);
}

function heldOutOf(run: SavedRun, part: (typeof HELD_OUT_PARTS)[number]): Figure | undefined {
  const [value, kind] = [lastOf(run, `heldOut.${part}`), 'trainAccuracy' in run.curves ? 'Accuracy' : 'Loss'];
  return value === undefined
    ? undefined
    : { name: `held-out ${kind.toLowerCase()}`, value: scoreText(`test${kind}`, value) };
}

function outcomeOf(run: SavedRun): string {
  const { resolved, stop, summary } = run;
  const round = lastOf(run, 'round') ?? 0;
  const [score] = lastScores(run);
  const scored = score && `a ${SCORE_NAMES[score]} of ${scoreText(score, lastOf(run, score))}`;
  const setting = settingOf(run);
  const heldOut = heldOutOf(run, 'mean');
  if (summary && heldOut && !score?.startsWith('test'))
    return `After ${counted(round, 'round')} of ${setting}, the nodes' mean ${heldOut.name} is ${heldOut.value}.`;
  if (summary) {
    const ending = scored ? `the ${modelName(run)} has ${scored}` : 'the run is done';
    return `After ${counted(round, 'round')} of ${setting}, ${ending}.`;
  }
  if (hasDiverged(run)) return `The run of ${setting} diverged, so it has no result.`;
  const planned = counted(Number(resolved.rounds), 'round');
  const fate = stop
    ? `was stopped after ${grouped(stop.round)} of ${planned}`
    : `has not finished its ${planned}`;
  const last = scored ? `; at round ${grouped(round)}, the ${modelName(run)} had ${scored}` : '';
  return `The run of ${setting} ${fate}${last}.`;
}

function figuresOf(run: SavedRun): Figure[] {
  // A diverged run has no result to show: its last evaluation may be that of the untrained model.
  if (hasDiverged(run)) return [];
  const scores = lastScores(run).slice(0, 2);
  const figures: Figure[] = scores.map((name) => ({
    name: SCORE_NAMES[name],
    value: scoreText(name, lastOf(run, name)),
    detail: Object.entries({ [meanName(sampleOf(run))]: 'mean', baseline: 'baseline', constant: 'constant' })
      .filter(([, owner]) => scoreAt(run, `${owner}.${name}`) !== undefined)
      .map(([title, owner]) => `${title} ${scoreText(name, scoreAt(run, `${owner}.${name}`))}`)
      .join('\n'),
  }));
  figures.push(...defenceFiguresOf(run));
  const add = (name: string, value: unknown, format: (value: number) => string, detail?: string): void => {
    if (typeof value === 'number') figures.push({ name, value: format(value), detail });
  };
  const [mean, worst] = [heldOutOf(run, 'mean'), heldOutOf(run, 'worstTenth')];
  if (mean && worst) figures.push({ ...mean, detail: `mean of the nodes\nworst tenth ${worst.value}` });
  const { trainSeconds, parameters, spectralGap } = run.summary ?? {};
  const size = typeof parameters === 'number' ? counted(parameters, 'parameter') : undefined;
  add('bytes sent', lastOf(run, 'bytesSent'), byteSize, size);
  if (usesServer(run)) add('total bytes', lastOf(run, 'bytesTotal'), byteSize, "with the server's");
  const time = typeof trainSeconds === 'number' ? `in ${duration(trainSeconds)}` : undefined;
  add('rows trained on', lastOf(run, 'samples'), grouped, time);
  const gap = typeof spectralGap === 'number' ? `spectral gap ${rounded(spectralGap, 3)}` : undefined;
  if (!usesServer(run)) add('disagreement', lastOf(run, 'disagreement'), (value) => rounded(value, 3), gap);
  add('simulated time', lastOf(run, 'simulatedSeconds'), duration);
  return figures;
}

function networkOf({ resolved, nodes: file, contacts, areContactsCut, stop }: SavedRun): Network | undefined {
  const [nodes, protocol] = [Number(resolved.nodes), String(resolved['sync.protocol'])];
  if (!file?.graph.arcs.length && !contacts?.length) return undefined;
  const isSmall = nodes <= MOST_VERTICES && (contacts?.length ?? 0) <= MOST_ARCS;
  const blocks = file?.graph.blocks ?? (isSmall ? nodes : Math.min(BLOCKS, nodes));
  const counts = new Float64Array(blocks * blocks);
  for (const [from, to, count] of contacts ?? [])
    counts[blockOf(from, nodes, blocks) * blocks + blockOf(to, nodes, blocks)] += count;
  const notes = [
    file?.graph.changes &&
      'The graph changes by round: these are the edges of all rounds, with their mean weights.',
    areContactsCut && `Only the first ${grouped(contacts?.length ?? 0)} pairs that met were counted.`,
    contacts && stop && `The counts are of the first ${counted(stop.round, 'round')}.`,
  ];
  const names = file?.shards.flatMap(({ name }) => name ?? []);
  return {
    protocol,
    nodes,
    names: blocks === nodes && names?.length === nodes ? names : undefined,
    blocks,
    arcs: file?.graph.arcs,
    pushes: file?.graph.pushes,
    contacts: contacts && arcsOf(counts, blocks),
    note: notes.filter(Boolean).join(' '),
  };
}

function notesOf(run: SavedRun): string[] {
  const { scoredNodes, resolved, nodes, curves } = run;
  const total = Number(resolved.nodes);
  return [
    scoredNodes > 0 &&
      scoredNodes < total &&
      `The nodes' mean is over the ${grouped(scoredNodes)} of ${grouped(total)} nodes that were scored (eval.nodes).`,
    scoredNodes > MOST_NODE_CURVES &&
      `Summarized: ${MOST_NODE_CURVES} of ${grouped(scoredNodes)} scored nodes have curves, and the shading around their mean reaches the lowest and the highest of all.`,
    ...defenceNotesOf(run),
    'baseline.trainLoss' in curves && BASELINE_NOTE,
    !nodes &&
      "This folder has no nodes.json, so the graph's probabilities and the nodes' labels are not shown.",
  ].filter((note) => note !== false);
}

/** Held-out scores are those of the nodes' own models if they have any, and so get a line of their own. */
function curvesOf(run: SavedRun): Curves {
  const columns = Object.entries(withoutColumn(run.curves, usesServer(run) ? undefined : 'bytesTotal'));
  return Object.fromEntries(
    columns.map(([name, column]) => [
      run.hasNodeModels && name.startsWith('heldOut.') ? `own.${name}` : name,
      column,
    ]),
  );
}

function nodeScoresOfRun(run: SavedRun): NodeScores | undefined {
  const baseline = baselineOf(run);
  const rows = [
    { label: run.hasNodeModels ? OWN_MODELS : modelName(run), nodeScores: nodeScoresOver([run]) },
    ...(baseline ? [{ label: 'baseline', nodeScores: nodeScoresOver([baseline]) }] : []),
  ];
  const scores = nodeScoresOf(rows, 'trainAccuracy' in run.curves);
  const looks = [MODEL_LOOKS[run.hasNodeModels ? 'own.' : ''], MODEL_LOOKS['baseline.']];
  return scores && { ...scores, series: scores.series.map((each, at) => ({ ...each, look: looks[at] })) };
}

export function contentOfRun(run: SavedRun): Content {
  const curves = curvesOf(run);
  const { given, resolved } = run;
  const name = 'algorithm' in given ? resolved.algorithm : (given['sync.protocol'] ?? resolved.algorithm);
  const method = withChanges(String(name), changesToAlgorithm(run), ['sync.protocol']);
  const nonDefaults = nonDefaultOptions(run);
  const names = (run.nodes?.shards ?? []).flatMap(({ node, name }) =>
    name !== undefined && `node ${node}.trainLoss` in curves ? [[`node ${node}`, name]] : [],
  );
  const traces = [{ label: modelName(run), curves, sample: sampleOf(run), names: Object.fromEntries(names) }];
  return {
    title: shortened(`${method} · ${basename(run.folder)}`),
    setting: `${method}, ${settingOf(run)}`,
    lossName: lossNameOf(traces, Boolean(resolved['model.custom'])),
    outcome: outcomeOf(run),
    advice: run.stop?.message && shortened(run.stop.message, 1000),
    warnings: cappedTexts(run.warnings),
    figures: figuresOf(run),
    scores: scoresTableOf(run, modelName(run)),
    nodeScores: nodeScoresOfRun(run),
    confusion: confusionOf(run, modelName(run)),
    traces,
    notes: notesOf(run),
    network: networkOf(run),
    holdings: run.nodes && {
      nodes: run.nodes.nodes,
      labels: run.nodes.labels,
      shards: run.nodes.shards,
      firstAttacker: firstAttackerOf(run),
    },
    chosen: chosenOf(run),
    options: optionsTable(nonDefaults),
    commands: [repeatCommand(run, nonDefaults) ?? []].flat(),
  };
}
