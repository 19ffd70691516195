// Stochastic gradient push (Assran et al., 2019), on a directed graph. A node's mass m_i starts at π_i. It holds
//
//   h_i = m_i · (its start) − π_i u_i,
//
// and sends the part P_ij of h_i and of m_i to node j. Then w_i = h_i / m_i.
import { type Algorithm, defineAlgorithm } from '../interface/index.js';

export const sgp: Algorithm = defineAlgorithm({
  name: 'sgp',
  about: 'stochastic gradient push (Assran et al., 2019)',
  protocol: 'mesh',
  pushes: true,
  defaults: { 'sync.topology': 'one-peer' },
  nodes: { mass: 'scalar' },
  start({ all }) {
    all.mass = all.share;
  },
  round({ everyone }) {
    const nodes = everyone();
    const update = nodes.weights.minus(nodes.train({ from: nodes.weights }));
    // Buffers are only averaged, since a longer step could make a variance negative.
    const start = nodes.weights.minus(update.only('buffers'));
    const held = start.times(nodes.mass).minus(update.only('weights').times(nodes.share));
    nodes.mass = nodes.mix(nodes.send(nodes.mass));
    nodes.weights = nodes.mix(nodes.send(held)).over(nodes.mass);
  },
});
