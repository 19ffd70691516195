// FedDyn (Acar et al., 2021). A node's gradients gain α (w − x) + c_i, and after its steps
//
//   c_i −= α u_i;   x = Σ a_i w_i + Σ_all π_i c_i / α
import { type Algorithm, defineAlgorithm } from '../interface/index.js';

export const feddyn: Algorithm = defineAlgorithm({
  name: 'feddyn',
  about: 'FedDyn (Acar et al., 2021)',
  defaults: { 'local.proximal': 0.1 },
  uses: ['local.proximal'],
  // The server follows Σ_all π_i c_i / α from the updates, so no c_i is sent.
  server: { drift: 'vector' },
  nodes: { correction: 'vector' },
  round({ server, sample, settings, refuse }) {
    const alpha = settings['local.proximal'];
    if (alpha === 0) refuse('local.proximal', "is 0, but it is FedDyn's α, which must be above 0.");

    const cohort = sample();
    const trained = cohort.train({ from: server.weights, correction: cohort.correction });
    const update = cohort.send(server.weights.minus(trained), { compress: true });
    cohort.correction = cohort.correction.minus(update.times(alpha));
    server.drift = server.drift.minus(cohort.sum(update.times(cohort.share)));
    server.weights = server.weights.minus(cohort.mean(update)).plus(server.drift);
  },
});
