/** A 16-bit float format: IEEE 754's binary16, or bfloat16. */
export class HalfFormat {
  private readonly fractionBits: number;
  private readonly bias: number;
  private readonly infinity: number;
  private table: Float32Array | undefined;
  private readonly view = new DataView(new ArrayBuffer(8));
  /** By biased exponent: how many steps of the last place make 1. */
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

  /** By bit pattern. */
  get values(): Float32Array {
    this.table ??= Float32Array.from({ length: 1 << 16 }, (_, pattern) => this.valueOf16(pattern));
    return this.table;
  }

  decode(bits: Uint16Array): Float32Array {
    const { values } = this;
    const decoded = new Float32Array(bits.length);
    for (let i = 0; i < bits.length; i++) decoded[i] = values[bits[i]];
    return decoded;
  }

  /** Rounds once, to the nearest and to even on a tie. */
  encode(values: Float64Array): Uint16Array {
    const { view, bias, fractionBits, infinity, stepsInOne } = this;
    const bits = new Uint16Array(values.length);
    for (let i = 0; i < values.length; i++) {
      view.setFloat64(0, values[i]);
      const top = view.getUint16(0);
      const exponent = Math.min(Math.max(((top >> 4) & 0x7ff) - 1023 + bias, 1), 2 * bias);
      // Adding 2^52 leaves no room for a fraction, so the hardware does the rounding.
      const steps = Math.abs(values[i]) * stepsInOne[exponent] + 2 ** 52 - 2 ** 52;
      const magnitude = Math.min(((exponent - 1) << fractionBits) + steps, infinity);
      bits[i] = Number.isNaN(magnitude) ? 0x7fff : (top & 0x8000) | magnitude;
    }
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
