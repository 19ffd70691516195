// How much of a safetensors header a value takes as metadata: JSON, inside a JSON string.

/** A sweep asks about the same preprocessing for each of its combinations. */
const known = new WeakMap<object, number>();

/** The size of a string that is escaped twice, without the quotes of the outer string. */
function sizeOfEscaped(text: string): number {
  return Buffer.byteLength(JSON.stringify(JSON.stringify(text))) - 2;
}

const QUOTES_SIZE = 4;

/** The escaped size of each ASCII character, filled in on demand. With it, most text is measured without a copy. */
const sizesOfAscii: number[] = [];

function sizeOfText(text: string): number {
  let size = QUOTES_SIZE;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code > 127) return sizeOfEscaped(text);
    sizesOfAscii[code] ??= sizeOfEscaped(text[at]) - QUOTES_SIZE;
    size += sizesOfAscii[code];
  }
  return size;
}

function sizeOf(value: unknown): number {
  if (typeof value === 'string') return sizeOfText(value);
  if (typeof value !== 'object' || value === null) return String(value).length;
  // Count the opening bracket, and after each member a comma or the closing bracket.
  let size = 1;
  if (Array.isArray(value)) for (const item of value) size += sizeOf(item) + 1;
  else
    for (const [key, member] of Object.entries(value))
      if (member !== undefined) size += sizeOfText(key) + sizeOf(member) + 2;
  return Math.max(size, 2);
}

/** Measures the value without serializing it, since the text might exceed the longest possible string. */
export function sizeInHeader(value: object): number {
  const size = known.get(value) ?? sizeOf(value);
  known.set(value, size);
  return size;
}
