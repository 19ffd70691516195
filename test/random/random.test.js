import test from 'ava';
import { Draws, keyFor, threefry } from '../../dist/random/generator.js';
import { readShuffled, shuffledRange } from '../../dist/random/shuffle.js';
import { assertFrequency, indices } from '../support/numbers.js';

const KEY = keyFor(1, 1);

function passes(size, count, stream = 0) {
  const all = new Int32Array(size * count);
  readShuffled(KEY, stream, size, 0, all);
  return indices(count).map((pass) => all.subarray(pass * size, (pass + 1) * size));
}

/** Pearson's chi-squared statistic, in standard deviations above its mean. */
function surprise(counts, cells, trials) {
  const expected = trials / cells;
  const statistic = [...counts.values()].reduce(
    (sum, count) => sum + (count - expected) ** 2 / expected,
    (cells - counts.size) * expected,
  );
  return (statistic - cells + 1) / Math.sqrt(2 * (cells - 1));
}

function tally(keys) {
  const counts = new Map();
  for (const key of keys) counts.set(key, (counts.get(key) ?? 0) + 1);
  return counts;
}

test("threefry gives Random123's known answers", (t) => {
  t.deepEqual(threefry({ low: 0, high: 0 }, 0, 0), { low: 0x6b200159, high: 0x99ba4efe });
  t.deepEqual(threefry({ low: 0xffffffff, high: 0xffffffff }, 0xffffffff, 0xffffffff), {
    low: 0x1cb996fc,
    high: 0xbb002be7,
  });
  t.deepEqual(threefry({ low: 0x13198a2e, high: 0x03707344 }, 0x243f6a88, 0x85a308d3), {
    low: 0xc4923a9c,
    high: 0x483df7a0,
  });
});

test('every pass is a permutation', (t) => {
  for (const size of [...indices(300).slice(1), 1023, 1025, 65_537]) {
    for (const pass of passes(size, 2))
      t.true(
        pass.toSorted().every((row, i) => row === i),
        `size ${size}`,
      );
  }
});

test('any position can be read with no state', (t) => {
  const whole = new Int32Array(500);
  const part = new Int32Array(123);
  readShuffled(KEY, 3, 88, 0, whole);
  readShuffled(KEY, 3, 88, 170, part);
  t.deepEqual(part, whole.slice(170, 293));
});

test('passes, nodes and seeds differ', (t) => {
  const orders = [
    ...passes(50, 2),
    ...passes(50, 2, 1),
    shuffledRange(keyFor(2, 1), 50),
    shuffledRange(keyFor(2 ** 32 + 2, 1), 50),
  ];
  t.is(new Set(orders.map(String)).size, 6);
});

test('every order of a few rows is as likely', (t) => {
  for (const [size, orders] of [
    [2, 2],
    [3, 6],
    [4, 24],
    [5, 120],
  ]) {
    t.true(surprise(tally(passes(size, 30_000).map(String)), orders, 30_000) < 4.5, `size ${size}`);
  }
});

test('pairs of positions hold every pair of rows alike', (t) => {
  for (const size of [9, 17, 65, 88, 300]) {
    const drawn = passes(size, 20_000);
    for (const other of [1, 8, size - 1]) {
      const gaps = drawn.map((pass) => (pass[other] - pass[0] + size) % size);
      t.true(surprise(tally(gaps), size - 1, drawn.length) < 4.5, `size ${size}, positions 0 and ${other}`);
    }
    t.true(surprise(tally(drawn.map((pass) => pass[0])), size, drawn.length) < 4.5);
  }
});

test('a slice of a shuffle draws from a sorted range as a true sample would', (t) => {
  const hits = passes(1000, 4000).map((pass) => pass.subarray(0, 200).filter((row) => row < 300).length);
  const variance = hits.reduce((sum, count) => sum + (count - 60) ** 2, 0) / hits.length;
  const hypergeometric = (200 * 0.3 * 0.7 * 800) / 999;
  t.true(Math.abs(variance / hypergeometric - 1) < 0.1, `variance ${variance}, not ${hypergeometric}`);
});

test('draws have the right distributions', (t) => {
  const draws = new Draws(KEY, 0);
  assertFrequency(t, indices(20_000).filter(() => draws.below(7) === 6).length, 20_000, 1 / 7);
  assertFrequency(t, indices(20_000).filter(() => draws.normal() > 1).length, 20_000, 0.158655);
});

test('a long shuffle, which the addon makes, is the one that JavaScript makes', (t) => {
  for (const size of [1 << 16, 100_003, 1_234_567]) {
    const expected = new Int32Array(size);
    readShuffled(keyFor(size, 1), 0, size, 0, expected);
    t.true(Buffer.from(expected.buffer).equals(Buffer.from(shuffledRange(keyFor(size, 1), size).buffer)));
  }
});
