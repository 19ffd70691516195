// Checks the `sync` and `server` options against the nodes and the model, and resolves them to settings.
import { readGraphFile } from '../data/formats/graphs/graph-file.js';
import type { ParameterTable } from '../model/parameters.js';
import { tensorsNamed } from '../model/parts.js';
import type { ModelShape } from '../model/shape.js';
import { encodingOf } from '../plan/compressors.js';
import { momentCount } from '../plan/plan.js';
import { keyFor, Purpose } from '../random/generator.js';
import { sum } from '../support/numbers.js';
import type { Warn } from '../support/warnings.js';
import { counted, grouped } from '../support/wording.js';
import { graphOfLists } from './graphs/graph.js';
import { checkConnected, checkMixing, graphOfMatrix } from './graphs/matrix-graph.js';
import { metropolis, spectralGap } from './graphs/mixing.js';
import { buildTopology, whyImpossible } from './graphs/topology.js';
import type { GraphSettings, SyncSettings } from './round/settings.js';
import { type AlgorithmSpec, optimizerOf } from './spec.js';

async function resolveGraph(
  { sync, origins }: AlgorithmSpec,
  shares: Float64Array,
  rate: number,
  seed: number,
  warn: Warn,
): Promise<GraphSettings> {
  const { matrix: path, topology } = sync;
  const nodes = shares.length;
  if (path === undefined) {
    const problem = whyImpossible(topology, nodes);
    if (problem) throw origins.error('sync.topology', `is ${topology}, but ${problem}.`);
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
  if (sync.protocol === 'mesh') checkMixing(rows, graph, shares, rate, path, warn);
  else checkConnected(graph, path, warn);
  return { graph, mixing: graph.weight, matrix: { path, rows } };
}

function checkCompression({ sync, origins }: AlgorithmSpec): void {
  const { protocol, compress, dropout } = sync;
  if (protocol === 'gossip' && compress !== 'none' && compress !== 'fp16') {
    throw origins.error(
      'sync.compress',
      `is ${compress}, but gossip sends whole models, and the nodes would never agree. Use fp16, or --algorithm choco, which compresses differences.`,
    );
  }
  if (protocol === 'mesh' && compress !== 'none' && dropout > 0) {
    throw origins.error(
      'sync.dropout',
      `cannot go with ${origins.place('sync.compress')} on a mesh: a node that missed a round would hold wrong copies of its neighbours. Leave one out.`,
    );
  }
}

function checkControlVariates({ local, origins }: AlgorithmSpec, parameters: ParameterTable): void {
  const rates = parameters.tensors.map(({ rate }) => rate);
  const culprit = local.optimizer === 'sgd' ? 'momentum' : 'optimizer';
  const problem =
    momentCount(optimizerOf(local, 1)) > 0
      ? `${origins.place(`local.${culprit}`)} is ${local[culprit]}`
      : rates.some((rate) => rate !== 0 && rate !== 1) && 'a layer has a learning-rate factor';
  if (problem)
    throw origins.error(
      'sync.controlVariates',
      `needs plain local SGD with one rate for all parameters, but ${problem}.`,
    );
}

export async function resolveSync(
  spec: AlgorithmSpec,
  shardSizes: Int32Array,
  shape: ModelShape,
  seed: number,
  warn: Warn,
): Promise<SyncSettings> {
  const nodes = shardSizes.length;
  const { parameters } = shape;
  const { sync, server, origins } = spec;
  const { protocol, groups, dropout, errorFeedback, controlVariates } = sync;
  const participants = sync.participants ?? (protocol === 'gossip' ? Math.min(2, nodes) : nodes);
  if (participants > nodes) {
    throw origins.error(
      'sync.participants',
      `is ${grouped(participants)}, but the run has only ${counted(nodes, 'node')}. Use at most ${grouped(nodes)}.`,
    );
  }
  checkCompression(spec);
  if (controlVariates) checkControlVariates(spec, parameters);

  const rows = sum(shardSizes);
  const isUniform = sync.weighting === 'uniform';
  const shares = Float64Array.from(shardSizes, (size) => (isUniform ? 1 / nodes : size / rows));
  const { trainableCount: trainable, bufferCount: buffers } = parameters;
  const ofWeights = encodingOf(sync.compress, trainable, protocol === 'mesh' || errorFeedback);
  const encoding = { ...ofWeights, bytes: ofWeights.bytes + 4 * buffers };
  const rate = sync.rate ?? (protocol === 'mesh' ? encoding.safeRate : 1);
  const graphSettings = await resolveGraph(spec, shares, rate, seed, warn);
  return {
    ...graphSettings,
    protocol,
    participants,
    isStandardRule: !/fednova|feddyn|fedyogi|ditto|fedbuff|kgt|sgp|local/.test(spec.chosen.definition.name),
    samples: protocol === 'server' && spec.chosen.definition.name !== 'fedbuff',
    groups: groups === 'all' ? Infinity : groups,
    shares,
    encoding,
    rate,
    dropout,
    errorFeedback,
    controlVariates,
    hasOwnAggregate: sync.aggregate !== undefined,
    optimizer: optimizerOf(server, server.learningRate),
    trainable,
    buffers,
    hasFrozen: trainable < parameters.weightCount,
    scored: spec.chosen.definition.scored ?? (protocol === 'server' ? undefined : 'weights'),
    localTensors: tensorsNamed(shape, spec.model.localLayers ?? [], (problem) => {
      throw origins.error('model.localLayers', problem);
    }),
    spectralGap: protocol === 'mesh' ? spectralGap(graphSettings.graph, graphSettings.mixing) : undefined,
  };
}
