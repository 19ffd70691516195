// The settings summary: what is about to happen, in plain words.

import { stepsFor } from '../algorithms/round/local.js';
import { shapeText } from '../data/store/image.js';
import { describeArchitecture, summarizeLayers } from '../model/describe.js';
import { MAX_COUNT, type Optimizer } from '../plan/plan.js';
import type { Job } from '../run/session/job.js';
import type { Session } from '../run/session/session.js';
import { counted, grouped, rounded } from '../support/wording.js';
import { dataLine, nodesLine, targetLine } from './data-settings.js';
import { labelled, tableOf } from './terminal.js';

function optimizerWords({ kind, momentum, nesterov, weightDecay }: Optimizer): string[] {
  const hasMomentum = kind === 'sgd' && momentum > 0;
  return [
    ...(hasMomentum ? [`${nesterov ? 'Nesterov ' : ''}momentum ${momentum}`] : []),
    ...(weightDecay > 0 ? [`weight decay ${weightDecay}`] : []),
  ];
}

function joinPresent(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join(', ');
}

function modelLine({ architecture, shape: { parameters } }: Job): string {
  const frozen = parameters.weightCount - parameters.trainableCount;
  return joinPresent(
    describeArchitecture(architecture),
    counted(parameters.weightCount, 'parameter'),
    frozen > 0 && `${grouped(frozen)} of them frozen`,
    parameters.bufferCount > 0 && counted(parameters.bufferCount, 'running statistic'),
  );
}

/** Each layer's shape and weights, for a dry run. */
export function describeLayers({ architecture, shape }: Job): string {
  const rows = summarizeLayers(architecture, shape).map((each) => [
    each.name,
    each.does,
    each.shape,
    each.weights > 0 ? grouped(each.weights) : '',
  ]);
  return tableOf(
    [['Layer', 'Type', 'Output', 'Weights'], ['input', '', shapeText(shape.input), ''], ...rows],
    2,
  );
}

function roundsLine({ rounds, local }: Job): string {
  const length =
    local.epochs === undefined
      ? counted(local.steps, 'local step')
      : `${local.epochs} local epoch${local.epochs === 1 ? '' : 's'}`;
  const batch =
    local.batchSize === MAX_COUNT ? 'the whole shard' : `batches of ${counted(local.batchSize, 'row')}`;
  return joinPresent(
    `${grouped(rounds)}, each of ${length} on ${batch}`,
    local.maxSteps < Infinity && `up to ${counted(local.maxSteps, 'step')} in all`,
  );
}

function optimizerLine({ local, spec }: Job): string {
  const { kind, learningRate } = local.optimizer;
  const schedule = spec.local.schedule;
  return joinPresent(
    `${kind} at learning rate ${learningRate}${spec.local.learningRate === 'auto' ? ' (auto)' : ''}`,
    schedule !== 'constant' && `schedule ${schedule}`,
    ...optimizerWords(local.optimizer),
    local.proximal > 0 && `proximal term ${local.proximal}`,
  );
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

function averagingLines(job: Job): string[] {
  const { nodes, sync, spec } = job;
  const { protocol, matrix, encoding, optimizer } = sync;
  if (nodes === 1 && protocol !== 'server') return ['none, with one node'];
  const over = matrix
    ? `by the ${!sync.graph.weight ? 'edges' : protocol === 'mesh' ? 'weights' : 'probabilities'} in ${matrix.path}`
    : `over the ${spec.sync.topology} topology`;
  const headline = {
    none: () => 'none',
    gossip: () => gossipLine(job),
    mesh: () => 'every node mixes with all its neighbours each round',
    server: () =>
      `${grouped(sync.participants)} of ${counted(nodes, 'node')} train each round, and the server averages them`,
  };
  const hasServerOptimizer =
    optimizer.kind !== 'sgd' || optimizer.learningRate !== 1 || optimizerWords(optimizer).length > 0;
  const detail = joinPresent(
    protocol !== 'server' && `${protocol} ${over}`,
    spec.sync.weighting === 'size' ? 'weighted by shard size' : 'weighted alike',
    sync.spectralGap !== undefined && `spectral gap ${rounded(sync.spectralGap, 3)}`,
    encoding.compressor &&
      `compressed by ${encoding.name}${sync.errorFeedback ? ' with error feedback' : ''}`,
    sync.rate !== 1 && `at rate ${rounded(sync.rate, 3)}`,
    sync.controlVariates && 'with control variates',
    sync.dropout > 0 && `each node missing ${rounded(100 * sync.dropout, 3)}% of rounds`,
  );
  const step = joinPresent(
    `then the server steps by ${optimizer.kind} at rate ${optimizer.learningRate}`,
    ...optimizerWords(optimizer),
  );
  return [headline[protocol](), detail, ...(protocol === 'server' && hasServerOptimizer ? [step] : [])];
}

export function describeSettings({ job, backend, group, progress }: Session, output?: string): string {
  const [averaging, ...details] = averagingLines(job);
  const engine = backend.instructionSet
    ? `${backend.name} (${backend.instructionSet}, ${counted(backend.threads, 'thread')})`
    : backend.name;
  const resumed =
    progress.round === job.rounds ? 'finished already' : `after round ${grouped(progress.round)}`;
  const rows: (readonly string[] | false)[] = [
    ['Data', dataLine(job)],
    ['Target', targetLine(job)],
    ['Model', modelLine(job)],
    ['Nodes', nodesLine(job)],
    ['Rounds', roundsLine(job)],
    ['Optimizer', optimizerLine(job)],
    ['Averaging', averaging],
    ...details.map((detail) => ['', detail]),
    job.baselineRepeat > 0 && [
      'Baseline',
      `one node with all training rows, ${counted(job.baselineRepeat * stepsFor(job.local, job.data.trainRows), 'step')} a round`,
    ],
    ['Backend', engine],
    group !== undefined && [
      'Ranks',
      `${grouped(group.ranks)} on ${counted(group.machines, 'machine')}, through MPI`,
    ],
    ['Seed', job.spec.seed === 0 ? `${job.seed} (--seed ${job.seed} repeats this run)` : String(job.seed)],
    output !== undefined && ['Output', output],
    progress.round > 0 && ['Resuming', resumed],
  ];
  return labelled(rows.filter((row) => row !== false));
}
