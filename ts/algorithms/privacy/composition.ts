// The ε of many rounds. Their losses add, so the distribution of the total is a convolution, which a Fourier transform
// turns into a power (Koskela et al., 2020). Every approximation here errs upwards.
import FFT from 'fft.js';
import { sum } from '../../support/numbers.js';
import type { LossDistribution } from './loss-distribution.js';

/** The share of δ that each tail outside the transform's window may hold. */
const TAIL_SHARE = 1e-3;
const LARGEST_WINDOW = 2 ** 21;
/** The slopes of Chernoff's bounds, for each step of the grid. */
const SLOPES = Array.from({ length: 30 }, (_, index) => 2 ** (3 - index));
/** A frequency whose amplitude has a lower log adds nothing to a double. */
const SILENT = -50;

/** One round's distribution, with what every count of rounds needs of it. */
export class RoundLoss {
  readonly distribution: LossDistribution;
  /** log E[e^(slope · i)] and log E[e^(−slope · i)] for each slope, where i is the loss in steps of the grid. */
  readonly rising: readonly number[];
  readonly falling: readonly number[];
  private spectrum: Float64Array = new Float64Array();

  constructor(distribution: LossDistribution) {
    const { masses, first } = distribution;
    const moment = (inOrder: Float64Array, lastIndex: number, slope: number): number => {
      const decay = Math.exp(-slope);
      let total = 0;
      for (let i = 0; i < inOrder.length; i++) total = total * decay + inOrder[i];
      return slope * lastIndex + Math.log(total);
    };
    const reversed = masses.toReversed();
    this.distribution = distribution;
    this.rising = SLOPES.map((slope) => moment(masses, first + masses.length - 1, slope));
    this.falling = SLOPES.map((slope) => moment(reversed, -first, slope));
  }

  /**
   * The complex log of the transform φ, at each frequency up to half the window. A power of φ would multiply its
   * rounding error by the rounds. So this transforms the tail sums, which give φ − 1 with all its digits.
   */
  logSpectrum(fft: FFT): Float64Array {
    const { size } = fft;
    if (this.spectrum.length === size + 2) return this.spectrum;
    const { masses, first, beyond } = this.distribution;
    const tails = new Float64Array(size);
    for (let i = first + masses.length - 1, above = 0; i > 0; i--) {
      above += masses[i - first] ?? 0;
      tails[(i - 1) & (size - 1)] += above;
    }
    for (let i = first, below = 0; i < 0; i++) {
      below += masses[i - first] ?? 0;
      tails[i & (size - 1)] -= below;
    }
    const transformed = new Float64Array(2 * size);
    fft.realTransform(transformed, tails);
    this.spectrum = new Float64Array(size + 2);
    for (let k = 0; k <= size / 2; k++) {
      const [ofReal, ofImaginary] = [
        -2 * Math.sin((Math.PI * k) / size) ** 2,
        -Math.sin((2 * Math.PI * k) / size),
      ];
      const real = ofReal * transformed[2 * k] - ofImaginary * transformed[2 * k + 1] - beyond;
      const imaginary = ofReal * transformed[2 * k + 1] + ofImaginary * transformed[2 * k];
      const square = real * (2 + real) + imaginary ** 2;
      // Where φ is small, its square less 1 has lost its digits.
      this.spectrum[2 * k] =
        square > -0.5 ? Math.log1p(square) / 2 : Math.log(Math.hypot(1 + real, imaginary));
      this.spectrum[2 * k + 1] = Math.atan2(imaginary, 1 + real);
    }
    return this.spectrum;
  }
}

export interface Repeated {
  readonly loss: RoundLoss;
  readonly rounds: number;
}

/** A total, in steps of the grid, that is passed with at most that chance: upwards, or negated and downwards. */
function chernoffBound(parts: readonly Repeated[], side: 'rising' | 'falling', chance: number): number {
  const bounds = SLOPES.map(
    (slope, at) => (sum(parts.map(({ loss, rounds }) => rounds * loss[side][at])) - Math.log(chance)) / slope,
  );
  return Math.min(...bounds);
}

/** The total's distribution, wrapped around the window, as complex numbers. */
function convolved(parts: readonly Repeated[], fft: FFT): Float64Array {
  const [spectrum, masses] = [new Float64Array(2 * fft.size), new Float64Array(2 * fft.size)];
  for (const { loss, rounds } of parts) {
    const logs = loss.logSpectrum(fft);
    for (let at = 0; at < logs.length; at++) spectrum[at] += rounds * logs[at];
  }
  for (let at = 0; at <= fft.size; at += 2) {
    const [amplitude, angle] = [spectrum[at] > SILENT ? Math.exp(spectrum[at]) : 0, spectrum[at + 1]];
    spectrum[at] = amplitude && amplitude * Math.cos(angle);
    spectrum[at + 1] = amplitude && amplitude * Math.sin(angle);
  }
  fft.completeSpectrum(spectrum);
  fft.inverseTransform(masses, spectrum);
  return masses;
}

export class Composer {
  private readonly transforms = new Map<number, FFT>();

  /** `isTight` is false if the window would be too large, or δ too small for it. Then ε is Chernoff's bound. */
  epsilonOf(parts: readonly Repeated[], step: number, delta: number): { epsilon: number; isTight: boolean } {
    const finite = delta - sum(parts.map(({ loss, rounds }) => rounds * loss.distribution.beyond));
    const rounding = 1e-15 * (10 + Math.sqrt(sum(parts.map(({ rounds }) => rounds))));
    const allowed = finite - TAIL_SHARE * delta - rounding;
    const top = Math.ceil(chernoffBound(parts, 'rising', TAIL_SHARE * delta));
    const bottom = -Math.ceil(chernoffBound(parts, 'falling', TAIL_SHARE * delta));
    const size = 2 ** Math.ceil(Math.log2(Math.max(top - bottom + 1, 16)));
    if (size > LARGEST_WINDOW || allowed < delta / 10)
      return { epsilon: Math.max(step * chernoffBound(parts, 'rising', finite), 0), isTight: false };

    const fft = this.transforms.get(size) ?? new FFT(size);
    this.transforms.set(size, fft);
    const masses = convolved(parts, fft);
    // δ(ε) = Σ mass · (1 − e^(ε − loss)) over the losses above ε. Going down, find the stretch where that is allowed.
    const [decay, lowest] = [Math.exp(-step), Math.max(bottom, 0)];
    let [above, discounted] = [0, 0];
    for (let i = top; i > lowest; i--) {
      const mass = masses[2 * (((i % size) + size) % size)];
      above += mass;
      discounted += mass;
      if (above - discounted * decay > allowed)
        return { epsilon: i * step + Math.min(Math.log((above - allowed) / discounted), 0), isTight: true };
      discounted *= decay;
    }
    return { epsilon: lowest * step, isTight: true };
  }
}
