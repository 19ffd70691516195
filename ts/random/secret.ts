// The cryptographic generator of private runs: ChaCha20, under a key of its own for each use and round.
// native/kernels/shared/chacha.h draws the same noise.
import { createCipheriv, createHash, createHmac, randomBytes } from 'node:crypto';
import { writeNormalPair } from './noise.js';

export const KEY_BYTES = 32;
const BYTES_PER_DRAW = 8;

export function drawSecretKey(): Buffer {
  return randomBytes(KEY_BYTES);
}

/** The key of a simulation, which anyone can work out. */
export function keyOfSeed(seed: number): Buffer {
  return createHash('sha256').update(`seed ${seed}`).digest();
}

export function keyOfRound(key: Uint8Array, use: 'noise' | 'cohort', round: number): Buffer {
  return createHmac('sha256', key).update(`${use} ${round}`).digest();
}

/** Reads a key's draws in order. */
export class SecretDraws {
  private readonly cipher: ReturnType<typeof createCipheriv>;
  private readonly zeros: Buffer;
  private bytes: Buffer = Buffer.alloc(0);
  private at = 0;

  /** @param expected About how many draws will be read. It changes none of them. */
  constructor(key: Uint8Array, expected: number) {
    this.cipher = createCipheriv('chacha20', key, Buffer.alloc(16));
    this.zeros = Buffer.alloc(BYTES_PER_DRAW * Math.min(Math.ceil(expected) + 8, 4096));
  }

  /** Uniform in (0, 1]. */
  fraction(): number {
    if (this.at === this.bytes.length) [this.bytes, this.at] = [this.cipher.update(this.zeros), 0];
    const [low, high] = [this.bytes.readUInt32LE(this.at), this.bytes.readUInt32LE(this.at + 4)];
    this.at += BYTES_PER_DRAW;
    return (high + (low + 0.5) / 2 ** 32) / 2 ** 32;
  }
}

/** The draws of the `secretNoise` stage. */
export function drawSecretNormal(key: Uint8Array, into: Float32Array): void {
  const draws = new SecretDraws(key, into.length);
  for (let i = 0; i < into.length; i += 2) writeNormalPair(draws.fraction(), draws.fraction(), into, i);
}
