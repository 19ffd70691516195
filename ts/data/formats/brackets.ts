// Finds the brackets of JSON text without parsing it, so that a large file can be cut into small values.

const [NEWLINE, QUOTE, COMMA, BACKSLASH] = [10, 34, 44, 92];
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [91, 93, 123, 125];

export function isOpeningBracket(code: number): boolean {
  return code === OPEN_LIST || code === OPEN_OBJECT;
}

/** Keeps its state between calls, so the text may be cut into chunks anywhere. */
export class BracketScanner {
  /** How many brackets are open. */
  depth = 0;
  /** Commas outside strings, since the caller last reset this. */
  commas = 0;
  line = 1;
  private isInString = false;
  private isEscaped = false;
  private readonly newlineEndsString: boolean;

  /** @param newlineEndsString Keeps a string that is never closed from swallowing the lines after it. */
  constructor(newlineEndsString: boolean) {
    this.newlineEndsString = newlineEndsString;
  }

  /** The index of the next bracket outside strings, or `text.length`. `depth` is then the depth after it. */
  next(text: string, from: number): number {
    for (let at = from; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (this.isInString) {
        this.isInString = this.isEscaped || code !== QUOTE;
        this.isEscaped = !this.isEscaped && code === BACKSLASH;
        if (code === NEWLINE) {
          this.line++;
          this.isInString = !this.newlineEndsString;
        }
      } else if (code > COMMA && code < OPEN_LIST) {
        // Digits, points and minus signs are most of a file, so they skip the other comparisons.
      } else if (code === COMMA) this.commas++;
      else if (code === QUOTE) this.isInString = true;
      else if (code === NEWLINE) this.line++;
      else if (isOpeningBracket(code)) {
        this.depth++;
        return at;
      } else if (code === CLOSE_LIST || code === CLOSE_OBJECT) {
        this.depth--;
        return at;
      }
    }
    return text.length;
  }
}
