// FedPAQ (Reisizadeh et al., 2020) is FedAvg with quantized updates and equal shares.
import { type Algorithm, defineAlgorithm } from '../interface/index.js';
import { fedavg } from './fedavg.js';

export const fedpaq: Algorithm = defineAlgorithm({
  name: 'fedpaq',
  about: 'FedPAQ (Reisizadeh et al., 2020)',
  defaults: { 'sync.compress': 'qsgd:5', 'sync.weighting': 'uniform' },
  round: fedavg.round,
});
