// The `local`, `server`, `sync`, `attack` and `network` sections of the training options.

import { FIXED_TOPOLOGIES, type Topology } from '../algorithms/graphs/topology.js';
import { PROTOCOLS } from '../algorithms/interface/definition.js';
import { aggregatorName, attackName, premixName } from '../algorithms/robustness/rules.js';
import type { Schedule } from '../algorithms/round/schedule.js';
import { type Option, option } from '../config/option.js';
import { types } from '../config/types.js';
import { variant } from '../config/variant.js';
import { COMPRESSOR_FORMS, compressorName } from '../plan/compressors.js';
import { OPTIMIZERS } from '../plan/plan.js';
import { isPrivate } from './privacy-options.js';
import { count } from './types.js';

const { boolean, choice, either, float, integer, path } = types;

const factor = float({ min: 0, below: 1 });
const share = float({ above: 0, max: 1 });

/** The same settings serve the nodes' optimizer and the server's; only the nodes' have flags. */
export function optimizerOptions(section: 'local' | 'server') {
  const whose = section === 'local' ? "The nodes'" : "The server's";
  const flagged = (valueName: string, ...flags: string[]) =>
    section === 'local' ? { flags, valueName } : {};
  return {
    optimizer: option(choice(...OPTIMIZERS), {
      help: `${whose} optimizer: sgd or adamw`,
      default: 'sgd',
      ...flagged('name', '--optimizer'),
    }),
    momentum: option(factor, {
      help: `${whose} momentum, for sgd`,
      default: 0,
      ...flagged('factor', '--momentum', '-mom'),
    }),
    nesterov: option(boolean(), { help: "Use Nesterov's form of that momentum", default: false }),
    weightDecay: option(float({ min: 0 }), {
      help: `${whose} weight decay, on biases too; decoupled under adamw`,
      default: 0,
      ...flagged('factor', '--weight-decay'),
    }),
    beta1: option(factor, { help: "The decay of adamw's first moment", default: 0.9 }),
    beta2: option(factor, { help: "The decay of adamw's second moment", default: 0.999 }),
    epsilon: option(float({ min: 1e-30 }), {
      help: 'What adamw adds to the root of its second moment',
      default: 1e-8,
    }),
  };
}

function optimizerSection<Section extends 'local' | 'server'>(section: Section) {
  const options = optimizerOptions(section);
  const prefixed = Object.entries(options).map(([key, value]): [string, Option] => [
    `${section}.${key}`,
    value,
  ]);
  return Object.fromEntries(prefixed) as {
    [Key in keyof typeof options as `${Section}.${Key}`]: (typeof options)[Key];
  };
}

export const algorithmOptions = {
  'local.steps': option(count, {
    help: 'Steps that each node takes in a round',
    default: 10,
    flags: ['--local-steps', '--local-update', '-loc'],
    valueName: 'count',
  }),
  'local.epochs': option(float({ above: 0 }), {
    help: 'Passes over its shard that each node takes in a round, in place of steps',
    flags: ['--local-epochs'],
    valueName: 'count',
  }),
  'local.batchSize': option(either(count, choice('full')), {
    help: 'Rows in a step; full takes the whole shard',
    default: 32,
    defaultText: '1 for distfedpaq, else 32',
    flags: ['--batch-size', '-bs'],
    valueName: 'rows',
  }),
  'local.learningRate': option(either(float({ above: 0 }), choice('auto')), {
    help: 'The step size; auto finds a safe one from the data',
    default: 'auto',
    defaultText: '0.001 for distfedpaq, else auto',
    flags: ['--learning-rate', '--lr', '-lr'],
    valueName: 'rate',
  }),
  ...optimizerSection('local'),
  'local.schedule': option(
    variant<Schedule>(['constant', 'cosine'], {
      exp: { name: 'G', type: share },
      inverse: { name: 'T', type: float({ above: 0 }) },
    }),
    {
      help: 'How the rate falls over rounds: constant, cosine, exp:G or inverse:T',
      default: 'constant',
      flags: ['--schedule'],
      valueName: 'rule',
    },
  ),
  'local.proximal': option(float({ min: 0 }), {
    help: "How hard a node is pulled back to its weights at the round's start",
    default: 0,
    flags: ['--proximal'],
    valueName: 'factor',
  }),
  'local.keepState': option(boolean(), {
    help: "Whether a node's optimizer state lasts from round to round",
    default: (get) => get('sync.protocol') !== 'server',
    defaultText: 'on, except under server',
  }),

  'server.learningRate': option(float({ above: 0 }), {
    help: "The server's step size; sgd at 1 is plain averaging",
    default: 1,
    flags: ['--server-lr'],
    valueName: 'rate',
  }),
  ...optimizerSection('server'),

  'sync.protocol': option(choice(...PROTOCOLS), {
    help: 'How nodes average: gossip, server, mesh or none',
    default: 'gossip',
    defaultText: "the algorithm's",
    flags: ['--protocol'],
    valueName: 'name',
  }),
  'sync.participants': option(count, {
    help: 'Nodes in a gossip group, or nodes that the server draws for a round',
    defaultText: '2 for gossip, all for server',
    flags: ['--participants', '--nodes-external-averaging', '-n-ext-ave'],
    valueName: 'count',
  }),
  'sync.groups': option(either(count, choice('all')), {
    help: 'Separate gossip groups in each round; all gives every node its turn',
    default: 1,
    flags: ['--groups'],
    valueName: 'count',
  }),
  'sync.topology': option(
    variant<Topology>(FIXED_TOPOLOGIES, {
      regular: { name: 'D', type: integer({ min: 0 }) },
      random: { name: 'P', type: share },
    }),
    {
      help: `Who can contact whom: ${FIXED_TOPOLOGIES.join(', ')}, regular:D or random:P`,
      default: 'complete',
      flags: ['--topology'],
      valueName: 'graph',
    },
  ),
  'sync.matrix': option(path(), {
    help: 'An edge list, or an n×n matrix of contact probabilities (gossip) or mixing weights (mesh), in place of a topology',
    flags: ['--matrix', '--path-to-probability-P', '-P-path'],
    valueName: 'file',
  }),
  'sync.compress': option(compressorName, {
    help: `How what is sent is compressed: ${COMPRESSOR_FORMS}`,
    default: 'none',
    flags: ['--compress'],
    valueName: 'method',
  }),
  'sync.weighting': option(choice('size', 'uniform'), {
    help: 'Whether a node counts by its rows or all count alike',
    default: 'size',
  }),
  'sync.rate': option(share, {
    help: 'How far a node moves towards the average, under gossip or mesh',
    defaultText: '1, or less for a mesh with topk or qsgd',
  }),
  'sync.errorFeedback': option(boolean(), {
    help: 'Carry what compression lost into the next update, under server',
    default: false,
  }),
  'sync.controlVariates': option(boolean(), {
    help: "Correct each node's drift as SCAFFOLD does, under server",
    default: false,
  }),
  'sync.dropout': option(factor, { help: 'The chance that a node misses a round', default: 0 }),
  'sync.onNonFinite': option(choice('stop', 'skip'), {
    help: "When a node's weights stop being finite: stop the run, or skip that node's round",
    default: (get) => (get('sync.aggregator') !== 'mean' || isPrivate(get) ? 'skip' : 'stop'),
    defaultText: 'stop, or skip under a robust aggregator or privacy',
  }),
  'sync.aggregator': option(
    { ...aggregatorName, expects: `${aggregatorName.expects}; a function goes in sync.aggregate` },
    {
      help: "What stands in for the server's mean: mean, median, trimmed:K, krum:K, multikrum:K, geomedian or cclip:TAU",
      default: 'mean',
      formerly: () => 'mean' as const,
      flags: ['--aggregator'],
      valueName: 'rule',
    },
  ),
  'sync.premix': option(premixName, {
    help: 'What is done to the updates before the aggregator: none, nnm:K or buckets:S',
    default: 'none',
    formerly: () => 'none' as const,
    flags: ['--premix'],
    valueName: 'rule',
  }),

  'attack.kind': option(attackName, {
    help: 'What the attackers do: none, signflip, ipm:E, alie, alie:Z or labelflip',
    default: 'none',
    formerly: () => 'none' as const,
    flags: ['--attack'],
    valueName: 'name',
  }),
  'attack.nodes': option(integer({ min: 0 }), {
    help: 'How many nodes attack; they are the highest-numbered',
    flags: ['--attackers'],
    valueName: 'count',
  }),

  'network.bandwidth': option(float({ above: 0 }), { help: 'Bytes a second; turns on the simulated clock' }),
  'network.rowSeconds': option(float({ min: 0 }), {
    help: 'The mean simulated seconds that a node takes over a row',
    default: 1e-6,
  }),
};
