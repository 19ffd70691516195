// FedNova (Wang et al., 2020) weighs updates so that a node with more steps does not count for more. With momentum ρ,
//
//   τ_i = (K_i − ρ (1 − ρ^K_i) / (1 − ρ)) / (1 − ρ);   x −= (Σ a_i τ_i) · Σ a_i u_i / τ_i
import { type Algorithm, defineAlgorithm } from '../interface/index.js';

export const fednova: Algorithm = defineAlgorithm({
  name: 'fednova',
  about: 'FedNova (Wang et al., 2020)',
  uses: ['local.optimizer', 'local.momentum', 'local.nesterov', 'local.keepState'],
  round({ server, sample, scalar, settings, refuse }) {
    const rho = settings['local.momentum'];
    const problem =
      'does not suit fednova, whose rule is for sgd with plain momentum that starts at 0 in each round.';
    if (settings['local.optimizer'] !== 'sgd') refuse('local.optimizer', problem);
    if (settings['local.nesterov']) refuse('local.nesterov', problem);
    if (settings['local.keepState'] && rho > 0) refuse('local.keepState', problem);

    const cohort = sample();
    const update = server.weights.minus(cohort.train({ from: server.weights }));
    const lag = scalar(1)
      .minus(scalar(rho).pow(cohort.steps))
      .times(rho / (1 - rho));
    const tau = cohort.steps.minus(lag).over(1 - rho);
    const normalized = cohort.send(update, { compress: true }).over(tau);
    server.step(cohort.aggregate(normalized).times(cohort.mean(tau)));
  },
});
