// Power-of-Choice (Cho, Wang and Joshi, 2020). The server asks some candidates for their loss, and only those with the
// highest take part in the round. Unlike the paper, the candidates are drawn uniformly, whatever their size.
//
//   localsgd --data digits -n 30 --partition dirichlet:0.3 --algorithm examples/power-of-choice.js --participants 3
import { defineAlgorithm, option, types } from 'localsgd/algorithms';

export default defineAlgorithm({
  name: 'powerOfChoice',
  about: 'Power-of-Choice (Cho et al., 2020)',
  options: {
    factor: option(types.integer({ min: 1 }), { help: 'Candidates for each participant', default: 3 }),
  },
  defaults: { 'sync.participants': 1 },
  uses: ['sync.participants'],
  async round({ server, sample, readEach, nodes, options, settings }) {
    const count = settings['sync.participants'];
    const candidates = sample(Math.min(options.factor * count, nodes));
    const losses = await readEach(candidates.send(candidates.loss(server.weights)));
    const worst = [...losses.keys()].sort((a, b) => losses.get(b) - losses.get(a)).slice(0, count);

    const cohort = candidates.pick(worst);
    const trained = cohort.send(cohort.train({ from: server.weights }));
    server.weights = cohort.sum(trained).over(cohort.size);
  },
});
