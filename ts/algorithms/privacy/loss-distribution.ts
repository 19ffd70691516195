// The privacy loss distribution of one round of the subsampled Gaussian mechanism, on a grid. Each stretch between two
// grid points hands its mass to both, so that δ is exact at the points and too high between them (Doroshenko et al.,
// 2022). So whatever is composed from it is an upper bound.
import { normalCutoff, normalTail } from '../../support/normal.js';

/** A round in which each node takes part with chance `rate`. The noise is in units of the clipping norm. */
export interface Mechanism {
  readonly rate: number;
  readonly noise: number;
}

export interface LossDistribution {
  /** Mass i has the loss (first + i) · step. The first and the last are above 0. */
  readonly masses: Float64Array;
  readonly first: number;
  /** The mass whose loss counts as infinite. */
  readonly beyond: number;
}

/** The least and the greatest loss, but for `neglected` of the mass at each end. */
export function lossRange({ rate, noise }: Mechanism, neglected: number): [number, number] {
  const lossAt = (output: number): number => {
    const exponent = (2 * output - 1) / (2 * noise ** 2);
    if (rate === 1) return exponent;
    return exponent < 700 ? Math.log1p(rate * Math.expm1(exponent)) : exponent + Math.log(rate);
  };
  const reach = noise * normalCutoff(neglected);
  return [lossAt(-reach), lossAt(1 + reach)];
}

/** The output at which the loss is so large. */
function outputAt({ rate, noise }: Mechanism, loss: number): number {
  const excess = Math.expm1(loss) / rate;
  if (rate < 1 && excess <= -1) return -Infinity;
  const exponent = rate === 1 || loss > 600 ? loss - Math.log(rate) : Math.log1p(excess);
  return noise ** 2 * exponent + 0.5;
}

/** The standard normal mass below the first edge, between each two, and above the last. */
function massesBetween(edges: Float64Array): Float64Array {
  const masses = new Float64Array(edges.length + 1);
  // A difference of the smaller tails keeps its digits.
  for (let i = 0, low = -Infinity, lowTail = 0; i < masses.length; i++) {
    const high = edges[i] ?? Infinity;
    const highTail = normalTail(Math.abs(high));
    const mass = high <= 0 ? highTail - lowTail : low >= 0 ? lowTail - highTail : 1 - lowTail - highTail;
    masses[i] = Math.max(mass, 0);
    [low, lowTail] = [high, highTail];
  }
  return masses;
}

/** `own` and `other` are the masses of the two neighbours' outputs, as `massesBetween` gives them. */
function onGrid(own: Float64Array, other: Float64Array, first: number, step: number): LossDistribution {
  const masses = new Float64Array(own.length - 1);
  masses[0] = own[0];
  for (let i = 1; i < masses.length; i++) {
    const scaled = Math.exp(Math.log(other[i]) + (first + i - 1) * step);
    const upper = Math.min(Math.max((own[i] - scaled) / -Math.expm1(-step), 0), own[i]);
    masses[i - 1] += own[i] - upper;
    masses[i] = upper;
  }
  const [begin, last] = [masses.findIndex(Boolean), masses.findLastIndex(Boolean)];
  return { masses: masses.subarray(begin, last + 1), first: first + begin, beyond: own[masses.length] };
}

/** Returns the distributions for a node that is removed, and for one that is added. */
export function lossDistributions(mechanism: Mechanism, step: number, neglected: number): LossDistribution[] {
  const { rate, noise } = mechanism;
  const [least, greatest] = lossRange(mechanism, neglected);
  const [first, last] = [Math.floor(least / step) - 1, Math.ceil(greatest / step) + 1];
  const outputs = new Float64Array(last - first + 1).map((_, i) => outputAt(mechanism, (first + i) * step));
  const without = massesBetween(outputs.map((output) => output / noise));
  const within = massesBetween(outputs.map((output) => (output - 1) / noise)).map(
    (mass, i) => rate * mass + (1 - rate) * without[i],
  );
  return [
    onGrid(within, without, first, step),
    onGrid(without.toReversed(), within.toReversed(), -last, step),
  ];
}
