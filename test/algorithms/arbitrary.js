// Seeded algorithms that mean nothing, but use the vocabulary in every order: stale reads of state, values that outlive
// a sum or a pause, cohorts within cohorts. Their numbers stay small, and no function of theirs jumps.
import { defineAlgorithm } from 'localsgd/algorithms';
import { indices, randomSource } from '../support/numbers.js';

export const KINDS = ['server', 'mesh', 'push', 'gossip'];
const MOVES = 40;

/** @param how `varies` makes each round another, `pauses` adds reads, and `compress` is given to every send. */
export function arbitraryAlgorithm(seed, kind, { varies, pauses, compress } = {}) {
  const protocol = kind === 'push' ? 'mesh' : kind;
  const hasServer = protocol === 'server';

  /** Yields the scalars that it wants to read. */
  function* moves(round) {
    const next = randomSource(1000 * seed + (varies ? round.number : 0));
    const below = (count) => Math.floor(((next() + 1) / 2) * count);
    const anyOf = (list) => list[below(list.length)];
    const someOf = (nodes) => nodes.filter((_, i) => i === nodes.length >> 1 || next() > -0.3);
    const all = indices(round.nodes);
    if (protocol === 'mesh') {
      const hops = [1 + below(2), 3 + below(2)];
      round.useGraph((node) =>
        hops.map((hop, i) => [(node + hop) % round.nodes, 0.1 + 0.2 * i + node / 100]),
      );
    }

    const scopeOf = (cohort, parent) => ({ cohort, parent, vectors: [], scalars: [] });
    const top = scopeOf();
    top.scalars.push(round.scalar(0.5));
    const everyone = scopeOf(round.everyone(), top);
    const picked = scopeOf(everyone.cohort.pick(someOf(all)), everyone);
    const scopes = [everyone, picked, scopeOf(round.pick(someOf(all)), top)];
    const groups = [all.slice(0, 2).reverse(), all.filter((node) => node > 2 && node % 2 === 1)];
    const speakers = protocol === 'gossip' ? [scopeOf(round.groups(groups), everyone)] : scopes.slice();
    scopes.push(...speakers);
    if (hasServer) top.vectors.push(round.server.weights);
    for (const { cohort, vectors, scalars } of scopes) {
      vectors.push(cohort.own);
      scalars.push(cohort.share);
    }

    const visible = (scope, type) => (scope ? [...visible(scope.parent, type), ...scope[type]] : []);
    const recent = (list) => (next() > 0 ? list.at(-1) : anyOf(list));
    let scope = everyone;
    for (let move = 0; move < MOVES; move++) {
      if (next() > 0.6) scope = anyOf(hasServer ? [...scopes, top] : scopes);
      const { cohort, vectors, scalars } = scope;
      const [vector, scalar] = ['vectors', 'scalars'].map((type) => () => recent(visible(scope, type)));
      const holder = cohort ?? round.server;
      const name = anyOf(cohort ? ['own', 'other', ...(hasServer ? [] : ['weights'])] : ['weights', 'other']);
      const anywhere = [
        () =>
          vectors.push(
            vector()
              .times(0.5)
              .plus(vector().times(next() / 2)),
          ),
        () => vectors.push(vector().minus(vector()).over(2)),
        () => vectors.push(vector().times(scalar().tanh())),
        () => vectors.push(vector().times(vector()).plus(0.3).tanh()),
        () => vectors.push(vector().max(vector()).only('output')),
        () => scalars.push(vector().dot(vector()).tanh()),
        () => scalars.push(scalar().times(scalar()).minus(0.7).abs().min(1)),
        () => vectors.push(holder[name]),
        () => scalars.push(holder.count),
        () => Reflect.set(holder, name, vector()),
        () => Reflect.set(holder, name, holder[name].plus(vector()).times(0.5)),
        () => Reflect.set(holder, 'count', scalar()),
      ];
      const onNodes = [
        () => vectors.push(cohort.train({ from: vector() })),
        () =>
          vectors.push(
            cohort.train({ from: vector(), correction: vector(), anchor: vector(), proximal: 0.4 }),
          ),
        () => {
          const { weights, loss } = cohort.trainWithLoss({ from: vector(), steps: 2 });
          vectors.push(weights);
          scalars.push(loss.tanh());
        },
        () => scalars.push(cohort.loss(vector()).tanh()),
        () => vectors.push(cohort.gradient(vector(), { batchSize: 'full' }).tanh()),
        () => scalars.push(cohort.each((node) => Math.cos(node + move))),
      ];
      const heard = hasServer ? top : scope;
      const sent = () => cohort.send(vector(), { compress });
      const joins = [
        () => heard.vectors.push(cohort.mean(sent())),
        () => heard.vectors.push(cohort.sum(sent().times(cohort.share))),
        () => heard.scalars.push(cohort.mean(cohort.send(scalar()))),
        () => heard.scalars.push(cohort.max(cohort.send(scalar()))),
      ];
      const mixes = [
        () => vectors.push(cohort.mix(sent())),
        () => vectors.push(cohort.mix(sent(), { rate: 0.5, onto: vector() })),
        () => scalars.push(cohort.mix(cohort.send(scalar()))),
      ];
      const exchanges = !speakers.includes(scope) ? [] : protocol === 'mesh' ? mixes : joins;
      const onServer = [() => round.server.step(vector().times(0.1))];
      anyOf([...anywhere, ...(cohort ? [...onNodes, ...exchanges, ...exchanges] : onServer)])();
      if (pauses && next() > 0.8)
        top.scalars.push(
          round.scalar(
            yield recent(top.scalars)
              .plus(hasServer ? round.server.count : 0)
              .tanh(),
          ),
        );
    }
    // An algorithm that changes no model is refused.
    const keeper = hasServer ? round.server : picked.cohort;
    keeper.weights = keeper.weights.times(0.9);
  }

  return defineAlgorithm({
    name: 'arbitrary',
    protocol,
    pushes: kind === 'push' || undefined,
    server: hasServer ? { other: 'vector', count: 'scalar' } : undefined,
    nodes: { own: 'model', other: 'vector', count: 'scalar' },
    round: pauses
      ? async (round) => {
          const steps = moves(round);
          for (let step = steps.next(); !step.done; step = steps.next(await round.read(step.value)));
        }
      : (round) => void moves(round).next(),
  });
}

export const HABITS = [{}, { varies: true }, { varies: true, pauses: true }];
