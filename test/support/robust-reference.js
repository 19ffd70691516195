// The robust aggregators as their papers state them, on plain arrays of doubles.
import { indices } from './numbers.js';

const sum = (values) => values.reduce((total, value) => total + value, 0);
const ascending = (values) => values.toSorted((a, b) => a - b);
const squared = (a, b) => sum(a.map((value, at) => (value - b[at]) ** 2));
const ranked = (values) => indices(values.length).sort((a, b) => values[a] - values[b] || a - b);

export function meanOf(updates, weights = updates.map(() => 1)) {
  const total = sum(weights);
  return updates[0].map((_, at) => sum(updates.map((update, i) => weights[i] * update[at])) / total);
}

function trimmed(updates, count) {
  return updates[0].map((_, at) => {
    const kept = ascending(updates.map((update) => update[at])).slice(count, updates.length - count);
    return sum(kept) / kept.length;
  });
}

/** The updates' places, from Krum's best to its worst. */
export function krumOrder(updates, suspects) {
  const distances = updates.map((update) => ascending(updates.map((other) => squared(update, other))));
  return ranked(distances.map((row) => sum(row.slice(1, updates.length - suspects - 1))));
}

const RULES = {
  mean: (updates) => meanOf(updates),
  median: (updates) => trimmed(updates, (updates.length - 1) >> 1),
  trimmed,
  krum: (updates, suspects) => updates[krumOrder(updates, suspects)[0]],
  multikrum: (updates, suspects) =>
    meanOf(
      krumOrder(updates, suspects)
        .slice(0, updates.length - suspects)
        .map((at) => updates[at]),
    ),
  geomedian: (updates) =>
    indices(8).reduce(
      (centre) =>
        meanOf(
          updates,
          updates.map((update) => 1 / Math.max(Math.sqrt(squared(update, centre)), 1e-6)),
        ),
      meanOf(updates),
    ),
  cclip: (updates, radius, start = updates[0].map(() => 0)) =>
    indices(3).reduce((centre) => {
      const pulls = updates.map((update) => Math.min(1, radius / Math.sqrt(squared(update, centre))));
      return meanOf(
        updates.map((update, i) => centre.map((value, at) => value + pulls[i] * (update[at] - value))),
      );
    }, start),
};

const PREMIXES = {
  none: (updates) => updates,
  nnm: (updates, suspects) =>
    updates.map((update) => {
      const nearest = ranked(updates.map((other) => squared(update, other)));
      return meanOf(nearest.slice(0, updates.length - suspects).map((at) => updates[at]));
    }),
  buckets: (updates, size) =>
    indices(Math.ceil(updates.length / size)).map((at) => meanOf(updates.slice(at * size, (at + 1) * size))),
};

/** Buckets are cut in the order of the updates. */
export function aggregateOf(updates, aggregator, premix = 'none', start = undefined) {
  const [[rule, amount], [mix, mixAmount]] = [aggregator, premix].map((name) => name.split(':'));
  return RULES[rule](
    PREMIXES[mix](
      updates.map((update) => [...update]),
      Number(mixAmount),
    ),
    Number(amount),
    start,
  );
}
