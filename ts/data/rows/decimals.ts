// `parseDecimal` for the inner loops of readers: the same values, with no copy or pattern for the usual forms.
import { parseDecimal } from '../../support/numbers.js';

const POWERS_OF_TEN = Float64Array.from({ length: 23 }, (_, power) => Number(`1e${power}`));
/** Below this, a whole number takes one more digit and stays exact. */
const ROOM_FOR_A_DIGIT = 9e14;
const [MINUS, PLUS, POINT, ZERO, LOWER_E] = [45, 43, 46, 48, 101];

/** What `a * b` loses to rounding (Dekker, 1971). */
function productError(a: number, b: number): number {
  const aHigh = a * 134217729 - (a * 134217729 - a);
  const bHigh = b * 134217729 - (b * 134217729 - b);
  return aHigh * bHigh - a * b + aHigh * (b - bHigh) + (a - aHigh) * bHigh + (a - aHigh) * (b - bHigh);
}

/**
 * (leading · shift + trailing) / divisor, rounded once. NaN if twice a double's precision cannot tell which
 * way to round.
 */
function longQuotient(leading: number, shift: number, trailing: number, divisor: number): number {
  const rough = (leading * shift) / divisor;
  const rest =
    leading * shift -
    rough * divisor -
    productError(rough, divisor) +
    productError(leading, shift) +
    trailing;
  const errorBound = rough * 2 ** -85;
  const low = rough + (rest / divisor - errorBound);
  return low === rough + (rest / divisor + errorBound) ? low : Number.NaN;
}

function endOfSigned(text: string, from: number): number {
  let at = from;
  for (; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (
      !(
        (code >= ZERO && code <= ZERO + 9) ||
        code === POINT ||
        code === MINUS ||
        code === PLUS ||
        (code | 32) === LOWER_E
      )
    )
      break;
  }
  return at;
}

/** Reads the decimal at `start` into `out[index]`, as NaN if there is none, and returns where it ends. */
export function scanDecimal(text: string, start: number, out: Float64Array, index: number): number {
  const isNegative = start < text.length && text.charCodeAt(start) === MINUS;
  const first = isNegative ? start + 1 : start;
  let leading = 0;
  let trailing = 0;
  let trailingDigits = 0;
  let point = -1;
  let at = first;
  for (; at < text.length; at++) {
    const digit = text.charCodeAt(at) - ZERO;
    if (digit >= 0 && digit <= 9) {
      if (leading < ROOM_FOR_A_DIGIT) leading = leading * 10 + digit;
      else {
        trailing = trailing * 10 + digit;
        trailingDigits++;
      }
    } else if (digit === POINT - ZERO && point < 0) point = at;
    else if (((digit + ZERO) | 32) === LOWER_E || digit === PLUS - ZERO) {
      const end = endOfSigned(text, at);
      out[index] = parseDecimal(text.slice(start, end));
      return end;
    } else break;
  }
  const decimals = point < 0 ? 0 : at - point - 1;
  let value = Number.NaN;
  if (decimals <= 22 && trailingDigits <= 6 && at - first > (point < 0 ? 0 : 1)) {
    // With no trailing digits, dividend and divisor are exact, so the quotient is correctly rounded.
    value =
      trailingDigits === 0
        ? leading / POWERS_OF_TEN[decimals]
        : longQuotient(leading, POWERS_OF_TEN[trailingDigits], trailing, POWERS_OF_TEN[decimals]);
  }
  if (Number.isNaN(value) && at > first) out[index] = parseDecimal(text.slice(start, at));
  else out[index] = isNegative ? -value : value;
  return at;
}

const scanned = new Float64Array(1);

/** The decimal that spans exactly `start` to `end`, or else NaN. */
export function decimalAt(text: string, start: number, end: number): number {
  return scanDecimal(text, start, scanned, 0) === end ? scanned[0] : Number.NaN;
}
