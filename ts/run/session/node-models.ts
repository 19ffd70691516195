// Where the nodes' own models lie in a run's state. A live session and a checkpoint name that state alike.
import type { SyncSettings } from '../../algorithms/round/settings.js';
import { type Parameter, viewOf } from '../../model/parameters.js';
import { hasNodeModels } from './job.js';

export const SERVER_WEIGHTS = 'server.weights';
export const NODE_WEIGHTS = 'nodes.weights';
export const LOCAL_LAYERS = 'nodes.localLayers';

export interface NodeModels {
  /** The state that has a row for each node, or else the server's weights, which all nodes share. */
  readonly tensor: string;
  /** The model's tensors that a node takes from its row of `nodes.localLayers` instead. */
  readonly localTensors: readonly string[];
}

export const NO_NODE_MODELS =
  "no models of their own: under the server protocol they share the server's, unless the run has local layers or an algorithm such as ditto";

/** Undefined if the nodes have no models of their own. */
export function nodeModelsOf(sync: SyncSettings): NodeModels | undefined {
  if (!hasNodeModels(sync)) return undefined;
  const { scored, localTensors } = sync;
  const names = (scored ?? 'weights') === 'weights' ? localTensors.map(({ name }) => name) : [];
  return { tensor: scored === undefined ? SERVER_WEIGHTS : `nodes.${scored}`, localTensors: names };
}

/** The row of `tensor` that a node's model is made from. */
export function rowOf({ tensor }: NodeModels, node: number): number {
  return tensor === SERVER_WEIGHTS ? 0 : node;
}

/** Overwrites some tensors in `weights` with their values in `local`, and returns `weights`. */
export function withLocalTensors(
  weights: Float32Array,
  local: Float32Array,
  tensors: readonly Parameter[],
): Float32Array {
  for (const tensor of tensors) weights.set(viewOf(tensor, local), tensor.offset);
  return weights;
}
