// Turns SIGINT and SIGTERM into a clean stop at a round's end, and a second signal into an immediate one.
import type { Socket } from 'node:net';
import { constants } from 'node:os';

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;
export type Signal = (typeof SIGNALS)[number];

/** Set by --nprocs, whose process passes each request to stop on as a line on rank 0's standard input. */
export const RELAY_VARIABLE = 'LOCALSGD_RELAYS_SIGNALS';

/**
 * One request to stop may arrive several times, since `timeout`, npm and shells each forward it. A signal within
 * this time of the first is such an echo, and is ignored.
 */
const ECHO_MS = 500;
/**
 * The same under a launcher. Open MPI waits a second before it forwards what a batch system has already sent to
 * the ranks.
 */
export const LAUNCHER_ECHO_MS = 2000;

export function exitCodeFor(name: Signal): number {
  return 128 + constants.signals[name];
}

interface StopListeners {
  onFirst(name: Signal): void;
  /** Called once the time for echoes has passed, after which a signal is a second request. */
  onEchoesOver?(): void;
  onSecond(name: Signal): void;
}

/** Sorts incoming signals into the first request to stop, its echoes, and a second request. */
export class StopRequests {
  private state: 'none' | 'echoing' | 'made' = 'none';
  private readonly listeners: StopListeners;
  private readonly echoMs: number;

  constructor(listeners: StopListeners, echoMs: number = ECHO_MS) {
    this.listeners = listeners;
    this.echoMs = echoMs;
  }

  listen(): void {
    for (const name of SIGNALS) process.on(name, () => this.take(name));
  }

  take(name: Signal): void {
    if (this.state === 'made') this.listeners.onSecond(name);
    if (this.state !== 'none') return;
    this.state = 'echoing';
    const endEchoes = (): void => {
      this.state = 'made';
      this.listeners.onEchoesOver?.();
    };
    // Waits one more turn of the event loop, so that an echo which was queued during long work still counts as one.
    setTimeout(() => setImmediate(endEchoes), this.echoMs).unref();
    this.listeners.onFirst(name);
  }
}

/** Files are replaced atomically, so the last checkpoint survives this. */
function stopAtOnce(name: Signal): void {
  for (const each of SIGNALS) process.removeAllListeners(each);
  // process.exit waits for pending file operations, which on a pipe may never end. Dying by the signal does not
  // wait.
  if (process.getActiveResourcesInfo().includes('FSReqPromise')) process.kill(process.pid, name);
  process.exit(exitCodeFor(name));
}

/**
 * Until `listen`, a signal ends the process by itself, whatever it is busy with. From then on the first asks the
 * run to stop at a round's end, and a second ends the process at once.
 */
export class Interruption {
  private readonly controller = new AbortController();
  readonly signal: AbortSignal = this.controller.signal;
  /** The code for the signal that was received. If another rank received it, it counts as SIGTERM. */
  exitCode: number = exitCodeFor('SIGTERM');
  private readonly requests: StopRequests;
  private isListening = false;

  /** @param onSlowStop Called if the process is still running when a second signal would start to count. */
  constructor(onSlowStop: () => void, echoMs?: number) {
    const onFirst = (name: Signal): void => {
      this.exitCode = exitCodeFor(name);
      this.controller.abort();
    };
    this.requests = new StopRequests({ onFirst, onEchoesOver: onSlowStop, onSecond: stopAtOnce }, echoMs);
    // The kernel drops signals to a container's first process unless it has a handler for them.
    if (process.pid === 1) this.listen();
  }

  /** Call it once there is something to save. */
  listen(): void {
    if (!this.isListening) this.requests.listen();
    this.isListening = true;
  }

  /**
   * Has rank 0 read the signals that --nprocs relays. The input ends only if the relaying process has died, and
   * then the run stops too.
   */
  followRelay(): void {
    if (!process.env[RELAY_VARIABLE]) return;
    const input = process.stdin as Socket;
    input.on('data', (lines) => {
      for (const [name] of String(lines).matchAll(/SIGINT|SIGTERM/g))
        if (this.signal.aborted) stopAtOnce(name as Signal);
        else this.requests.take(name as Signal);
    });
    input.on('end', () => this.signal.aborted || this.requests.take('SIGTERM'));
    input.unref?.();
  }
}
