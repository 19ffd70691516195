/** The kind of failure that a `LocalSgdError` reports. */
export type ErrorCode =
  /** An option's value is out of range, or contradicts another option or the data. */
  | 'INVALID_OPTION'
  | 'UNKNOWN_OPTION'
  /** A function was called with arguments that it cannot use. */
  | 'INVALID_ARGUMENT'
  /** An algorithm of your own cannot be loaded, or has a mistake. */
  | 'INVALID_ALGORITHM'
  /** Rows, or the contents of a file, cannot be used. */
  | 'INVALID_DATA'
  | 'READ_FAILED'
  | 'DOWNLOAD_FAILED'
  /** The job needs more memory than the machine has, or passes a documented limit. */
  | 'TOO_LARGE'
  /** The output folder is in use, cannot be written, or holds files that would be lost. */
  | 'OUTPUT_UNAVAILABLE'
  /** A checkpoint belongs to a run with other options or data. */
  | 'RUN_MISMATCH'
  | 'BACKEND_UNAVAILABLE'
  | 'BACKEND_FAILED'
  | 'WRITE_FAILED'
  | 'DIVERGED'
  | 'ABORTED'
  /** A Trainer or a Synchronizer was called while it was still working, or a Trainer after it was closed. */
  | 'BUSY'
  | 'CLOSED';

/** The error for every failure that the package reports. Test `code`, which is stable; the message is for people. */
export class LocalSgdError extends Error {
  override readonly name: string = 'LocalSgdError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}

export function messageOf(problem: unknown): string {
  return problem instanceof Error ? problem.message : String(problem);
}

/** Throws a LocalSgdError. Unlike `throw`, a call can stand in an expression, such as after `??`. */
export function refuse(code: ErrorCode, message: string, cause?: unknown): never {
  throw new LocalSgdError(code, message, cause === undefined ? undefined : { cause });
}
