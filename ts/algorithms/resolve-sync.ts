// Checks the `sync` and `server` options against the nodes and the model, and resolves them to settings.
import type { PreparedData } from '../data/prepare.js';
import type { Parameter, ParameterTable } from '../model/parameters.js';
import { tensorsNamed } from '../model/parts.js';
import type { ModelShape } from '../model/shape.js';
import { momentCount } from '../plan/plan.js';
import { sum } from '../support/numbers.js';
import type { Warn } from '../support/warnings.js';
import { counted, grouped } from '../support/wording.js';
import { standardRule } from './built-in/standard.js';
import { spectralGap } from './graphs/mixing.js';
import { SETTING_KEYS } from './interface/definition.js';
import type { RunSettings } from './interface/round.js';
import { resolveGraph } from './resolve-graph.js';
import { resolveRobustness } from './resolve-robustness.js';
import { encodingOfTensors } from './round/encoding.js';
import type { SyncSettings } from './round/settings.js';
import { type AlgorithmSpec, optimizerOf } from './spec.js';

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

function localTensorsOf({ model, origins }: AlgorithmSpec, shape: ModelShape, warn: Warn): Parameter[] {
  const refuse = (problem: string): never => {
    throw origins.error('model.localLayers', problem);
  };
  const names = model.localLayers ?? [];
  const empty = names.find((name) => tensorsNamed(shape, [name], refuse).length === 0);
  if (empty) refuse(`names ${empty}, but the model has none.`);
  const tensors = tensorsNamed(shape, names, refuse);
  if (
    shape.parameters.trainable.length > 0 &&
    shape.parameters.trainable.every((each) => tensors.includes(each))
  )
    warn(
      'OPTION',
      `${origins.place('model.localLayers')} keeps every layer on its node, so each node trains alone. Add layers to share, as with --hidden.`,
    );
  return tensors;
}

/** The habits that it gives are those of the standard rules. `tryAlgorithm` finds those of any other. */
export async function resolveSync(
  spec: AlgorithmSpec,
  { shardSizes, nodeNames }: Pick<PreparedData, 'shardSizes' | 'nodeNames'>,
  shape: ModelShape,
  seed: number,
  warn: Warn,
): Promise<SyncSettings> {
  const nodes = shardSizes.length;
  const { parameters } = shape;
  const { sync, server, origins, chosen } = spec;
  const { protocol, groups, dropout, errorFeedback, controlVariates } = sync;
  const participants = sync.participants ?? (protocol === 'gossip' ? Math.min(2, nodes) : nodes);
  if (participants > nodes) {
    throw origins.error(
      'sync.participants',
      `is ${grouped(participants)}, but the run has only ${counted(nodes, 'node')}. Use at most ${grouped(nodes)}.`,
    );
  }
  const standard = chosen.isBuiltIn ? standardRule(chosen.definition, sync) : undefined;
  if (standard) checkCompression(spec);
  if (standard && controlVariates) checkControlVariates(spec, parameters);

  const rows = sum(shardSizes);
  const isUniform = sync.weighting === 'uniform';
  const shares = new Float64Array(nodes);
  for (let node = 0; node < nodes; node++) shares[node] = isUniform ? 1 / nodes : shardSizes[node] / rows;
  const { trainableCount: trainable, bufferCount: buffers } = parameters;
  const localTensors = localTensorsOf(spec, shape, warn);
  const encoding = encodingOfTensors(
    parameters.tensors.filter((tensor) => !localTensors.includes(tensor)),
    sync.compress,
    protocol === 'mesh' || errorFeedback,
  );
  const rate = sync.rate ?? (protocol === 'mesh' ? encoding.safeRate : 1);
  const graphSettings = await resolveGraph(spec, shares, rate, seed, warn, nodeNames?.map(String));
  const sections = { local: spec.local, server, sync: { ...sync, participants, rate } };
  const settings = SETTING_KEYS.map((key) => {
    const [section, name] = key.split('.');
    return [key, sections[section as keyof typeof sections][name as never]];
  });
  const hasGap = protocol === 'mesh' && graphSettings.meshes.length === 1;
  return {
    ...graphSettings,
    ...resolveRobustness(spec, nodes, participants),
    rule: standard ?? chosen.definition,
    isStandardRule: standard !== undefined,
    isBuiltIn: chosen.isBuiltIn,
    options: chosen.options,
    settings: Object.fromEntries(settings) as RunSettings,
    placeOf: (key) => origins.place(key as never),
    traced: 'once',
    ignored: [],
    samples: protocol === 'server',
    protocol,
    participants,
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
    hasFrozen: trainable < parameters.count - parameters.bufferCount,
    scored: chosen.definition.scored ?? (protocol === 'server' ? undefined : 'weights'),
    localTensors,
    spectralGap: hasGap ? spectralGap(graphSettings.graph, graphSettings.mixing) : undefined,
  };
}
