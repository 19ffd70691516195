// Reads and sets the weights of an idle session. It runs no plan, so that it can be synchronous.
import type { SlotBlock } from '../../algorithms/round/slots.js';
import { refuseArgument } from '../../support/arguments.js';
import {
  LOCAL_LAYERS,
  NO_NODE_MODELS,
  NODE_WEIGHTS,
  type NodeModels,
  nodeModelsOf,
  rowOf,
  SERVER_WEIGHTS,
  withLocalTensors,
} from './node-models.js';
import { findNode } from './node-names.js';
import type { Session } from './session.js';

const VALUES_AT_ONCE = 1 << 19;

function slotOf({ slots }: Session, state: string, row: number): number {
  return (slots.state.find(({ name }) => name === state) as SlotBlock).first + row;
}

function readRow(session: Session, state: string, row: number): Float32Array {
  return session.backend.readSlots(slotOf(session, state, row), 1);
}

function locate({ job }: Session, given: number | string): { models: NodeModels; node: number } {
  const models =
    nodeModelsOf(job.sync) ?? refuseArgument(`The nodes have ${NO_NODE_MODELS}. Leave the node out.`);
  return { models, node: findNode(given, job.nodes, job.data.nodeNames) };
}

/** The mean is summed in double and in the nodes' order, as a backend does. */
function meanOfNodes(session: Session, state: string): Float32Array {
  const { nodes, parameters, sync } = session.job;
  const sums = new Float64Array(parameters);
  const most = Math.ceil(VALUES_AT_ONCE / parameters);
  for (let node = 0; node < nodes; ) {
    const vectors = session.backend.readSlots(slotOf(session, state, node), Math.min(most, nodes - node));
    for (let at = 0; at < vectors.length; at += parameters, node++) {
      const share = sync.shares[node];
      for (let i = 0; i < parameters; i++) sums[i] += share * vectors[at + i];
    }
  }
  return new Float32Array(sums);
}

function readRunWeights(session: Session): Float32Array {
  const { backend, currentModelSlot, job } = session;
  if (currentModelSlot !== undefined) return backend.readSlots(currentModelSlot, 1);
  const { protocol, localTensors } = job.sync;
  const weights =
    protocol === 'server' ? readRow(session, SERVER_WEIGHTS, 0) : meanOfNodes(session, NODE_WEIGHTS);
  if (localTensors.length === 0) return weights;
  return withLocalTensors(weights, meanOfNodes(session, LOCAL_LAYERS), localTensors);
}

export function readSessionWeights(session: Session, given: number | string | undefined): Float32Array {
  if (given === undefined) return readRunWeights(session);
  const { models, node } = locate(session, given);
  const weights = readRow(session, models.tensor, rowOf(models, node));
  if (models.localTensors.length === 0) return weights;
  return withLocalTensors(weights, readRow(session, LOCAL_LAYERS, node), session.job.sync.localTensors);
}

/** Setting one node must leave the others as they are, and reading it back must give what was set. */
function requireServersLayers(session: Session, weights: Float32Array): void {
  const allowed = withLocalTensors(
    readRow(session, SERVER_WEIGHTS, 0),
    weights,
    session.job.sync.localTensors,
  );
  const at = allowed.findIndex((value, index) => value !== weights[index]);
  if (at >= 0)
    refuseArgument(
      `A node has only its local layers to itself, but weights[${at}] lies outside them and differs from the server's. Start from weights(node), or leave the node out to set all.`,
    );
}

function slotsOfNode(session: Session, weights: Float32Array, given: number | string): number[] {
  const { models, node } = locate(session, given);
  const local = models.localTensors.length > 0 ? [slotOf(session, LOCAL_LAYERS, node)] : [];
  if (models.tensor !== SERVER_WEIGHTS) return [slotOf(session, models.tensor, node), ...local];
  requireServersLayers(session, weights);
  return local;
}

export function writeSessionWeights(
  session: Session,
  weights: Float32Array,
  node: number | string | undefined,
): void {
  for (const slot of node === undefined ? session.algorithm.startSlots : slotsOfNode(session, weights, node))
    session.backend.writeSlots(slot, weights);
  session.currentModelSlot = undefined;
}
