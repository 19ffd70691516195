// What rounds of DP-FedAvg spend, and the noise that a budget needs.
import { Composer, RoundLoss } from './composition.js';
import { LEAST_NOISE, MOST_NOISE } from './limits.js';
import { lossDistributions, lossRange, type Mechanism } from './loss-distribution.js';

/** Some rounds of one mechanism. */
export interface Spending extends Mechanism {
  readonly rounds: number;
}

/** Of δ, the share that one round's grid may leave out. Even 2^31 rounds then lose little. */
const NEGLECTED_SHARE = 1e-12;
const [FEWEST_POINTS, MOST_POINTS] = [2 ** 8, 2 ** 20];
/** The grid is halved until that lowers ε by less than this share. What is left then is about a third of it. */
const SETTLED = 3e-3;

/** It keeps what it has worked out, so that asking again with other counts of rounds is quick. */
export class Accountant {
  private readonly delta: number;
  private readonly composer = new Composer();
  private readonly losses = new Map<string, RoundLoss[]>();

  constructor(delta: number) {
    this.delta = delta;
  }

  /** An upper bound on the ε of all of them together, for adding or removing one node. */
  epsilonOf(all: readonly Spending[]): number {
    const spendings = all.filter(({ rounds }) => rounds > 0);
    if (spendings.length === 0) return 0;
    const ranges = spendings.map((each) => lossRange(each, NEGLECTED_SHARE * this.delta));
    const span = Math.max(...ranges.map(([least, greatest]) => greatest - least));
    const removing = this.refined(spendings, 0, span, 0);
    return Math.max(removing, this.refined(spendings, 1, span, removing));
  }

  /** Each grid gives an upper bound. One that is at most `enough` needs no finer grid. */
  private refined(spendings: readonly Spending[], direction: 0 | 1, span: number, enough: number): number {
    let best = Infinity;
    for (let step = 2 ** Math.floor(Math.log2(span / FEWEST_POINTS)); span / step <= MOST_POINTS; step /= 2) {
      const parts = spendings.map((each) => ({
        loss: this.lossOf(each, step)[direction],
        rounds: each.rounds,
      }));
      const { epsilon, isTight } = this.composer.epsilonOf(parts, step, this.delta);
      const isSettled = epsilon > best * (1 - SETTLED) && (4 * step < epsilon || !isTight);
      best = Math.min(best, epsilon);
      if (isSettled || best <= enough) break;
    }
    return best;
  }

  private lossOf(mechanism: Mechanism, step: number): RoundLoss[] {
    const key = `${mechanism.rate} ${mechanism.noise} ${step}`;
    const losses =
      this.losses.get(key) ??
      lossDistributions(mechanism, step, NEGLECTED_SHARE * this.delta).map((each) => new RoundLoss(each));
    this.losses.set(key, losses);
    return losses;
  }
}

/**
 * The least noise, of four digits, with which the rounds and the `earlier` ones together spend at most `epsilon`.
 * It is undefined if none up to MOST_NOISE does.
 */
export function noiseFor(
  epsilon: number,
  delta: number,
  { rate, rounds }: Omit<Spending, 'noise'>,
  earlier: readonly Spending[] = [],
): number | undefined {
  const tried = (wanted: number): { noise: number; excess: number } => {
    const noise = Number(Math.min(Math.max(wanted, LEAST_NOISE), MOST_NOISE).toPrecision(4));
    const spent = new Accountant(delta).epsilonOf([...earlier, { rate, noise, rounds }]);
    return {
      noise,
      excess: spent > epsilon ? Math.max(Math.log(spent / epsilon), 1e-12) : Math.log(spent / epsilon),
    };
  };
  let low = tried(1);
  let high = low;
  while (high.excess > 0) {
    if (high.noise === MOST_NOISE) return undefined;
    [low, high] = [high, tried(2 * high.noise)];
  }
  while (low.excess <= 0) {
    if (low.noise === LEAST_NOISE) return LEAST_NOISE;
    [low, high] = [tried(low.noise / 1.5), low];
  }
  // In logs, ε is nearly a straight line of the noise. A try keeps off the ends, so that both of them close in.
  while (true) {
    const unit = 10 ** (Math.floor(Math.log10(low.noise)) - 3);
    if (high.noise - low.noise < 1.5 * unit) return high.noise;
    const share = Math.min(Math.max(low.excess / (low.excess - high.excess) || 0.5, 0.05), 0.95);
    const guess = low.noise * (high.noise / low.noise) ** share;
    const next = tried(Math.min(Math.max(guess, low.noise + unit), high.noise - unit));
    if (next.noise === low.noise || next.noise === high.noise) return high.noise;
    if (next.excess > 0) low = next;
    else high = next;
  }
}
