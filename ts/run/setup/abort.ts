import { LocalSgdError } from '../../support/errors.js';

export function abortError(signal: AbortSignal | undefined, message: string): LocalSgdError {
  return new LocalSgdError('ABORTED', message, { cause: signal?.reason });
}

export function requireNotAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw abortError(signal, 'Stopped before training began.');
}
