// The first release did not count what a server sends, but under its algorithms that follows from what the nodes sent.
import type { SyncSettings } from '../../../algorithms/round/settings.js';

type Traffic = Pick<SyncSettings, 'protocol' | 'encoding' | 'trainable' | 'buffers' | 'controlVariates'>;

/** A server sent its model and any control variate, uncompressed, to each node that reported. */
export function bytesReceivedOf(
  bytesSent: number,
  { protocol, encoding, trainable, buffers, controlVariates }: Traffic,
): number {
  if (protocol !== 'server') return 0;
  const variateBytes = controlVariates ? 4 * trainable : 0;
  return (bytesSent / (encoding.bytes + variateBytes)) * (4 * (trainable + buffers) + variateBytes);
}
