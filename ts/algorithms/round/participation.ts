import { Draws, keyFor, Purpose, type RandomKey, threefry, uniformAt } from '../../random/generator.js';
import { range } from '../../support/numbers.js';

/** Who takes part in a round, as a pure function of the seed and the round. */
export class Participation {
  private readonly nodes: number;
  private readonly dropout: number;
  private readonly cohortKey: RandomKey;
  private readonly dropoutKey: RandomKey;

  constructor(seed: number, nodes: number, dropout: number) {
    this.nodes = nodes;
    this.dropout = dropout;
    this.cohortKey = keyFor(seed, Purpose.cohort);
    this.dropoutKey = keyFor(seed, Purpose.dropout);
  }

  /** The nodes that do not miss the round. */
  present(round: number): Int32Array | undefined {
    return this.dropout === 0 ? undefined : this.withoutAbsent(range(this.nodes), round);
  }

  /** Draws `count` nodes uniformly without replacement, and then removes those that drop out of the round. */
  cohort(round: number, count: number, earlierDraws: number = 0): Int32Array {
    if (count === this.nodes) return this.withoutAbsent(range(count), round);
    // Floyd's sampling takes `count` draws, however many nodes there are.
    const draws = new Draws(
      earlierDraws === 0 ? this.cohortKey : threefry(this.cohortKey, earlierDraws, -1),
      round,
    );
    const chosen = new Set<number>();
    for (let last = this.nodes - count; last < this.nodes; last++) {
      const node = draws.below(last + 1);
      chosen.add(chosen.has(node) ? last : node);
    }
    return this.withoutAbsent(Int32Array.from(chosen).sort(), round);
  }

  /** It writes over `nodes`. */
  withoutAbsent(nodes: Int32Array, round: number): Int32Array {
    if (this.dropout === 0) return nodes;
    let count = 0;
    for (let i = 0; i < nodes.length; i++)
      if (uniformAt(this.dropoutKey, round, nodes[i]) >= this.dropout) nodes[count++] = nodes[i];
    return nodes.subarray(0, count);
  }
}
