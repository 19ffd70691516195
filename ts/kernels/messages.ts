// Vectors as self-describing bytes; docs/reference/kernels.md has the format. Every version must stay readable.
import { randomInt } from 'node:crypto';
import { types } from 'node:util';
import { CODECS, pack } from '../backend/codec.js';
import {
  type CompressorName,
  compressorName,
  encodingOf,
  mostAmount,
  packedBytes,
} from '../plan/compressors.js';
import { COMPRESSORS, type Compressor, MAX_COUNT } from '../plan/plan.js';
import { keyFor, Purpose } from '../random/generator.js';
import { refuseArgument, requireKnownKeys, requireWhole } from '../support/arguments.js';
import { LocalSgdError } from '../support/errors.js';
import { requireMemory } from '../support/machine/memory.js';
import { counted, grouped, show } from '../support/wording.js';
import { overlap, requireFinite, requireVector } from './vectors.js';

/** The letters "LS", as a little-endian number. */
const MAGIC = 0x534c;
const VERSION = 1;
const HEADER_BYTES = 12;

export interface EncodeOptions {
  /** Decides qsgd's rounding; drawn by default. Give each message its own, or their errors add up. */
  readonly seed?: number;
  /** You carry what was lost into the next message, so qsgd shrinks errors rather than be unbiased. */
  readonly errorFeedback?: boolean;
}

/**
 * A vector as the packed bytes of a compressor, after a header of 12 that tells `decode` the rest.
 *
 * @example socket.send(encode(update, 'qsgd:5', { seed: round }));
 */
export function encode(
  vector: Float32Array,
  compressor: CompressorName = 'none',
  options: EncodeOptions = {},
): Uint8Array {
  requireKnownKeys('encode', options, ['seed', 'errorFeedback']);
  const { seed = randomInt(2 ** 47), errorFeedback = false } = options;
  requireWhole('encode: seed', seed, 0);
  if (typeof errorFeedback !== 'boolean')
    refuseArgument(`encode: errorFeedback must be true or false; got ${show(errorFeedback)}.`);
  const name =
    compressorName.parse(compressor) ??
    refuseArgument(`encode: the compressor must be ${compressorName.expects}; got ${show(compressor)}.`);
  requireVector('encode', 'vector', vector);
  requireWhole("encode: the vector's length", vector.length, 1, MAX_COUNT);
  requireFinite('encode', 'vector', vector);

  const encoding = encodingOf(name, vector.length, errorFeedback);
  const message = new Uint8Array(HEADER_BYTES + encoding.bytes);
  const header = new DataView(message.buffer);
  const used = encoding.compressor;
  header.setUint16(0, MAGIC, true);
  header.setUint8(2, VERSION);
  header.setUint8(3, used ? 1 + COMPRESSORS.indexOf(used.kind) : 0);
  header.setUint32(4, vector.length, true);
  header.setUint32(8, used?.amount ?? 1, true);
  if (!used) {
    new Float32Array(message.buffer, HEADER_BYTES).set(vector);
    return message;
  }
  const draw = { key: keyFor(seed, Purpose.compression), node: 0, round: 0 };
  const packed = pack(vector, used, draw, true, message.subarray(HEADER_BYTES));
  const overflow = CODECS[used.kind].findOverflow?.(packed);
  if (overflow) refuseArgument(`encode: ${overflow}.`);
  return message;
}

function refuseMessage(problem: string): never {
  throw new LocalSgdError('INVALID_DATA', `decode: the message ${problem}.`);
}

/**
 * The vector that a message of `encode` stands for.
 *
 * @param out Where to write; a new array by default. A message of another length is then refused.
 */
export function decode(message: Uint8Array | ArrayBuffer, out?: Float32Array): Float32Array {
  const given = types.isAnyArrayBuffer(message) && message.byteLength > 0 ? new Uint8Array(message) : message;
  if (!types.isUint8Array(given))
    refuseArgument(`decode: the message must be a Uint8Array; got ${show(message)}.`);
  if (given.length < HEADER_BYTES) refuseMessage(`has only ${counted(given.length, 'byte')}`);
  const bytes = out && overlap(given, out) ? new Uint8Array(given) : given;
  const header = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  if (header.getUint16(0, true) !== MAGIC) refuseMessage('was not made by encode');
  if (bytes[2] !== VERSION)
    refuseMessage(`has format version ${bytes[2]}, and this release reads ${VERSION}. Update localsgd`);
  const [length, amount] = [header.getUint32(4, true), header.getUint32(8, true)];
  // Byte 3 is 0 for plain floats, and else 1 more than the compressor's index.
  const kind: Compressor['kind'] | undefined = COMPRESSORS[bytes[3] - 1];
  const isKnown = bytes[3] <= COMPRESSORS.length;
  const most = kind ? mostAmount(kind, length) : 1;
  if (!(isKnown && amount >= 1 && amount <= most && length >= 1 && length <= MAX_COUNT))
    refuseMessage('has a damaged header');
  const size = HEADER_BYTES + (kind ? packedBytes({ kind, amount }, length) : 4 * length);
  if (bytes.length !== size)
    refuseMessage(`has ${grouped(bytes.length)} bytes, and its header says ${grouped(size)}`);
  const packed = bytes.subarray(HEADER_BYTES);
  const codec = kind ? CODECS[kind] : undefined;
  const damage = codec?.findDamage?.(packed, length, HEADER_BYTES);
  if (damage) refuseMessage(`is damaged: ${damage}`);
  if (out !== undefined) requireVector('decode', 'out', out, { length, like: "the message's vector has" });
  else if (codec?.isSparse)
    requireMemory(4 * length, `A vector of ${counted(length, 'value')}`, 'Is the message damaged?');

  const vector = out ?? new Float32Array(length);
  if (codec) codec.unpack(packed, amount, vector);
  else new Uint8Array(vector.buffer, vector.byteOffset, vector.byteLength).set(packed);
  const largest = codec?.largestValue?.(packed, amount) ?? Infinity;
  for (let i = 0; i < length; i++) {
    if (!(Number.isFinite(vector[i]) && Math.abs(vector[i]) <= largest))
      refuseMessage(`is damaged: it has ${vector[i]} at index ${i}`);
  }
  return vector;
}
