// Reads and sets the weights of an idle session. It runs no plan, so that it can be synchronous.
import { refuseArgument, requireWhole } from '../../support/arguments.js';
import type { Session } from './session.js';

const VALUES_AT_ONCE = 1 << 19;

function slotOf({ algorithm, job }: Session, node: number): number {
  requireWhole('node', node, 0, job.nodes - 1);
  return (
    (algorithm.firstNodeModel === undefined ? undefined : algorithm.firstNodeModel + node) ??
    refuseArgument('Under the server protocol, nodes keep no weights of their own. Leave the node out.')
  );
}

/** The mean is summed in double and in the nodes' order, as a backend does. */
function meanOfNodes(
  { backend, job: { nodes, parameters, sync } }: Session,
  firstSlot: number,
): Float32Array {
  const sums = new Float64Array(parameters);
  const most = Math.ceil(VALUES_AT_ONCE / parameters);
  for (let node = 0; node < nodes; ) {
    const vectors = backend.readSlots(firstSlot + node, Math.min(most, nodes - node));
    for (let at = 0; at < vectors.length; at += parameters, node++) {
      const share = sync.shares[node];
      for (let i = 0; i < parameters; i++) sums[i] += share * vectors[at + i];
    }
  }
  return new Float32Array(sums);
}

export function readSessionWeights(session: Session, node: number | undefined): Float32Array {
  const { backend, algorithm, currentModelSlot } = session;
  if (node !== undefined) return backend.readSlots(slotOf(session, node), 1);
  if (algorithm.firstNodeModel === undefined) return backend.readSlots(algorithm.startSlots[0], 1);
  return currentModelSlot === undefined
    ? meanOfNodes(session, algorithm.firstNodeModel)
    : backend.readSlots(currentModelSlot, 1);
}

export function writeSessionWeights(session: Session, weights: Float32Array, node: number | undefined): void {
  for (const slot of node === undefined ? session.algorithm.startSlots : [slotOf(session, node)])
    session.backend.writeSlots(slot, weights);
  session.currentModelSlot = undefined;
}
