// Ranks never send each other rows, and seldom plans, so this checks that all have prepared exactly the same run.
import { hostname } from 'node:os';
import type { Backend } from '../../backend/backend.js';
import { LocalSgdError } from '../../support/errors.js';
import { packageVersion } from '../../support/package.js';
import { listed } from '../../support/wording.js';
import {
  changesAmong,
  compareIdentities,
  type Identity,
  type Input,
} from '../persistence/checkpoint/identity.js';
import type { Job } from '../session/job.js';

const INPUT_DIFFERENCES: Readonly<Record<Input, string>> = {
  data: 'the rows of data.train or data.test differ',
  matrix: 'the contents of sync.matrix differ',
  architecture: 'the networks in the ONNX file differ',
  init: 'the starting weights, of model.init or an ONNX file, differ',
  shape: 'the shapes of the rows differ',
  algorithm: 'the sources of the algorithm differ',
  trace: 'the algorithm computes something else, by a value that it takes from outside its source',
  key: 'the keys of the noise differ',
};

export interface RunDescription extends Identity {
  readonly host: string;
  /** What ranks must also agree on, though a resumed run may change it. The keys appear in messages. */
  readonly settings: Readonly<Record<string, unknown>>;
}

export function describeRun({ spec, rounds }: Job, identity: Identity, backend: Backend): RunDescription {
  const settings = {
    "localsgd's version": packageVersion(),
    seed: spec.seed,
    rounds,
    'eval.every': spec.eval.every,
    'eval.nodes': spec.eval.nodes,
    'the backend': backend.name,
    // Each rank keeps a copy of the server, and other rounding would make the copies drift apart.
    'the instruction set (LOCALSGD_ISA chooses it)': backend.instructionSet,
  };
  return { ...identity, host: hostname(), settings };
}

function differences(first: RunDescription, other: RunDescription, rank: number): string[] {
  const { options, input } = compareIdentities(first, other);
  // Ranks on different backends need not both have an instruction set. Then the backend is the difference to report.
  const keys = Object.keys(first.settings).filter(
    (key) => first.settings[key] !== undefined && other.settings[key] !== undefined,
  );
  const changes = [...options, ...changesAmong(keys, first.settings, other.settings)];
  const found = new Map(changes.map((change) => [change.key, change]));
  if (found.size === 0) return input ? [INPUT_DIFFERENCES[input]] : [];
  return [...found.values()].map(
    ({ key, before, now }) => `${key} is ${before} on rank 0 and ${now} on rank ${rank}`,
  );
}

export function requireAgreement(all: readonly RunDescription[]): void {
  for (const [rank, other] of all.entries()) {
    const found = differences(all[0], other, rank);
    if (found.length === 0) continue;
    throw new LocalSgdError(
      'RUN_MISMATCH',
      `Rank ${rank} (${other.host}) has another run than rank 0 (${all[0].host}): ${listed(found)}. Give every rank the same options and files, and mind ~/.localsgdrc and LOCALSGD_FLAGS on each machine.`,
    );
  }
}
