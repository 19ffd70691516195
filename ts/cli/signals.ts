import type { Socket } from 'node:net';
import { constants } from 'node:os';

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;
export type Signal = (typeof SIGNALS)[number];

/** Set by --nprocs, whose process passes each request to stop on as a line on rank 0's standard input. */
export const RELAY_VARIABLE = 'LOCALSGD_RELAYS_SIGNALS';

/** `timeout`, npm and shells may each pass one request on. A second that was meant comes later than this. */
const ECHO_MS = 500;
/** Open MPI waits a second before it passes on what a batch system has already sent to the ranks. */
export const LAUNCHER_ECHO_MS = 2000;

export function exitCodeFor(name: Signal): number {
  return 128 + constants.signals[name];
}

interface StopListeners {
  onFirst(name: Signal): void;
  /** From now on, a signal is a second request. */
  onEchoesOver?(): void;
  onSecond(name: Signal): void;
}

/** Tells a request to stop from its echoes, and those from a second request. */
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
    // One more turn, so that an echo which waited behind long work is seen first.
    setTimeout(() => setImmediate(endEchoes), this.echoMs).unref();
    this.listeners.onFirst(name);
  }
}

/** Files are replaced atomically, so the last checkpoint survives this. */
function stopAtOnce(name: Signal): void {
  for (const each of SIGNALS) process.removeAllListeners(each);
  // An exit waits for reads and writes under way, which on a pipe may never end. The signal itself does not.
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
  /** Where another rank got the signal, it counts as SIGTERM. */
  exitCode: number = exitCodeFor('SIGTERM');
  private readonly requests: StopRequests;
  private isListening = false;

  /** @param onSlowStop Is called if the process is still there when a second signal would count. */
  constructor(onSlowStop: () => void, echoMs?: number) {
    const onFirst = (name: Signal): void => {
      this.exitCode = exitCodeFor(name);
      this.controller.abort();
    };
    this.requests = new StopRequests({ onFirst, onEchoesOver: onSlowStop, onSecond: stopAtOnce }, echoMs);
    // The first process of a container gets no signal that it does not listen for.
    if (process.pid === 1) this.listen();
  }

  /** Call it once there is something to save. */
  listen(): void {
    if (!this.isListening) this.requests.listen();
    this.isListening = true;
  }

  /** For rank 0. The input ends only if the process that started the ranks has died, and then they stop too. */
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
