import type { BackendSpec, StoringBackend } from '../../backend/backend.js';
import type { Compressor } from '../../plan/plan.js';
import { sum } from '../../support/numbers.js';
import type { World } from '../mpi/world.js';
import { Packer } from './packer.js';
import type { Runner } from './runner.js';

/** One node's compressed vector. */
export interface Packing {
  readonly compressor: Compressor;
  /** Whether another rank reads it, which is known only once later stages have been looked at. */
  leaves: boolean;
  bytes?: Uint8Array;
}

/** A vector in a message: its packed bytes, or else a slot as the backend stores it. */
export interface Parcel {
  readonly packing?: Packing;
  /** Where it is, on the sender. */
  readonly local?: number;
  /** Its place in the message. On the receiver, that lasts until more are expected. */
  contents?: Float32Array;
}

/** For each other rank, the parcels of one message. */
export type Manifest = ReadonlyMap<number, readonly Parcel[]>;

/** Shared memory, which MPI uses in place. It is used again, since fresh pages cost more than sending them. */
class Boxes {
  private readonly free: ArrayBufferLike[] = [];

  take(length: number): Float32Array {
    const box = this.free.pop();
    // Twice the need, so that few are outgrown; pages that are never touched take no memory.
    return new Float32Array(
      box && box.byteLength >= 4 * length ? box : new SharedArrayBuffer(2 * 4 * length),
      0,
      length,
    );
  }

  giveBack({ buffer }: Float32Array): void {
    this.free.push(buffer);
  }
}

/** Moves slots between this rank's backend and the other ranks. Only a broadcast holds its sender up. */
export class Courier {
  readonly packer: Packer;
  private readonly world: World;
  private readonly backend: StoringBackend;
  private readonly outboxes = new Boxes();
  private readonly inboxes = new Boxes();
  private readonly sends: Promise<void>[] = [];

  constructor(world: World, backend: StoringBackend, spec: BackendSpec) {
    this.world = world;
    this.backend = backend;
    this.packer = new Packer(backend, spec);
  }

  send(runner: Runner, outgoing: Manifest): void {
    for (const [peer, parcels] of outgoing)
      this.post(runner, parcels, (message) => this.world.send(peer, message));
  }

  /** Starts to receive them all, in order. Each promise is of one manifest's messages. */
  expect(manifests: readonly Manifest[]): Promise<unknown>[] {
    const messages = manifests.flatMap((incoming) => [...incoming.values()]);
    let free = this.inbox(sum(messages.map((parcels) => this.lengthOfAll(parcels))));
    return manifests.map((incoming) => {
      const arrival = Promise.all(
        [...incoming].map(([peer, parcels]) => {
          const message = this.label(parcels, free);
          free = free.subarray(message.length);
          return this.world.receive(peer, message);
        }),
      );
      // If an earlier one fails, nobody waits for this.
      arrival.catch(() => {});
      return arrival;
    });
  }

  /** The root's slots go into those that each other rank names. */
  async broadcast(runner: Runner, root: number, locals: readonly number[]): Promise<void> {
    const parcels = locals.map((local): Parcel => ({ local }));
    await runner.settle();
    if (root === this.world.rank) {
      this.post(runner, parcels, (message) => this.world.broadcast(root, message));
      // All others wait for this, and training now would take the core from the thread that sends it.
      await this.finishSends();
      return;
    }
    await this.world.broadcast(root, this.label(parcels, this.inbox(this.lengthOfAll(parcels))));
    for (const [index, parcel] of parcels.entries()) this.unwrap(parcel, locals[index]);
  }

  unwrap({ packing, contents }: Parcel, local: number): void {
    const floats = contents as Float32Array;
    if (packing) this.packer.unpack(this.packedIn(floats, packing), packing.compressor, local);
    else this.backend.writeStored(local, floats);
  }

  async finishSends(): Promise<void> {
    await Promise.all(this.sends.splice(0));
  }

  /** The same memory each time. */
  private inbox(length: number): Float32Array {
    const room = this.inboxes.take(length);
    this.inboxes.giveBack(room);
    return room;
  }

  private post(
    { fault }: Runner,
    parcels: readonly Parcel[],
    send: (message: Float32Array) => Promise<void>,
  ): void {
    const message = this.label(parcels, this.outboxes.take(this.lengthOfAll(parcels)));
    // Weights that are not finite must not reach another node.
    if (fault) message.fill(0);
    else for (const parcel of parcels) this.wrap(parcel);
    const sent = send(message);
    // A failure shows in `finishSends`, unless a receive meets it first.
    sent.then(
      () => this.outboxes.giveBack(message),
      () => {},
    );
    this.sends.push(sent);
  }

  private wrap({ packing, contents, local }: Parcel): void {
    const floats = contents as Float32Array;
    if (packing) this.packedIn(floats, packing).set(packing.bytes as Uint8Array);
    else this.backend.readStored(local as number, floats);
  }

  /** Tells each parcel where in `room` it lies, and returns the part that they fill. */
  private label(parcels: readonly Parcel[], room: Float32Array): Float32Array {
    let at = 0;
    for (const parcel of parcels) {
      parcel.contents = room.subarray(at, at + this.lengthOf(parcel));
      at += parcel.contents.length;
    }
    return room.subarray(0, at);
  }

  private lengthOf({ packing }: Parcel): number {
    return packing ? Math.ceil(this.packer.bytesOf(packing.compressor) / 4) : this.backend.storedSize;
  }

  private lengthOfAll(parcels: readonly Parcel[]): number {
    return parcels.reduce((total, parcel) => total + this.lengthOf(parcel), 0);
  }

  private packedIn({ buffer, byteOffset }: Float32Array, { compressor }: Packing): Uint8Array {
    return new Uint8Array(buffer, byteOffset, this.packer.bytesOf(compressor));
  }
}
