/** The part of a run's state that lives outside the backend. */
export interface Progress {
  round: number;
  samples: number;
  bytesSent: number;
  /** The bytes that a server has sent to the nodes. */
  bytesReceived: number;
  /** The algorithm's memory, as JSON. It is absent until a round has used it. */
  memory: string | undefined;
  simulatedSeconds: number;
  /** How many times a node's round was undone. */
  skipped: number;
  /** The rounds that had too few updates for their aggregator. */
  shortRounds: number;
  trainSeconds: number;
}

export const NO_PROGRESS: Readonly<Progress> = {
  round: 0,
  samples: 0,
  bytesSent: 0,
  bytesReceived: 0,
  memory: undefined,
  simulatedSeconds: 0,
  skipped: 0,
  shortRounds: 0,
  trainSeconds: 0,
};
