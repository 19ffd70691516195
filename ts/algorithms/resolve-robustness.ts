// Checks the aggregator, the premix and the attack against the run, and resolves them to settings.
import { counted, grouped } from '../support/wording.js';
import { type Aggregation, aggregationOf, forgeryOf, whyUnfit } from './robustness/rules.js';
import type { Robustness } from './round/settings.js';
import type { AlgorithmSpec } from './spec.js';

function resolveAggregation({ sync, origins }: AlgorithmSpec, participants: number): Aggregation | undefined {
  const aggregation = aggregationOf(sync.aggregator, sync.premix);
  if (!aggregation) return undefined;
  const key = sync.aggregator === 'mean' ? 'sync.premix' : 'sync.aggregator';
  const refuse = (problem: string): never => {
    throw origins.error(
      key,
      `is ${key === 'sync.premix' ? sync.premix : aggregation.name}, which ${problem}`,
    );
  };
  if (sync.aggregate)
    refuse(`would replace the mean, as ${origins.place('sync.aggregate')} does. Leave one out.`);
  if (sync.controlVariates)
    refuse(
      `cannot guard the control variates of ${origins.place('sync.controlVariates')}, since the server sums those. Leave one out.`,
    );
  const problem = whyUnfit(aggregation, participants);
  const cure =
    participants < aggregation.fewest ? 'Use a smaller K, or more nodes' : 'Use fewer --participants';
  return problem ? refuse(`${problem}. ${cure}.`) : aggregation;
}

export function resolveRobustness(spec: AlgorithmSpec, nodes: number, participants: number): Robustness {
  const { attack, sync, origins } = spec;
  const aggregation = resolveAggregation(spec, participants);
  const { kind } = attack;
  if (kind === 'none' || attack.nodes === 0) return { aggregation, honestNodes: nodes, flipsLabels: false };
  if (attack.nodes === undefined)
    throw origins.error('attack.kind', `is ${kind}, which needs a count of attackers. Add --attackers.`);
  if (attack.nodes >= nodes)
    throw origins.error(
      'attack.nodes',
      `is ${grouped(attack.nodes)}, but the run has ${counted(nodes, 'node')}, and one must be honest.`,
    );
  const honestNodes = nodes - attack.nodes;
  if (kind === 'labelflip') return { aggregation, honestNodes, flipsLabels: true };
  if (sync.controlVariates)
    throw origins.error(
      'attack.kind',
      `is ${kind}, which forges an update, but ${origins.place('sync.controlVariates')} has each node send two vectors. Leave one out, or use labelflip.`,
    );
  return { aggregation, honestNodes, flipsLabels: false, forgery: forgeryOf(kind, honestNodes) };
}
