/** A growing list of 32-bit integers. Millions of them take half the room of an array, and no time of the collector's. */
export class IntList {
  length = 0;
  /** The first `length` are the items. */
  values: Int32Array = new Int32Array(16);
  private lastView: Int32Array | undefined;

  push(value: number): void {
    if (this.length === this.values.length) this.makeRoom(1);
    this.values[this.length++] = value;
  }

  makeRoom(more: number): void {
    if (this.length + more <= this.values.length) return;
    const larger = new Int32Array(Math.max(2 * this.values.length, this.length + more));
    larger.set(this.values);
    this.values = larger;
    this.lastView = undefined;
  }

  /** The items, with no copy. It is valid until the list changes. */
  view(): Int32Array {
    if (this.lastView?.length !== this.length) this.lastView = this.values.subarray(0, this.length);
    return this.lastView;
  }
}
