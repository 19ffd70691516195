// What a run's report says of its attackers, its aggregator and its privacy.
import { MOST_VERTICES } from '../run/persistence/nodes-format.js';
import { epsilonText } from '../support/figures.js';
import { sum } from '../support/numbers.js';
import { grouped, shortened } from '../support/wording.js';
import { attackersText, firstAttackerOf } from './attackers.js';
import type { Chosen, Figure } from './content.js';
import { lastOf } from './run-scores.js';
import { hasSimulatedPrivacy, type SavedRun } from './saved.js';

export function defenceFiguresOf(run: SavedRun): Figure[] {
  const { resolved } = run;
  const [first, nodes] = [firstAttackerOf(run), Number(resolved.nodes)];
  const [epsilon, shortRounds] = [lastOf(run, 'epsilon'), lastOf(run, 'shortRounds')];
  const figures: (Figure | false)[] = [
    epsilon !== undefined && {
      name: hasSimulatedPrivacy(run) ? 'simulated ε' : 'ε',
      value: epsilonText(epsilon),
      detail: shortened(`at δ ${resolved['privacy.delta']}\nnoise ${resolved['privacy.noise']}`),
    },
    first < nodes && {
      name: 'attackers',
      value: `${grouped(nodes - first)} of ${grouped(nodes)}`,
      detail: `${shortened(String(resolved['attack.kind']))}\n${attackersText(first, nodes)}`,
    },
    Boolean(shortRounds) && { name: 'rounds with too few nodes', value: grouped(shortRounds ?? 0) },
  ];
  return figures.filter((figure) => figure !== false);
}

export function defenceNotesOf(run: SavedRun): (string | false)[] {
  return [
    firstAttackerOf(run) < Number(run.resolved.nodes) &&
      `Scores of nodes leave the attackers out${run.resolved['attack.kind'] === 'labelflip' ? ', and so do the training scores' : ''}.`,
    'epsilon' in run.curves &&
      (hasSimulatedPrivacy(run)
        ? 'ε is simulated: the noise follows from a seed, and so protects nobody.'
        : 'ε covers the model file alone. This page shows the private rows with no noise.'),
  ];
}

/** Undefined unless the summary has a count for each node. No bar holds both honest nodes and attackers. */
export function chosenOf(run: SavedRun): Chosen | undefined {
  const [counts, nodes] = [run.summary?.timesChosen, Number(run.resolved.nodes)];
  if (!Array.isArray(counts) || counts.length !== nodes || !counts.every(Number.isSafeInteger))
    return undefined;
  const [firstAttacker, width] = [firstAttackerOf(run), Math.ceil(nodes / MOST_VERTICES)];
  const bars: Chosen['bars'][number][] = [];
  for (let first = 0, end = 0; first < nodes; first = end) {
    end = Math.min(first + width, first < firstAttacker ? Math.min(firstAttacker, nodes) : nodes);
    bars.push({ first, count: end - first, times: sum(counts.slice(first, end)) / (end - first) });
  }
  return { rule: shortened(String(run.resolved['sync.aggregator'])), nodes, firstAttacker, bars };
}
