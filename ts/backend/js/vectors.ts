// Element-wise work on whole vectors.
const STRIP = 1024;
const sums = new Float64Array(STRIP);

/** Each target becomes Σ coefficient · source, summed in double. A target may be a source too. */
export function combine(
  sources: readonly Float32Array[],
  coefficients: ArrayLike<number>,
  targets: readonly Float32Array[],
): void {
  const length = sources[0].length;
  for (let begin = 0; begin < length; begin += STRIP) {
    const count = Math.min(STRIP, length - begin);
    sums.fill(0, 0, count);
    let s = 0;
    for (; s + 4 <= sources.length; s += 4) addFour(sources, coefficients, s, begin, count);
    for (; s < sources.length; s++) {
      const source = sources[s];
      const coefficient = coefficients[s];
      for (let i = 0; i < count; i++) sums[i] += coefficient * source[begin + i];
    }
    for (const target of targets) for (let i = 0; i < count; i++) target[begin + i] = sums[i];
  }
}

function addFour(
  sources: readonly Float32Array[],
  coefficients: ArrayLike<number>,
  first: number,
  begin: number,
  count: number,
): void {
  const a = sources[first];
  const b = sources[first + 1];
  const c = sources[first + 2];
  const d = sources[first + 3];
  const ofA = coefficients[first];
  const ofB = coefficients[first + 1];
  const ofC = coefficients[first + 2];
  const ofD = coefficients[first + 3];
  for (let i = 0; i < count; i++) {
    const at = (begin + i) | 0;
    sums[i] = sums[i] + ofA * a[at] + ofB * b[at] + ofC * c[at] + ofD * d[at];
  }
}

/** A stretch of a vector. */
export interface Run {
  readonly offset: number;
  readonly length: number;
}

export function squaredDistance(a: Float32Array, b: Float32Array, runs: readonly Run[]): number {
  let total = 0;
  for (const { offset, length } of runs) {
    let ofRun = 0;
    for (let i = offset; i < offset + length; i++) ofRun += (a[i] - b[i]) * (a[i] - b[i]);
    total += ofRun;
  }
  return total;
}

/** Whether every value is finite as a float32. */
export function allFinite(values: Float32Array | Float64Array): boolean {
  for (let i = 0; i < values.length; i++) if (!Number.isFinite(Math.fround(values[i]))) return false;
  return true;
}
