// How long work on the event loop is cut into slices.

/** Multiply-adds between two turns of the event loop: a few milliseconds. */
export const SLICE_WORK = 4e6;
export const ROW_OVERHEAD = 50;

/** Work yields where the event loop should have a turn. */
export type Sliced<Result = void> = Generator<void, Result, void>;

export class Slices {
  private work = 0;

  /** Counts work that was just done, and returns whether to yield now. */
  isOverAfter(work: number): boolean {
    this.work += work;
    if (this.work < SLICE_WORK) return false;
    this.work = 0;
    return true;
  }
}
