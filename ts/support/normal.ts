// The standard normal distribution.

/** Below this the series is the faster, and above it the continued fraction. */
const FAR = 3;

/** P(Z > z). Far out it keeps its relative precision, which 1 − Φ would lose. */
export function normalTail(z: number): number {
  if (z < 0) return 1 - normalTail(-z);
  const density = Math.exp((-z * z) / 2) / Math.sqrt(2 * Math.PI);
  if (density === 0) return 0;
  if (z < FAR) {
    // Φ(z) − 1/2 = φ(z) · (z + z³/3 + z⁵/15 + …)
    let total = z;
    for (let term = z, odd = 3; term > 1e-17 * total; odd += 2) total += term *= (z * z) / odd;
    return 0.5 - density * total;
  }
  // Laplace's fraction, φ(z) / (z + 1/(z + 2/(z + …))), from the inside out.
  let denominator = z;
  for (let depth = Math.ceil(8 + 450 / (z * z)); depth > 0; depth--) denominator = z + depth / denominator;
  return density / denominator;
}

/** The z that has this much of the distribution above it. */
export function normalCutoff(tail: number): number {
  let [low, high] = [-40, 40];
  for (let step = 0; step < 60; step++) {
    const middle = (low + high) / 2;
    if (normalTail(middle) > tail) low = middle;
    else high = middle;
  }
  return high;
}
