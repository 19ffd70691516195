// What the command prints when a run ends.
import { MOST_PAIRS } from '../algorithms/round/contacts.js';
import type { TrainResult } from '../run/run.js';
import { hasNodeModels, type Job } from '../run/session/job.js';
import type { Scores, Summary } from '../run/session/metrics.js';
import type { PhaseTimes } from '../run/session/profiler.js';
import { duration, epsilonText, SCORE_NAMES, scoreText } from '../support/figures.js';
import { sum } from '../support/numbers.js';
import { byteSize, counted, grouped, rounded, show } from '../support/wording.js';
import { closingTable, heldOutTable } from './score-tables.js';
import { tableOf } from './terminal.js';

const MOST_NODE_ROWS = 20;

const COLUMNS = [
  'trainLoss',
  'validationLoss',
  'testLoss',
  'trainAccuracy',
  'validationAccuracy',
  'testAccuracy',
] as const;

function nodeModelHint({ nodes, sync, data }: Job): string[] {
  if (nodes === 1 || !hasNodeModels(sync)) return [];
  return [
    `Each node has a model of its own, which predict and evaluate use with --node ${data.nodeNames ? 'NAME' : 'NUMBER'}.`,
  ];
}

function privacyLine({ epsilon, privacy }: Summary): string[] {
  if (epsilon === undefined || !privacy) return [];
  const bound = `ε ${epsilonText(epsilon)} at δ ${privacy.delta}`;
  return [
    privacy.simulated
      ? `The model has a simulated ${bound}. Its noise follows from a seed, and so protects nobody.`
      : `The model has ${bound}. That covers its file alone, and no score, report or checkpoint.`,
  ];
}

function choiceLine({ timesChosen }: Summary, { sync: { honestNodes }, nodes }: Job): string[] {
  if (!timesChosen || honestNodes === nodes) return [];
  return [
    `Of ${counted(sum(timesChosen), 'chosen update')}, attackers sent ${grouped(sum(timesChosen.slice(honestNodes)))}.`,
  ];
}

export function describeResult({ summary, contacts, heldOutNodes }: TrainResult, job: Job): string {
  const usesServer = job.sync.protocol === 'server';
  const modelName = usesServer ? 'server model' : 'averaged model';
  // With both validation columns, the table would be too wide for a terminal.
  const columns = COLUMNS.filter(
    (field) =>
      summary[field] !== undefined &&
      !(field === 'validationLoss' && summary.validationAccuracy !== undefined),
  );
  const cells = (scores: Scores): string[] =>
    columns.map((field) => scoreText(field, scores[field] ?? Number.NaN));
  // Contacts are counted for only so many pairs. Past that limit a node's total would be too low.
  const showsContacts = contacts.length > 0 && contacts.length < MOST_PAIRS && summary.nodes !== undefined;
  const contactsOf = (node: number): number =>
    contacts.reduce(
      (total, { initiator, partner, count }) => total + (initiator === node || partner === node ? count : 0),
      0,
    );
  const table = tableOf(
    [
      [
        `After ${counted(summary.round, 'round')}`,
        ...columns.map((field) => SCORE_NAMES[field]),
        showsContacts ? 'contacts' : '',
      ],
      [modelName, ...cells(summary)],
      ...(summary.nodes ?? [])
        .slice(0, MOST_NODE_ROWS)
        .map((scores) => [
          `node ${show(job.data.nodeNames?.[scores.node] ?? scores.node)}`,
          ...cells(scores),
          showsContacts ? grouped(contactsOf(scores.node)) : '',
        ]),
      ...(summary.baseline ? [['baseline', ...cells(summary.baseline)]] : []),
    ],
    1,
  );
  const { samples, trainSeconds, bytesSent, bytesTotal, disagreement, simulatedSeconds, output } = summary;
  const shown = Math.min(summary.nodes?.length ?? 0, MOST_NODE_ROWS);
  const speed = samples > 0 ? ` (throughput: ${grouped(samples / trainSeconds)} rows/s)` : '';
  return [
    table,
    ...(shown > 0 && shown < job.nodes ? [`Those are ${shown} of the ${grouped(job.nodes)} nodes.`] : []),
    ...[closingTable(summary, modelName), heldOutNodes && heldOutTable(summary, heldOutNodes)].flatMap(
      (each) => (each ? ['', each] : []),
    ),
    '',
    `Trained on ${counted(samples, 'row')} in ${duration(trainSeconds)}${speed}.`,
    `The nodes sent ${job.sync.protocol === 'none' ? 'nothing' : byteSize(bytesSent)}${usesServer ? `, and the server ${byteSize(bytesTotal - bytesSent)}` : `, and their disagreement is ${rounded(disagreement, 3)}`}.`,
    ...(simulatedSeconds === undefined
      ? []
      : [`On the simulated network that takes ${duration(simulatedSeconds)}.`]),
    ...choiceLine(summary, job),
    ...privacyLine(summary),
    ...(output ? nodeModelHint(job) : []),
    ...(output ? [`Saved in ${output}`] : []),
  ].join('\n');
}

export function describeProfile(table: readonly PhaseTimes[], tracePath: string): string {
  const rows = table.map(({ phase, calls, total, ave, min, max }) => [
    phase,
    grouped(calls),
    ...[total, ave, min, max].map(duration),
  ]);
  return `${tableOf([['phase', 'calls', 'total', 'ave', 'min', 'max'], ...rows], 1)}\nThe trace is in ${tracePath}`;
}
