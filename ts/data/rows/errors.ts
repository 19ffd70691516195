import { refuse } from '../../support/errors.js';

/** Throws the error for rows, or contents of a file, that cannot be used. */
export function refuseData(message: string, cause?: unknown): never {
  refuse('INVALID_DATA', message, cause);
}

export function refuseSize(message: string): never {
  refuse('TOO_LARGE', message);
}
