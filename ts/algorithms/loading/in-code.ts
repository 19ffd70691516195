import { createHash } from 'node:crypto';
import type { Algorithm } from '../interface/definition.js';

/** A hash of a definition's declarations and of its functions' source text. It cannot see what they capture. */
export function fingerprintOfDefinition({ definedAt: _, options, ...rest }: Algorithm): string {
  // The functions of a type are this package's, whose text is no part of the algorithm.
  const declared = Object.entries(options).map(([key, option]) => [
    key,
    { ...option, type: option.type.expects },
  ]);
  const text = JSON.stringify([rest, declared], (_, value) =>
    typeof value === 'function' || typeof value === 'bigint' ? String(value) : value,
  );
  return createHash('sha256').update(text).digest('hex');
}
