// Power-of-Choice (Cho, Wang and Joshi, 2020). The server draws some candidates in proportion to their shares, and asks
// for their losses. Those with the highest take part in the round, and count alike.
//
//   localsgd --data digits -n 30 --partition dirichlet:0.3 --algorithm examples/power-of-choice.js --participants 3
import { defineAlgorithm, option, types } from 'localsgd/algorithms';

const highest = (values, count) =>
  [...values.keys()].sort((a, b) => values.get(b) - values.get(a)).slice(0, count);

export default defineAlgorithm({
  name: 'powerOfChoice',
  about: 'Power-of-Choice (Cho et al., 2020)',
  options: {
    factor: option(types.integer({ min: 1 }), { help: 'Candidates for each participant', default: 3 }),
  },
  defaults: { 'sync.participants': 1 },
  uses: ['sync.participants'],
  async round({ server, everyone, shareOf, random, readEach, options, settings }) {
    const count = settings['sync.participants'];
    const all = everyone();
    // The highest of these keys are a weighted draw without replacement.
    const keys = new Map(all.members.map((node) => [node, Math.log(random()) / shareOf(node)]));
    const candidates = all.pick(highest(keys, options.factor * count));
    const losses = await readEach(candidates.send(candidates.loss(server.weights)));

    const cohort = candidates.pick(highest(losses, count));
    const trained = cohort.send(cohort.train({ from: server.weights }));
    server.weights = cohort.sum(trained).over(cohort.size);
  },
});
