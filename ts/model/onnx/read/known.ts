// The values that a file itself holds.
import type { Dims } from './dims.js';

/** A weight or a buffer of the module. The trained model stores it under this name, in this shape. */
export interface NamedTensor {
  readonly name: string;
  readonly dims: Dims;
  readonly values: ArrayLike<number>;
  readonly trains: boolean;
}

/** It says that some values are those of a tensor, or of that matrix's transpose. */
export interface Source {
  readonly tensor: NamedTensor;
  readonly isTransposed: boolean;
}

/** A constant, or a weight as it is stored. */
export class Known {
  readonly dims: Dims;
  readonly isInteger: boolean;
  readonly source?: Source;
  private numbers: ArrayLike<number> | (() => ArrayLike<number>);

  /** @param numbers A function is called only if they are needed, which those of most weights are not. */
  constructor(dims: Dims, isInteger: boolean, numbers: Known['numbers'], source?: Source) {
    this.dims = dims;
    this.isInteger = isInteger;
    this.numbers = numbers;
    this.source = source;
  }

  get values(): ArrayLike<number> {
    if (typeof this.numbers === 'function') this.numbers = this.numbers();
    return this.numbers;
  }

  withDims(dims: Dims): Known {
    return new Known(dims, this.isInteger, this.numbers, this.source);
  }
}

export function constant(value: number): Known {
  return new Known([], false, [value]);
}
