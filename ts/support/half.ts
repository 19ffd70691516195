/** One double, and its low and high words. Like the file formats, this assumes a little-endian machine. */
const double = new Float64Array(1);
const doubleWords = new Int32Array(double.buffer);

/** A 16-bit float format: IEEE 754's binary16, or bfloat16. */
export class HalfFormat {
  private readonly fractionBits: number;
  private readonly bias: number;
  private readonly infinity: number;
  private table: Float32Array | undefined;
  /** For each biased exponent, how many units in the last place add up to 1. */
  private readonly stepsInOne: Float64Array;

  constructor(fractionBits: number) {
    this.fractionBits = fractionBits;
    this.bias = 2 ** (14 - fractionBits) - 1;
    this.infinity = (2 * this.bias + 1) << fractionBits;
    this.stepsInOne = Float64Array.from(
      { length: 2 * this.bias + 1 },
      (_, exponent) => 2 ** (fractionBits + this.bias - Math.max(exponent, 1)),
    );
  }

  /** The value of every bit pattern. The table is made on first use, since most runs never need it. */
  get values(): Float32Array {
    if (!this.table) {
      this.table = new Float32Array(1 << 16);
      for (let pattern = 0; pattern < this.table.length; pattern++)
        this.table[pattern] = this.valueOf16(pattern);
    }
    return this.table;
  }

  decode(bits: Uint16Array): Float32Array {
    const { values } = this;
    const decoded = new Float32Array(bits.length);
    for (let i = 0; i < bits.length; i++) decoded[i] = values[bits[i]];
    return decoded;
  }

  /** The bit pattern of the nearest value. It rounds once, to even on a tie, and overflows to infinity. */
  patternOf(value: number): number {
    if (Number.isNaN(value)) return 0x7fff;
    const { bias, fractionBits, infinity } = this;
    double[0] = value;
    const top = doubleWords[1];
    const sign = (top >> 16) & 0x8000;
    const biased = ((top >> 20) & 0x7ff) - 1023 + bias;
    if (biased > 2 * bias) return sign | infinity;
    const exponent = Math.max(biased, 1);
    // Adding 2^52 leaves no room for a fraction, so the hardware rounds, and the low word is the result.
    double[0] = Math.abs(value) * this.stepsInOne[exponent] + 2 ** 52;
    // Rounding up may carry into the exponent, which is right even where that gives infinity.
    return sign | (((exponent - 1) << fractionBits) + doubleWords[0]);
  }

  encode(values: Float64Array): Uint16Array {
    const bits = new Uint16Array(values.length);
    for (let i = 0; i < values.length; i++) bits[i] = this.patternOf(values[i]);
    return bits;
  }

  private valueOf16(pattern: number): number {
    const magnitude = pattern & 0x7fff;
    const sign = pattern === magnitude ? 1 : -1;
    if (magnitude >= this.infinity) return magnitude === this.infinity ? sign * Infinity : Number.NaN;
    const exponent = Math.max(magnitude >> this.fractionBits, 1);
    return (sign * (magnitude - ((exponent - 1) << this.fractionBits))) / this.stepsInOne[exponent];
  }
}

export const FLOAT16 = new HalfFormat(10);
export const BFLOAT16 = new HalfFormat(7);
