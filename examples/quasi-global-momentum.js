// Quasi-global momentum (Lin, Karimireddy, Stich and Jaggi, 2021), on a mesh. A node's momentum follows how its weights
// moved after mixing, and not its own gradients. A node's gradients gain β m_i, and after its K steps
//
//   w' = W w;   m_i = β m_i + (1 − β) (its start − w'_i) / (K · lr)
//
//   localsgd --data digits -n 16 --partition dirichlet:0.1 --algorithm examples/quasi-global-momentum.js
import { defineAlgorithm, option, types } from 'localsgd/algorithms';

export default defineAlgorithm({
  name: 'quasiGlobal',
  about: 'quasi-global momentum (Lin et al., 2021)',
  protocol: 'mesh',
  defaults: { 'sync.topology': 'ring' },
  options: {
    beta: option(types.float({ min: 0, below: 1 }), { help: 'The momentum', default: 0.9 }),
  },
  nodes: { momentum: { kind: 'vector', part: 'weights' } },
  round({ everyone, options: { beta } }) {
    const nodes = everyone();
    const start = nodes.weights;
    const trained = nodes.train({ from: start, correction: nodes.momentum.times(beta) });
    nodes.weights = nodes.mix(nodes.send(trained));
    const direction = start.minus(nodes.weights).over(nodes.steps.times(nodes.learningRate));
    nodes.momentum = nodes.momentum.times(beta).plus(direction.times(1 - beta));
  },
});
