import { readGraphFile } from '../data/formats/graphs/graph-file.js';
import type { ModelShape } from '../model/shape.js';
import type { ProtocolName } from '../options/algorithm-options.js';
import { optionError, placeOf } from '../options/place.js';
import type { TrainConfig } from '../options/train-options.js';
import { type Encoding, encodingOf } from '../plan/compressors.js';
import { momentCount, type Optimizer } from '../plan/plan.js';
import { keyFor, Purpose } from '../random/generator.js';
import { sum } from '../support/numbers.js';
import type { Warn } from '../support/warnings.js';
import { counted, grouped } from '../support/wording.js';
import { type Graph, graphOfLists } from './graphs/graph.js';
import { checkConnected, checkMixing, graphOfMatrix } from './graphs/matrix-graph.js';
import { type Mixing, metropolis, spectralGap } from './graphs/mixing.js';
import { buildTopology, whyImpossible } from './graphs/topology.js';

interface Wiring {
  readonly graph: Graph;
  /** For a mesh. */
  readonly mixing: Mixing;
  /** Present when the graph came from a file. The rows of an edge list are −1 and then a node's neighbours. */
  readonly matrix?: { readonly path: string; readonly rows: readonly Float64Array[] };
}

export interface SyncSettings extends Wiring {
  readonly protocol: ProtocolName;
  readonly participants: number;
  /** Infinity for all. */
  readonly groups: number;
  /** Each node's share of the run's model; they sum to 1. */
  readonly shares: Float64Array;
  readonly encoding: Encoding;
  readonly rate: number;
  readonly dropout: number;
  readonly errorFeedback: boolean;
  readonly controlVariates: boolean;
  /** The caller's function stands in for the server's sum. */
  readonly hasOwnAggregate: boolean;
  /** The server's. */
  readonly optimizer: Optimizer;
  readonly trainable: number;
  readonly hasFrozen: boolean;
  /** Of a mesh, where it is cheap to find. */
  readonly spectralGap?: number;
}

export function optimizerOf(
  config: TrainConfig,
  section: 'local' | 'server',
  learningRate: number,
): Optimizer {
  return {
    kind: config.get(`${section}.optimizer`),
    learningRate,
    momentum: config.get(`${section}.momentum`),
    nesterov: config.get(`${section}.nesterov`),
    weightDecay: config.get(`${section}.weightDecay`),
    beta1: config.get(`${section}.beta1`),
    beta2: config.get(`${section}.beta2`),
    epsilon: config.get(`${section}.epsilon`),
  };
}

async function wire(
  config: TrainConfig,
  shares: Float64Array,
  rate: number,
  seed: number,
  warn: Warn,
): Promise<Wiring> {
  const [path, topology] = [config.get('sync.matrix'), config.get('sync.topology')];
  const nodes = shares.length;
  if (path === undefined) {
    const problem = whyImpossible(topology, nodes);
    if (problem) throw optionError(config, 'sync.topology', `is ${topology}, but ${problem}.`);
    const graph = buildTopology(topology, nodes, keyFor(seed, Purpose.topology));
    return { graph, mixing: metropolis(graph, shares) };
  }
  const file = await readGraphFile(path, nodes, warn);
  if ('neighbours' in file) {
    const graph = graphOfLists(file.neighbours);
    checkConnected(graph, path, warn);
    const rows = file.neighbours.map((list) => Float64Array.from([-1, ...list]));
    return { graph, mixing: metropolis(graph, shares), matrix: { path, rows } };
  }
  const { rows } = file;
  const graph = graphOfMatrix(rows, path, warn);
  if (config.get('sync.protocol') === 'mesh') checkMixing(rows, graph, shares, rate, path, warn);
  else checkConnected(graph, path, warn);
  return { graph, mixing: graph.weight, matrix: { path, rows } };
}

function checkCompression(config: TrainConfig): void {
  const [protocol, compress] = [config.get('sync.protocol'), config.get('sync.compress')];
  if (protocol === 'gossip' && compress !== 'none' && compress !== 'fp16') {
    throw optionError(
      config,
      'sync.compress',
      `is ${compress}, but gossip sends whole models, and the nodes would never agree. Use fp16, or --algorithm choco, which compresses differences.`,
    );
  }
  if (protocol === 'mesh' && compress !== 'none' && config.get('sync.dropout') > 0) {
    throw optionError(
      config,
      'sync.dropout',
      `cannot go with ${placeOf(config, 'sync.compress')} on a mesh: a node that missed a round would hold wrong copies of its neighbours. Leave one out.`,
    );
  }
}

function checkControlVariates(config: TrainConfig, shape: ModelShape): void {
  const rates = shape.parameters.tensors.map(({ rate }) => rate);
  const culprit = config.get('local.optimizer') === 'sgd' ? 'local.momentum' : 'local.optimizer';
  const problem =
    momentCount(optimizerOf(config, 'local', 1)) > 0
      ? `${placeOf(config, culprit)} is ${config.get(culprit)}`
      : rates.some((rate) => rate !== 0 && rate !== 1) && 'a layer has a learning-rate factor';
  if (problem)
    throw optionError(
      config,
      'sync.controlVariates',
      `needs plain local SGD with one rate for all parameters, but ${problem}.`,
    );
}

export async function resolveSync(
  config: TrainConfig,
  shardSizes: Int32Array,
  shape: ModelShape,
  seed: number,
  warn: Warn,
): Promise<SyncSettings> {
  const nodes = shardSizes.length;
  const protocol = config.get('sync.protocol');
  const participants =
    config.get('sync.participants') ?? (protocol === 'gossip' ? Math.min(2, nodes) : nodes);
  if (participants > nodes) {
    throw optionError(
      config,
      'sync.participants',
      `is ${grouped(participants)}, but the run has only ${counted(nodes, 'node')}. Use at most ${grouped(nodes)}.`,
    );
  }
  const [errorFeedback, controlVariates] = [
    config.get('sync.errorFeedback'),
    config.get('sync.controlVariates'),
  ];
  checkCompression(config);
  if (controlVariates) checkControlVariates(config, shape);

  const rows = sum(shardSizes);
  const isUniform = config.get('sync.weighting') === 'uniform';
  const shares = Float64Array.from(shardSizes, (size) => (isUniform ? 1 / nodes : size / rows));
  const trainable = shape.parameters.trainableCount;
  const encoding = encodingOf(config.get('sync.compress'), trainable, protocol === 'mesh' || errorFeedback);
  const rate = config.get('sync.rate') ?? (protocol === 'mesh' ? encoding.safeRate : 1);
  const wiring = await wire(config, shares, rate, seed, warn);
  const groups = config.get('sync.groups');
  return {
    ...wiring,
    protocol,
    participants,
    groups: groups === 'all' ? Infinity : groups,
    shares,
    encoding,
    rate,
    dropout: config.get('sync.dropout'),
    errorFeedback,
    controlVariates,
    hasOwnAggregate: config.get('sync.aggregate') !== undefined,
    optimizer: optimizerOf(config, 'server', config.get('server.learningRate')),
    trainable,
    hasFrozen: trainable < shape.parameters.count,
    spectralGap: protocol === 'mesh' ? spectralGap(wiring.graph, wiring.mixing) : undefined,
  };
}
