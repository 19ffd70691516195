// The settings summary: what is about to happen, in plain words.

import { stepsFor } from '../algorithms/round/local.js';
import { shapeText } from '../data/rows/image.js';
import { describeArchitecture, summarizeLayers } from '../model/describe.js';
import { MAX_COUNT } from '../plan/plan.js';
import { type Job, secretKeyOf, truthfulRows } from '../run/session/job.js';
import type { Session } from '../run/session/session.js';
import { counted, grouped } from '../support/wording.js';
import { algorithmRows } from './algorithm-settings.js';
import { dataLine, nodesLine, targetLine } from './data-settings.js';
import { joinPresent, optimizerWords } from './setting-words.js';
import { labelled, tableOf } from './terminal.js';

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

/** It leaves out what the algorithm decides by itself. */
function roundsLine({ rounds, local, sync: { ignored } }: Job): string {
  const length =
    local.epochs === undefined
      ? counted(local.steps, 'local step')
      : `${local.epochs} local epoch${local.epochs === 1 ? '' : 's'}`;
  const batch =
    local.batchSize === MAX_COUNT ? 'the whole shard' : `batches of ${counted(local.batchSize, 'row')}`;
  const [hasLength, hasBatch] = ['local.steps', 'local.batchSize'].map((key) => !ignored.includes(key));
  if (!hasLength) return joinPresent(grouped(rounds), hasBatch && `on ${batch}`);
  return joinPresent(
    `${grouped(rounds)}, each of ${length}${hasBatch ? ` on ${batch}` : ''}`,
    local.maxSteps < Infinity && `up to ${counted(local.maxSteps, 'step')} in all`,
  );
}

function optimizerLine({ local, spec, sync: { ignored } }: Job): string {
  const { kind, learningRate } = local.optimizer;
  const schedule = spec.local.schedule;
  const who = ignored.includes('local.optimizer') ? "the algorithm's own" : kind;
  const rate = `learning rate ${learningRate}${spec.local.learningRate === 'auto' ? ' (auto)' : ''}`;
  return joinPresent(
    ignored.includes('local.learningRate') ? who : `${who} at ${rate}`,
    schedule !== 'constant' && `schedule ${schedule}`,
    ...optimizerWords(local.optimizer),
    local.proximal > 0 && `proximal term ${local.proximal}`,
  );
}

function seedLine(job: Job): string {
  const { seed, spec } = job;
  if (secretKeyOf(job)) return `${seed}; the noise and the cohorts come from a secret key, and never repeat`;
  return spec.seed === 0 ? `${seed} (--seed ${seed} repeats this run)` : String(seed);
}

export function describeSettings({ job, backend, group, progress }: Session, output?: string): string {
  const engine = backend.instructionSet
    ? `${backend.name} (${backend.instructionSet}, ${counted(backend.threads, 'thread')})`
    : backend.name === 'cuda'
      ? `cuda (${job.spec.precision})`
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
    ...algorithmRows(job),
    job.baselineRepeat > 0 && [
      'Baseline',
      `one node with all ${job.sync.flipsLabels ? 'honest ' : ''}training rows, ${counted(job.baselineRepeat * stepsFor(job.local, truthfulRows(job)), 'step')} a round`,
    ],
    ['Backend', engine],
    group !== undefined && [
      'Ranks',
      `${grouped(group.ranks)} on ${counted(group.machines, 'machine')}, through MPI`,
    ],
    ['Seed', seedLine(job)],
    output !== undefined && ['Output', output],
    progress.round > 0 && ['Resuming', resumed],
  ];
  return labelled(rows.filter((row) => row !== false));
}
