/** What a warning is about. */
export type WarningCode = 'BACKEND' | 'OPTION' | 'DATA' | 'GRAPH' | 'TRAINING' | 'CHECKPOINT';

/** Something that the user should know, and that does not stop the run. */
export interface Warning {
  readonly code: WarningCode;
  readonly message: string;
  toString(): string;
}

export type Warn = (code: WarningCode, message: string) => void;

/** Adapts a user's `onWarning` callback, if there is one, to a Warn. */
export function warnThrough(listener: ((warning: Warning) => void) | undefined): Warn {
  return (code, message) => listener?.({ code, message, toString: () => message });
}

/** Returns a Warn that adds each message to `messages`, and then forwards it. */
export function keepingIn(messages: string[], warn: Warn): Warn {
  return (code, message) => {
    messages.push(message);
    warn(code, message);
  };
}
