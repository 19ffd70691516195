/** The part of a run's state that lives outside the backend. */
export interface Progress {
  round: number;
  samples: number;
  bytesSent: number;
  simulatedSeconds: number;
  /** How many times a node's round was undone. */
  skipped: number;
  trainSeconds: number;
}

export const NO_PROGRESS: Readonly<Progress> = {
  round: 0,
  samples: 0,
  bytesSent: 0,
  simulatedSeconds: 0,
  skipped: 0,
  trainSeconds: 0,
};
