// The lines of the settings summary that are about the algorithm.

import { namesOfTensors } from '../model/parts.js';
import { attackersText } from '../report/attackers.js';
import type { Job } from '../run/session/job.js';
import { epsilonText } from '../support/figures.js';
import { sum } from '../support/numbers.js';
import { counted, grouped, listed, rounded, shortened, show } from '../support/wording.js';
import { joinPresent, optimizerWords } from './setting-words.js';

type Row = readonly [label: string, text: string];

function graphWords({ sync: { protocol, matrix, graph, hasOwnGraph }, spec }: Job): string {
  if (hasOwnGraph) return `${protocol} over the algorithm's own graph`;
  if (!matrix) return `${protocol} over the ${spec.sync.topology} topology`;
  const values = !graph.weight ? 'edges' : protocol === 'mesh' ? 'weights' : 'probabilities';
  return `${protocol} by the ${values} in ${matrix.path}`;
}

function gapWords({ sync: { spectralGap } }: Job): string | false {
  return spectralGap !== undefined && `spectral gap ${rounded(spectralGap, 3)}`;
}

function compressionWords({ sync: { encoding, errorFeedback } }: Job): string | undefined {
  return (
    encoding.compressor && `compressed by ${encoding.name}${errorFeedback ? ' with error feedback' : ''}`
  );
}

function dropoutWords({ sync: { dropout } }: Job): string | false {
  return dropout > 0 && `each node missing ${rounded(100 * dropout, 3)}% of rounds`;
}

function drawnWords({ nodes, sync: { participants, privacy } }: Job): string {
  return `${privacy && participants < nodes ? 'about ' : ''}${grouped(participants)} of ${counted(nodes, 'node')}`;
}

function gossipLine({ nodes, sync: { participants, groups, graph, dropout } }: Job): string {
  if (participants < 2) return 'none, with one participant; see --participants';
  const averaging = Math.min(groups * participants, nodes % participants === 1 ? nodes - 1 : nodes);
  // The count is exact only if no node drops out and every initiator is sure to find enough free neighbours.
  let isCertain = dropout === 0 && (graph.isComplete || groups === 1);
  for (let node = 0; isCertain && node < nodes; node++) isCertain = graph.degree(node) >= participants - 1;
  const count = `${isCertain ? '' : 'up to '}${grouped(averaging)} of ${grouped(nodes)} nodes average each round`;
  return `${count}${groups > 1 ? `, in groups of ${participants}` : averaging < nodes ? '; see --groups' : ''}`;
}

/** The rule itself, for an algorithm that the options describe in full. */
function averagingLines(job: Job): string[] {
  const { nodes, sync, spec } = job;
  const { protocol, optimizer } = sync;
  if (nodes === 1 && protocol !== 'server') return ['none, with one node'];
  if (protocol === 'none') return [joinPresent('none', dropoutWords(job))];
  const headline = {
    gossip: () => gossipLine(job),
    mesh: () => 'every node mixes with all its neighbours each round',
    server: () =>
      `${drawnWords(job)} train each round, and the server ${sync.aggregation ? 'aggregates' : 'averages'} them`,
  };
  const hasServerOptimizer =
    optimizer.kind !== 'sgd' || optimizer.learningRate !== 1 || optimizerWords(optimizer).length > 0;
  const detail = joinPresent(
    protocol !== 'server' && graphWords(job),
    spec.sync.weighting === 'size' && !sync.privacy && (sync.aggregation?.rule ?? 'mean') === 'mean'
      ? 'weighted by shard size'
      : 'weighted alike',
    gapWords(job),
    compressionWords(job),
    sync.rate !== 1 && `at rate ${rounded(sync.rate, 3)}`,
    sync.controlVariates && 'with control variates',
    dropoutWords(job),
  );
  const step = joinPresent(
    `then the server steps by ${optimizer.kind} at rate ${optimizer.learningRate}`,
    ...optimizerWords(optimizer),
  );
  return [headline[protocol](), detail, ...(protocol === 'server' && hasServerOptimizer ? [step] : [])];
}

/** Only what holds whatever the algorithm does with the values that are sent. */
function protocolLine(job: Job): string {
  const { protocol, samples } = job.sync;
  return joinPresent(
    protocol === 'server' ? 'server' : protocol === 'none' ? 'none, so nothing is sent' : graphWords(job),
    samples && `${drawnWords(job)} drawn each round`,
    gapWords(job),
    compressionWords(job),
    dropoutWords(job),
  );
}

/** The texts may be a user's, in which a line break could pass for another setting. */
function algorithmLine({ spec: { chosen } }: Job): string {
  const { name, about } = chosen.definition;
  const values = Object.entries(chosen.options)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${key} ${show(value)}`);
  const line = joinPresent(
    about ? `${name}: ${shortened(about.trim(), 200)}` : name,
    values.length > 0 && `with ${listed(values, 'and', Infinity)}`,
  );
  return line.replace(/\s+/g, ' ');
}

function localLayersLine({ sync: { localTensors }, shape: { parameters } }: Job): string {
  const countOf = (role: string): number =>
    sum(localTensors.filter((tensor) => tensor.role === role).map(({ length }) => length));
  const buffers = countOf('buffer');
  return joinPresent(
    `each node keeps its own ${listed(namesOfTensors(parameters, localTensors))}: ${grouped(countOf('weight'))} of the ${counted(parameters.weightCount, 'parameter')}`,
    buffers > 0 && `and ${counted(buffers, 'running statistic')}`,
  );
}

function privacyLines({ sync: { privacy }, rounds }: Job): string[] {
  if (!privacy) return [];
  const epsilon = privacy.epsilonAfter(rounds);
  const clipping = `updates are clipped to norm ${privacy.clip}`;
  if (epsilon === undefined) return [`none: ${clipping}, with no noise`];
  const runs = privacy.runsAfter(rounds).length;
  return [
    `${privacy.isSimulated ? 'simulated ' : ''}ε ${epsilonText(epsilon)} at δ ${privacy.delta} after ${counted(rounds, 'round')}${runs > 1 ? ', with what the model of --init has spent' : ''}`,
    `${clipping}, and their sum gets noise ${privacy.noise} times that`,
  ];
}

function defenceRows(job: Job): Row[] {
  const { aggregation, honestNodes } = job.sync;
  const rows: (Row | false)[] = [
    aggregation !== undefined && ['Aggregator', aggregation.name],
    honestNodes < job.nodes && [
      'Attack',
      `${job.spec.attack.kind}, by ${attackersText(honestNodes, job.nodes)}`,
    ],
    ...privacyLines(job).map((line, index): Row => [index === 0 ? 'Privacy' : '', line]),
  ];
  return rows.filter((row) => row !== false);
}

export function algorithmRows(job: Job): Row[] {
  const { isStandardRule, localTensors } = job.sync;
  const rule: Row[] = isStandardRule
    ? averagingLines(job).map((line, index) => [index === 0 ? 'Averaging' : '', line])
    : [
        ['Algorithm', algorithmLine(job)],
        ['Protocol', protocolLine(job)],
      ];
  if (localTensors.length > 0) rule.push(['Local', localLayersLine(job)]);
  return [...rule, ...defenceRows(job)];
}
