// The interface for algorithms, run directly in float64: every call computes at once, and nothing is traced, fused or
// reused. It trains on whole shards with plain SGD, and knows only the cohorts and graphs that an algorithm spells out.
import { indices } from '../support/numbers.js';
import { evaluate } from '../support/reference.js';

const FUNCTIONS = {
  plus: (a, b) => a + b,
  minus: (a, b) => a - b,
  times: (a, b) => a * b,
  over: (a, b) => a / b,
  reciprocal: (a) => 1 / a,
  greaterThan: (a, b) => Number(a > b),
  select: (a, b, c) => (a ? b : c),
  ...Object.fromEntries(
    ['pow', 'min', 'max', 'abs', 'sqrt', 'exp', 'tanh'].map((name) => [name, Math[name]]),
  ),
};

/** `at(node)` gives an array, of length 1 for a scalar. `nodes` is undefined on the server. */
function valueOn(nodes, compute, parts) {
  const held = new Map((nodes ?? [undefined]).map((node) => [node, compute(node)]));
  const value = { nodes, at: (node) => held.get(nodes && node) };
  const derive = (others, combine) => {
    const all = [
      value,
      ...others.map((each) => (typeof each === 'number' ? valueOn(undefined, () => [each]) : each)),
    ];
    const [narrowest] = all.filter((each) => each.nodes).sort((a, b) => a.nodes.length - b.nodes.length);
    return valueOn(narrowest?.nodes, (node) => combine(...all.map((each) => each.at(node))), parts);
  };
  for (const [name, apply] of Object.entries(FUNCTIONS))
    value[name] = (...others) =>
      derive(others, (...arrays) =>
        indices(Math.max(...arrays.map(({ length }) => length))).map((i) =>
          apply(...arrays.map((array) => array[i] ?? array[0])),
        ),
      );
  value.dot = (other) => derive([other], (a, b) => [a.reduce((total, each, i) => total + each * b[i], 0)]);
  value.norm = () => value.dot(value).sqrt();
  value.only = (part) => derive([], (a) => a.map((each, i) => (parts[part](i) ? each : 0)));
  return value;
}

/** Returns the server's state and the nodes', by name, after some rounds. */
export async function runEagerly(algorithm, { shape, shards, weights, rounds, steps, learningRate, parts }) {
  const total = shards.flat().length;
  const shares = shards.map(({ length }) => length / total);
  const make = (nodes, compute) => valueOn(nodes, compute, parts);
  const startOf = (kind) =>
    kind === 'model' ? [...weights] : kind === 'scalar' ? [0] : [...weights].fill(0);
  const statesOf = (declared, start) =>
    Object.fromEntries(Object.entries(declared).map(([name, kind]) => [name, start(kind.kind ?? kind)]));
  const hasServer = algorithm.protocol === 'server';
  const onServer = statesOf({ ...algorithm.server, ...(hasServer && { weights: 'model' }) }, startOf);
  const onNodes = statesOf({ ...algorithm.nodes, ...(!hasServer && { weights: 'model' }) }, (kind) =>
    shards.map(() => startOf(kind)),
  );
  const server = new Proxy(onServer, {
    get: (_, name) =>
      name === 'step'
        ? (gradient) => {
            server.weights = server.weights.minus(gradient);
          }
        : make(undefined, () => onServer[name]),
    set: (_, name, value) => Reflect.set(onServer, name, value.at()),
  });
  let neighboursOf;

  function cohortOf(nodes, groups) {
    const each = (compute) => make(nodes, compute);
    const weighted = (members, value, weightOf) =>
      value.at(members[0]).map((_, i) => members.reduce((sum, j) => sum + weightOf(j) * value.at(j)[i], 0));
    const join = (compute) => (value) =>
      groups
        ? each((node) =>
            compute(
              groups.find((group) => group.includes(node)),
              value,
            ),
          )
        : make(undefined, () => compute(nodes, value));
    const trainWithLoss = ({ from, correction, anchor = from, proximal = 0, steps: count = steps }) => {
      const losses = new Map();
      const trained = each((node) => {
        let w = from.at(node);
        for (let step = 0; step < count; step++) {
          const { gradient, loss } = evaluate(shape, w, shards[node]);
          losses.set(node, (losses.get(node) ?? 0) + loss / count);
          const extra = (i) => (correction?.at(node)[i] ?? 0) + proximal * (w[i] - anchor.at(node)[i]);
          w = w.map((value, i) => value - learningRate * (gradient[i] + extra(i)));
        }
        return w;
      });
      return { weights: trained, loss: each((node) => [losses.get(node)]) };
    };
    const methods = {
      members: nodes,
      share: each((node) => [shares[node]]),
      each: (valueFor) => each((node) => [valueFor(node)]),
      pick: (picked) => cohortOf([...picked]),
      trainWithLoss,
      train: (how) => trainWithLoss(how).weights,
      loss: (at) => each((node) => [evaluate(shape, at.at(node), shards[node]).loss]),
      gradient: (at) => each((node) => [...evaluate(shape, at.at(node), shards[node]).gradient]),
      send: (value) => each(value.at),
      sum: join((members, value) => weighted(members, value, () => 1)),
      mean: join((members, value) =>
        weighted(members, value, (j) => shares[j] / members.reduce((sum, k) => sum + shares[k], 0)),
      ),
      max: join((members, value) => [Math.max(...members.map((j) => value.at(j)[0]))]),
      mix: (sent, { rate = 1, onto = sent } = {}) =>
        each((node) =>
          onto.at(node).map((base, i) => {
            let change = 0;
            for (const from of nodes) {
              for (const [to, weight] of neighboursOf(from).filter(([other]) => nodes.includes(other))) {
                const [own, theirs] = [sent.at(from)[i], sent.at(to)[i]];
                if (from === node) change += weight * (algorithm.pushes ? -own : theirs - own);
                if (to === node && algorithm.pushes) change += weight * own;
              }
            }
            return base + rate * change;
          }),
        ),
    };
    return new Proxy(methods, {
      get: (_, name) => methods[name] ?? (onNodes[name] && each((node) => onNodes[name][node])),
      set(_, name, value) {
        for (const node of nodes) onNodes[name][node] = value.at(node);
        return true;
      },
    });
  }

  for (let number = 0; number < rounds; number++) {
    await algorithm.round({
      number,
      server,
      nodes: shards.length,
      scalar: (value) => make(undefined, () => [value]),
      everyone: () => cohortOf(indices(shards.length)),
      pick: (nodes) => cohortOf([...nodes]),
      groups: (groups) => cohortOf(groups.flat(), groups),
      useGraph(given) {
        neighboursOf = given;
      },
      read: async (scalar) => scalar.at()[0],
    });
  }
  return { server: onServer, nodes: onNodes };
}
