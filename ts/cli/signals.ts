import type { Socket } from 'node:net';
import { constants } from 'node:os';

export const SIGNALS = ['SIGINT', 'SIGTERM'] as const;
type Signal = (typeof SIGNALS)[number];

/** Set by --nprocs, whose process passes its first signal on as a line on rank 0's standard input. */
export const RELAY_VARIABLE = 'LOCALSGD_RELAYS_SIGNALS';

/** The first signal asks the run to stop at a round's end; a second ends the process at once. */
export class Interruption {
  private readonly controller = new AbortController();
  readonly signal: AbortSignal = this.controller.signal;
  /** Where another rank got the signal, it counts as SIGTERM. */
  exitCode: number = 128 + constants.signals.SIGTERM;
  private readonly onFirst: () => void;

  constructor(onFirst: () => void) {
    this.onFirst = onFirst;
    for (const name of SIGNALS) {
      process.on(name, () => {
        // Files are replaced atomically, so the last checkpoint survives this.
        if (this.signal.aborted) process.exit(128 + constants.signals[name]);
        this.interrupt(name);
      });
    }
  }

  /** For rank 0. The input ends only if the process that started the ranks has died, and then they stop too. */
  followRelay(): void {
    if (!process.env[RELAY_VARIABLE]) return;
    const input = process.stdin as Socket;
    input.on('data', (line) => this.interrupt(String(line).includes('SIGINT') ? 'SIGINT' : 'SIGTERM'));
    input.on('end', () => this.interrupt('SIGTERM'));
    input.unref?.();
  }

  private interrupt(name: Signal): void {
    if (this.signal.aborted) return;
    this.exitCode = 128 + constants.signals[name];
    this.onFirst();
    this.controller.abort();
  }
}
