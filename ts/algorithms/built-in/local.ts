// Each node trains alone, and sends nothing. It is the "local" baseline of work on personalization, such as Li et al.,
// 2021.
import { type Algorithm, defineAlgorithm } from '../interface/index.js';

export const local: Algorithm = defineAlgorithm({
  name: 'local',
  about: 'every node trains alone',
  protocol: 'none',
  round({ everyone }) {
    const nodes = everyone();
    nodes.weights = nodes.train({ from: nodes.weights });
  },
});
