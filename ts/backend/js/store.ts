import { NO_SLOT } from '../../plan/operands.js';
import { MAX_COUNT } from '../../plan/plan.js';
import { LocalSgdError } from '../../support/errors.js';
import { counted } from '../../support/wording.js';

function grown<Values extends Float32Array | Float64Array>(
  values: Values,
  length: number,
  kind: new (length: number) => Values,
): Values {
  if (length <= values.length) return values;
  const larger = new kind(length);
  larger.set(values);
  return larger;
}

/** The `js` backend's slots and scalars. A view of either is valid until the next `reserve`. */
export class Store {
  scalars = new Float64Array();
  private slots = new Float32Array();
  private readonly slotSize: number;

  constructor(slotSize: number) {
    this.slotSize = slotSize;
  }

  /** Grows to at least so many slots and scalars. The new ones are zero. */
  reserve(slots: number, scalars: number): void {
    if (slots * this.slotSize > MAX_COUNT)
      throw new LocalSgdError('TOO_LARGE', 'The js backend holds at most 2^31 weights. Use the cpu backend.');
    try {
      this.slots = grown(this.slots, slots * this.slotSize, Float32Array);
      this.scalars = grown(this.scalars, scalars, Float64Array);
    } catch (cause) {
      const wanted = `${counted(slots, 'vector')} and ${counted(scalars, 'scalar')}`;
      throw new LocalSgdError('BACKEND_FAILED', `The js backend has no memory for ${wanted}.`, { cause });
    }
  }

  slot(first: number, count: number = 1): Float32Array {
    return this.slots.subarray(first * this.slotSize, (first + count) * this.slotSize);
  }

  optionalSlot(index: number): Float32Array | undefined {
    return index === NO_SLOT ? undefined : this.slot(index);
  }

  slotList(indices: readonly number[]): Float32Array[] {
    return indices.map((index) => this.slot(index));
  }

  /** Does nothing for an operand that is NONE. */
  setOptionalScalar(index: number, value: number): void {
    if (index !== NO_SLOT) this.scalars[index] = value;
  }

  readScalars(first: number, count: number): Float64Array {
    if (first < 0 || count < 0 || first + count > this.scalars.length)
      throw new LocalSgdError('BACKEND_FAILED', 'The js backend failed: no such scalars.');
    return this.scalars.slice(first, first + count);
  }
}
