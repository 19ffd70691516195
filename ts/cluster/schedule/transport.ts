import type { BackendSpec, StoringBackend } from '../../backend/backend.js';
import type { Compressor } from '../../plan/plan.js';
import { sum } from '../../support/numbers.js';
import type { World } from '../mpi/world.js';
import { Packer } from './packer.js';
import type { Runner } from './runner.js';

/** What a compress stage made of one node's vector. */
export interface CompressedVector {
  readonly compressor: Compressor;
  /** Whether it crosses to or from this rank. That is known only once the later stages are scheduled. */
  isSent: boolean;
  /** The sender sets these when it packs the vector. */
  bytes?: Uint8Array;
}

/** One vector on its way to another rank. It travels as packed bytes if it is compressed, else as it is stored. */
export interface Message {
  readonly compressed?: CompressedVector;
  /** On the sender, this is the local slot that holds the vector. */
  readonly source?: number;
  /** Its part of the transfer's memory. On the receiver, that is valid until the next receives start. */
  payload?: Float32Array;
}

/** The messages of one exchange. All those for one peer go in a single transfer. */
export type MessagesByPeer = ReadonlyMap<number, readonly Message[]>;

/** Lends shared memory, which MPI uses in place. It is reused, since fresh pages cost more than sending them. */
class MemoryPool {
  private readonly free: ArrayBufferLike[] = [];

  take(length: number): Float32Array {
    const used = this.free.pop();
    // New memory is twice the need, so that it is seldom outgrown. Pages that are never touched cost nothing.
    return new Float32Array(
      used && used.byteLength >= 4 * length ? used : new SharedArrayBuffer(2 * 4 * length),
      0,
      length,
    );
  }

  giveBack({ buffer }: Float32Array): void {
    this.free.push(buffer);
  }
}

/** Moves slots between this rank's backend and the other ranks. Only a broadcast blocks its sender. */
export class Transport {
  readonly packer: Packer;
  private readonly world: World;
  private readonly backend: StoringBackend;
  private readonly sendPool = new MemoryPool();
  private readonly receivePool = new MemoryPool();
  private readonly sends: Promise<void>[] = [];

  constructor(world: World, backend: StoringBackend, spec: BackendSpec) {
    this.world = world;
    this.backend = backend;
    this.packer = new Packer(backend, spec);
  }

  send(runner: Runner, outgoing: MessagesByPeer): void {
    for (const [peer, messages] of outgoing)
      this.startSend(runner, messages, (memory) => this.world.send(peer, memory));
  }

  /** Starts the receives of several exchanges in order, and returns a promise for each exchange. */
  startReceives(exchanges: readonly MessagesByPeer[]): Promise<unknown>[] {
    const transfers = exchanges.flatMap((incoming) => [...incoming.values()]);
    let free = this.receiveMemory(sum(transfers.map((messages) => this.lengthOfAll(messages))));
    return exchanges.map((incoming) => {
      const arrival = Promise.all(
        [...incoming].map(([peer, messages]) => {
          const memory = this.layOut(messages, free);
          free = free.subarray(memory.length);
          return this.world.receive(peer, memory);
        }),
      );
      // If an earlier exchange fails, nothing awaits this one, and its rejection must not end the process.
      arrival.catch(() => {});
      return arrival;
    });
  }

  /** Copies the root's `locals` into the `locals` that each other rank names. */
  async broadcast(runner: Runner, root: number, locals: readonly number[]): Promise<void> {
    const messages = locals.map((source): Message => ({ source }));
    await runner.flush();
    if (root === this.world.rank) {
      this.startSend(runner, messages, (memory) => this.world.broadcast(root, memory));
      // All other ranks wait for this, and training now would take the core from the thread that sends it.
      await this.finishSends();
      return;
    }
    await this.world.broadcast(root, this.layOut(messages, this.receiveMemory(this.lengthOfAll(messages))));
    for (const [index, message] of messages.entries()) this.deliver(message, locals[index]);
  }

  /** Writes a message that has arrived into a local slot. */
  deliver({ compressed, payload }: Message, local: number): void {
    const floats = payload as Float32Array;
    if (compressed) this.packer.unpack(this.packedIn(floats, compressed), compressed.compressor, local);
    else this.backend.writeStored(local, floats);
  }

  async finishSends(): Promise<void> {
    await Promise.all(this.sends.splice(0));
  }

  /** Every call returns the same memory if it is large enough, so earlier messages must have been delivered. */
  private receiveMemory(length: number): Float32Array {
    const memory = this.receivePool.take(length);
    this.receivePool.giveBack(memory);
    return memory;
  }

  private startSend(
    { fault }: Runner,
    messages: readonly Message[],
    send: (memory: Float32Array) => Promise<void>,
  ): void {
    const memory = this.layOut(messages, this.sendPool.take(this.lengthOfAll(messages)));
    // Weights that are not finite must not reach another node.
    if (fault) memory.fill(0);
    else for (const message of messages) this.fillPayload(message);
    const sent = send(memory);
    // A failure shows in `finishSends`, unless a receive meets it first.
    sent.then(
      () => this.sendPool.giveBack(memory),
      () => {},
    );
    this.sends.push(sent);
  }

  private fillPayload({ compressed, payload, source }: Message): void {
    const floats = payload as Float32Array;
    if (compressed) this.packedIn(floats, compressed).set(compressed.bytes as Uint8Array);
    else this.backend.readStored(source as number, floats);
  }

  /** Gives each message its part of `memory`, and returns the part that they fill together. */
  private layOut(messages: readonly Message[], memory: Float32Array): Float32Array {
    let at = 0;
    for (const message of messages) {
      message.payload = memory.subarray(at, at + this.lengthOf(message));
      at += message.payload.length;
    }
    return memory.subarray(0, at);
  }

  private lengthOf({ compressed }: Message): number {
    return compressed ? Math.ceil(this.packer.bytesOf(compressed.compressor) / 4) : this.backend.storedSize;
  }

  private lengthOfAll(messages: readonly Message[]): number {
    return messages.reduce((total, message) => total + this.lengthOf(message), 0);
  }

  private packedIn({ buffer, byteOffset }: Float32Array, { compressor }: CompressedVector): Uint8Array {
    return new Uint8Array(buffer, byteOffset, this.packer.bytesOf(compressor));
  }
}
