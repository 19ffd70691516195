// The area under the ROC curve: the chance that a row of a class gets a higher probability of it than another row
// does, where a tie counts half.

/** With more positives than this, a search among them misses the cache, unless the one before took nearly its path. */
const MOST_CACHED = 1 << 16;

/** Over all pairs of a positive and a score, 2 where the positive is higher and 1 where they tie. */
function doubledWins(sortedPositives: Float64Array, scores: Float64Array): number {
  const count = sortedPositives.length;
  const least = sortedPositives[0];
  let wins = 0;
  for (let row = 0; row < scores.length; row++) {
    const score = scores[row];
    if (score < least) {
      wins += 2 * count;
      continue;
    }
    // Both searches turn their comparisons into numbers, since a branch would be mispredicted half of the time.
    let last = 0;
    for (let left = count; left > 1; left -= left >> 1)
      last += +(sortedPositives[last + (left >> 1)] <= score) * (left >> 1);
    let below = last + 1;
    if (sortedPositives[last] === score) {
      below = 0;
      for (let left = last + 1; left > 1; left -= left >> 1)
        below += +(sortedPositives[below + (left >> 1) - 1] < score) * (left >> 1);
    }
    wins += 2 * count - (last + 1) - below;
  }
  return wins;
}

/**
 * Unless they are very many, only the positives are sorted, so all classes together sort each row once.
 *
 * @param positives The scores of the class's own rows, in any order. They are sorted in place.
 * @param scores The scores of all rows, the positives among them. At least one must be a negative.
 */
export function areaUnderCurve(positives: Float64Array, scores: Float64Array): number {
  const count = positives.length;
  const visited = count > MOST_CACHED ? scores.toSorted() : scores;
  // Among themselves, the positives win exactly half of their pairs.
  return (doubledWins(positives.sort(), visited) - count * count) / (2 * count * (scores.length - count));
}
