// FedBuff (Nguyen et al., 2022). On the simulated clock, a fixed number of nodes train at once, each from the x that it
// was given. A round ends when B updates have come:
//
//   x −= rate · Σ u_i / (B √(1 + staleness_i))
//
// As a node finishes, another is drawn from those that neither train nor have an update in the buffer.
import { defineAlgorithm, option, types } from '../interface/index.js';

const count = types.integer({ min: 1 });

export const fedbuff = defineAlgorithm({
  name: 'fedbuff',
  about: 'FedBuff (Nguyen et al., 2022)',
  options: {
    buffer: option(count, {
      help: 'Updates that the server waits for before it steps',
      defaultText: 'half of the concurrency, up to 10',
    }),
    concurrency: option(count, { help: 'Nodes that train at once', defaultText: 'all, up to 100' }),
  },
  nodes: { given: 'vector' },
  // The nodes that train, in the order in which they will finish.
  memory: { now: 0, training: [] as { node: number; round: number; ends: number }[] },
  round({ server, pick, options, memory, nodes, number, random, secondsOf, takes, refuse }) {
    const { concurrency = Math.min(nodes, Math.max(options.buffer ?? 0, 100)) } = options;
    const { buffer = Math.min(Math.ceil(concurrency / 2), 10) } = options;
    if (concurrency > nodes)
      refuse('fedbuff.concurrency', `is ${concurrency}, but the run has only ${nodes} nodes.`);
    if (buffer > concurrency)
      refuse('fedbuff.buffer', `is ${buffer}, but only ${concurrency} nodes train at once.`);

    const { training, now: began } = memory;
    const busy = new Set(training.map(({ node }) => node));
    const started: number[] = [];
    const staleness = new Map<number, number>();
    while (staleness.size < buffer) {
      while (training.length < concurrency && busy.size < nodes) {
        const node = Math.floor(random() * nodes);
        if (busy.has(node)) continue;
        const ends = memory.now + secondsOf(node);
        training.splice(training.findLastIndex((each) => each.ends <= ends) + 1, 0, {
          node,
          round: number,
          ends,
        });
        busy.add(node);
        started.push(node);
      }
      const [first] = training.splice(0, 1);
      staleness.set(first.node, number - first.round);
      memory.now = first.ends;
    }
    takes(memory.now - began);

    pick(started).given = server.weights;
    const cohort = pick(staleness.keys());
    const update = cohort.send(cohort.given.minus(cohort.train({ from: cohort.given })), { compress: true });
    const weight = cohort.each((node) => 1 / (buffer * Math.sqrt(1 + Number(staleness.get(node)))));
    server.step(cohort.sum(update.times(weight)));
  },
});
