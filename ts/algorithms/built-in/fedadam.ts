// FedAdam (Reddi et al., 2021) is FedAvg with Adam on the server. Unlike the paper, it corrects the bias.
import { type Algorithm, defineAlgorithm } from '../interface/index.js';
import { fedavg } from './fedavg.js';

export const fedadam: Algorithm = defineAlgorithm({
  name: 'fedadam',
  about: 'FedAdam (Reddi et al., 2021)',
  defaults: {
    'server.optimizer': 'adamw',
    'server.learningRate': 0.01,
    'server.beta2': 0.99,
    'server.epsilon': 1e-3,
  },
  round: fedavg.round,
});
