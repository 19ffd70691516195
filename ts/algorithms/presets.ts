/** A named algorithm is only a set of defaults for other options. */
export const ALGORITHMS = {
  // The distFedPAQ simulator's settings, over the randomized gossip of Boyd et al., 2006.
  distfedpaq: { 'sync.protocol': 'gossip', 'local.batchSize': 1, 'local.learningRate': 0.001 },
  // McMahan et al., 2017.
  fedavg: { 'sync.protocol': 'server' },
  // Reisizadeh et al., 2020.
  fedpaq: { 'sync.protocol': 'server', 'sync.compress': 'qsgd:5', 'sync.weighting': 'uniform' },
  // Li et al., 2020.
  fedprox: { 'sync.protocol': 'server', 'local.proximal': 0.01 },
  // Karimireddy et al., 2020.
  scaffold: { 'sync.protocol': 'server', 'sync.controlVariates': true },
  // Reddi et al., 2021, but with bias correction.
  fedadam: {
    'sync.protocol': 'server',
    'server.optimizer': 'adamw',
    'server.learningRate': 0.01,
    'server.beta2': 0.99,
    'server.epsilon': 1e-3,
  },
  // Douillard et al., 2023.
  diloco: {
    'sync.protocol': 'server',
    'local.optimizer': 'adamw',
    'local.keepState': true,
    'server.learningRate': 0.7,
    'server.momentum': 0.9,
    'server.nesterov': true,
  },
  // Lian et al., 2017.
  dpsgd: { 'sync.protocol': 'mesh', 'sync.topology': 'ring' },
  // Koloskova et al., 2019.
  choco: { 'sync.protocol': 'mesh', 'sync.topology': 'ring', 'sync.compress': 'topk:0.1' },
} as const;

export type Algorithm = keyof typeof ALGORITHMS;
