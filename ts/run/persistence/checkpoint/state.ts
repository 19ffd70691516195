// The JSON in a checkpoint. It is validated, since the checksum shows only that the file is intact, not who wrote it.

import { isRecord } from '../../../support/numbers.js';
import type { Metrics } from '../../session/metrics.js';
import type { NodeModels } from '../../session/node-models.js';
import type { Progress } from '../../session/progress.js';
import { isIndex } from '../saved-json.js';
import type { Identity } from './identity.js';

/** What a checkpoint records of the user's callbacks, `model.custom` and `sync.aggregate`. */
export interface CallbackFingerprint {
  /** The fingerprint of their source text. */
  readonly source: string;
  /** The fingerprints of the weights before and after the first round. */
  readonly start: string;
  readonly firstRound?: string;
  /** The instruction set or backend that ran the first round. Any other would round differently. */
  readonly engine: string;
  /** The run began with other callbacks, or with unknown ones, so these cannot reproduce its first round. */
  readonly hasTakenOver?: boolean;
}

/** What a checkpoint carries over to the next attempt, apart from the training state. */
export interface CheckpointNotes {
  readonly warnings?: readonly string[];
  readonly callbacks?: CallbackFingerprint;
}

export interface CheckpointState
  extends Omit<Progress, 'bytesReceived' | 'shortRounds'>,
    Identity,
    CheckpointNotes {
  /** The first release did not count these. */
  readonly bytesReceived?: number;
  readonly shortRounds?: number;
  /** In hexadecimal. Only a private run that was given no seed has one, and no other file holds it. */
  readonly secretKey?: string;
  readonly seed: number;
  /** A hash of what the rounds so far have computed, for a user's algorithm whose rounds differ. */
  readonly roundsHash?: string;
  /** Tells whether runs of other seeds or partitions had the same rows. */
  readonly targetsChecksum?: string;
  readonly backend: string;
  readonly instructionSet?: string;
  /** Set if the nodes have models of their own. The checksum is that of the model file which describes them. */
  readonly nodeModels?: NodeModels & { readonly modelChecksum: string };
}

type Validator = (value: unknown) => boolean;

const isText: Validator = (value) => typeof value === 'string';
const isCount: Validator = (value) => isIndex(value, Infinity);
const isNumber: Validator = Number.isFinite;
/** JSON writes a sum that has overflowed as null. */
const isSum: Validator = (value) => value === null || isNumber(value);

function optional(isValid: Validator): Validator {
  return (value) => value === undefined || isValid(value);
}

function listOf(isValid: Validator): Validator {
  return (value) => Array.isArray(value) && value.every(isValid);
}

function recordOf(fields: Readonly<Record<string, Validator>>): Validator {
  const validators = Object.entries(fields);
  return (value) => isRecord(value) && validators.every(([name, isValid]) => isValid(value[name]));
}

const isState = recordOf({
  round: isCount,
  samples: isCount,
  bytesSent: isCount,
  bytesReceived: optional(isCount),
  memory: optional((value) => isText(value) && parsed(value as string, isRecord) !== undefined),
  simulatedSeconds: isSum,
  skipped: isCount,
  shortRounds: optional(isCount),
  secretKey: optional((value) => isText(value) && /^[\da-f]{64}$/.test(value as string)),
  trainSeconds: isNumber,
  seed: isCount,
  backend: isText,
  instructionSet: optional(isText),
  options: (value) => isRecord(value) && Object.keys(value).every((key) => /^[\w.-]+$/.test(key)),
  fingerprints: recordOf({
    data: isText,
    matrix: isText,
    init: isText,
    shape: optional(isText),
    algorithm: optional(isText),
    trace: optional(isText),
    key: optional(isText),
  }),
  roundsHash: optional(isText),
  targetsChecksum: optional(isText),
  warnings: optional(listOf(isText)),
  nodeModels: optional(recordOf({ tensor: isText, localTensors: listOf(isText), modelChecksum: isText })),
  callbacks: optional(recordOf({ source: isText, start: isText, engine: isText })),
});

const SCORES = {
  trainLoss: isNumber,
  testLoss: optional(isNumber),
  trainAccuracy: optional(isNumber),
  testAccuracy: optional(isNumber),
  validationLoss: optional(isNumber),
  validationAccuracy: optional(isNumber),
};

const isHeldOut = optional(
  recordOf({ mean: isSum, weightedMean: isSum, deviation: isSum, worstTenth: isSum }),
);
const ALL_SCORES = { ...SCORES, heldOut: isHeldOut, heldOutValidation: isHeldOut };

const isLine = recordOf({
  ...ALL_SCORES,
  round: isCount,
  nodeTestLoss: optional(isSum),
  nodeTestAccuracy: optional(isNumber),
  nodeValidationLoss: optional(isSum),
  nodeValidationAccuracy: optional(isNumber),
  disagreement: isNumber,
  samples: isCount,
  bytesSent: isCount,
  bytesTotal: optional(isNumber),
  simulatedSeconds: optional(isSum),
  skipped: optional(isCount),
  shortRounds: optional(isCount),
  epsilon: optional(isNumber),
  nodes: optional(listOf(recordOf({ ...SCORES, node: isCount }))),
  baseline: optional(recordOf(ALL_SCORES)),
});

function parsed<Value>(json: string | Buffer | undefined, isValid: Validator): Value | undefined {
  try {
    const value = JSON.parse(String(json));
    return isValid(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Returns undefined unless the text is a valid state. */
export function parseState(json: string | undefined): CheckpointState | undefined {
  return parsed(json, isState);
}

/** Returns undefined unless the text is a list of names. */
export function parseNodeNames(json: Buffer): string[] | undefined {
  return parsed(json, listOf(isText));
}

/** Returns undefined unless the text is a valid evaluation. */
export function parseMetricsLine(json: Buffer): Metrics | undefined {
  return parsed(json, isLine);
}
