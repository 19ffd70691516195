// Progress within a round that is too long to wait for.
import { rowsIn } from '../../algorithms/round/local.js';
import type { Backend } from '../../backend/backend.js';
import type { Job } from './job.js';

const WATCH_MS = 500;

export interface Watch {
  endRound(samples: number): void;
  stop(): void;
}

/**
 * Reports the share of the round under way that is done. Under MPI, rank 0 stands for all.
 *
 * @param samplesOfRound Gives that round's rows, or nothing if none is under way.
 */
export function watchRounds(
  { job, backend, ranks }: { job: Job; backend: Backend; ranks: number },
  samplesOfRound: () => number | undefined,
  onShare: (share: number) => void,
): Watch {
  const ofBaseline = job.baselineRepeat * rowsIn(job.local, job.data.trainRows, 0);
  const rowsOf = (samples: number): number => samples / ranks + ofBaseline;
  let rowsBefore = backend.rowsTrained();
  const timer = setInterval(() => {
    const samples = samplesOfRound();
    const share = samples === undefined ? 0 : (backend.rowsTrained() - rowsBefore) / rowsOf(samples);
    if (share > 0) onShare(Math.min(share, 0.99));
  }, WATCH_MS).unref();
  return {
    endRound(samples: number): void {
      rowsBefore = Math.min(rowsBefore + rowsOf(samples), backend.rowsTrained());
    },
    stop: () => clearInterval(timer),
  };
}
