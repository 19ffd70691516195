// FedPer (Arivazhagan et al., 2019) is FedAvg with an output layer that stays on each node.
import { type Algorithm, defineAlgorithm } from '../interface/index.js';
import { fedavg } from './fedavg.js';

export const fedper: Algorithm = defineAlgorithm({
  name: 'fedper',
  about: 'FedPer (Arivazhagan et al., 2019)',
  defaults: { 'model.localLayers': 'output' },
  round: fedavg.round,
});
