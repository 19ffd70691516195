/** Small enough that the objects parsed from one chunk are collected in V8's young generation. */
export const CHUNK_BYTES: number = 1 << 16;

/** A reader that makes no objects may ask for chunks of up to this size, which take fewer turns. */
export const LARGE_CHUNK_BYTES: number = 1 << 20;

/** A stream of bytes that can be peeked at. */
export class ByteStream {
  /** The size of the chunks that its reader would like from now on. */
  chunkBytes: number = CHUNK_BYTES;
  private readonly source: AsyncIterator<Buffer>;
  private readonly ahead: Buffer[] = [];

  constructor(chunks: AsyncIterable<Buffer>) {
    this.source = chunks[Symbol.asyncIterator]();
  }

  /** The next `count` bytes, or fewer at the end, without consuming them. */
  async peek(count: number): Promise<Buffer> {
    let held = this.ahead.reduce((total, chunk) => total + chunk.length, 0);
    while (held < count) {
      const { done, value } = await this.source.next();
      if (done) break;
      this.ahead.push(value);
      held += value.length;
    }
    return Buffer.concat(this.ahead, Math.min(count, held));
  }

  /** The next `count` bytes, or fewer at the end, at the start of a buffer of their own. */
  async take(count: number): Promise<Uint8Array> {
    const bytes = new Uint8Array(count);
    let filled = 0;
    while (filled < count) {
      const chunk = await this.next();
      if (!chunk) break;
      const used = chunk.copy(bytes, filled);
      if (used < chunk.length) this.putBack(chunk.subarray(used));
      filled += used;
    }
    return bytes.subarray(0, filled);
  }

  async *chunks(): AsyncGenerator<Buffer> {
    for (let chunk = await this.next(); chunk; chunk = await this.next()) {
      if (chunk.length > this.chunkBytes) this.putBack(chunk.subarray(this.chunkBytes));
      yield chunk.subarray(0, this.chunkBytes);
    }
  }

  putBack(chunk: Buffer): void {
    this.ahead.unshift(chunk);
  }

  async next(): Promise<Buffer | undefined> {
    return this.ahead.shift() ?? (await this.source.next()).value;
  }
}
