// DiLoCo (Douillard et al., 2023) is FedAvg with AdamW on the nodes and Nesterov momentum on the server.
import { type Algorithm, defineAlgorithm } from '../interface/index.js';
import { fedavg } from './fedavg.js';

export const diloco: Algorithm = defineAlgorithm({
  name: 'diloco',
  about: 'DiLoCo (Douillard et al., 2023)',
  defaults: {
    'local.optimizer': 'adamw',
    'local.keepState': true,
    'server.learningRate': 0.7,
    'server.momentum': 0.9,
    'server.nesterov': true,
  },
  round: fedavg.round,
});
