import { packedBytes } from '../backend/codec.js';
import type { Compressor } from './plan.js';

export type CompressorName = 'none' | 'fp16' | `qsgd:${number}` | `topk:${number}`;

/** How one vector travels. */
export interface Encoding {
  readonly name: CompressorName;
  /** Absent when it travels as it is. */
  readonly compressor?: Compressor;
  readonly bytes: number;
  /** The mesh's default rate: at 1, a lossy compressor makes the nodes fly apart. */
  readonly safeRate: number;
}

/** For vectors of `values` trainable values. `feedsErrorBack` makes qsgd shrink errors rather than be unbiased. */
export function encodingOf(name: CompressorName, values: number, feedsErrorBack: boolean): Encoding {
  const [kind, written] = name.split(':');
  const argument = Number(written);
  const by = (compressor: Compressor, safeRate: number): Encoding => ({
    name,
    compressor,
    bytes: packedBytes(compressor, values),
    safeRate,
  });
  if (kind === 'fp16') return by({ kind, amount: 1, divisor: 1 }, 1);
  if (kind === 'topk')
    return by({ kind, amount: Math.max(1, Math.round(argument * values)), divisor: 1 }, argument);
  if (kind === 'qsgd') {
    const divisor = feedsErrorBack ? 1 + Math.min(values / argument ** 2, Math.sqrt(values) / argument) : 1;
    return by({ kind, amount: argument, divisor }, 1 / divisor);
  }
  return { name, bytes: 4 * values, safeRate: 1 };
}
