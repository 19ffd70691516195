import { LocalSgdError } from '../../support/errors.js';

/** Throws the error for rows, or contents of a file, that cannot be used. */
export function refuseData(message: string, cause?: unknown): never {
  throw new LocalSgdError('INVALID_DATA', message, cause === undefined ? undefined : { cause });
}

export function refuseSize(message: string): never {
  throw new LocalSgdError('TOO_LARGE', message);
}
