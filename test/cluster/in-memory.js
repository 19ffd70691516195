// Any number of ranks in one process, with no MPI.
import { World } from '../../dist/cluster/mpi/world.js';
import { indices } from '../support/numbers.js';

const bytesOf = ({ buffer, byteOffset, byteLength }) => new Uint8Array(buffer, byteOffset, byteLength);

/** Returns a World for each rank. As in MPI, what one rank sends another on a channel arrives in order. */
export function inMemoryWorlds(size) {
  const [messages, counts] = [new Map(), new Map()];
  const nextMessage = (side, channel) => {
    const count = counts.get(side + channel) ?? 0;
    counts.set(side + channel, count + 1);
    const key = `${channel} ${count}`;
    const message = messages.get(key) ?? {};
    if (messages.delete(key)) return message;
    message.bytes = new Promise((resolve) => {
      message.deliver = resolve;
    });
    messages.set(key, message);
    return message;
  };
  return indices(size).map((rank) => {
    const transfer = async (kind, peer, outgoing, incoming) => {
      const channel = (from, to) => `${kind === 'receive' ? 'send' : kind} ${from} ${to}`;
      const everyone = indices(size).filter((each) => each !== rank || kind === 'allGather');
      for (const to of outgoing ? (kind === 'send' ? [peer] : everyone) : [])
        nextMessage('sent', channel(rank, to)).deliver(bytesOf(outgoing).slice());
      if (!incoming) return;
      const senders = kind === 'allGather' ? everyone : [peer];
      const parts = await Promise.all(
        senders.map((from) => nextMessage('received', channel(from, rank)).bytes),
      );
      bytesOf(incoming).set(Buffer.concat(parts));
    };
    return new World({ rank, size }, { transfer, abort() {} });
  });
}
