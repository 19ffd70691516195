// K-GT (Liu et al., 2023) tracks the mean gradient on a mesh. A node's gradients gain c_i, and after its steps
//
//   z_i = u_i / (K_i · lr);   c += W z − z;   w = W w
import { type Algorithm, defineAlgorithm } from '../interface/index.js';
import { perStep } from './scaffold.js';

export const kgt: Algorithm = defineAlgorithm({
  name: 'kgt',
  about: 'K-GT (Liu et al., 2023)',
  protocol: 'mesh',
  defaults: { 'sync.topology': 'ring' },
  uses: ['local.optimizer', 'local.momentum'],
  nodes: { correction: 'vector' },
  round({ everyone, settings, refuse }) {
    const problem = 'does not suit kgt, which needs plain local SGD.';
    if (settings['local.optimizer'] !== 'sgd') refuse('local.optimizer', problem);
    if (settings['local.momentum'] > 0) refuse('local.momentum', problem);

    const nodes = everyone();
    const trained = nodes.train({ from: nodes.weights, correction: nodes.correction });
    const z = nodes.send(nodes.weights.minus(trained).times(perStep(nodes)));
    nodes.correction = nodes.mix(z, { onto: nodes.correction });
    nodes.weights = nodes.mix(nodes.send(trained));
  },
});
