// FedProx (Li et al., 2020) is FedAvg with a pull towards the server's model in every local step.
import { type Algorithm, defineAlgorithm } from '../interface/index.js';
import { fedavg } from './fedavg.js';

export const fedprox: Algorithm = defineAlgorithm({
  name: 'fedprox',
  about: 'FedProx (Li et al., 2020)',
  defaults: { 'local.proximal': 0.01 },
  round: fedavg.round,
});
