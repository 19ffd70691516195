// checkpoint.safetensors; docs/reference/formats.md describes it. Every version ever written must stay readable.

import { createHash } from 'node:crypto';
import { type Contact, ContactCounts } from '../../../algorithms/round/contacts.js';
import type { SyncSettings } from '../../../algorithms/round/settings.js';
import type { SlotBlock } from '../../../algorithms/round/slots.js';
import { formatMetadata, requireFormat } from '../../../model/files/format.js';
import { modelChecksumOf } from '../../../model/files/model-checksum.js';
import {
  byteLength,
  type Dtype,
  encodeHeader,
  SafetensorsFile,
  type StoredTensor,
  type TensorInfo,
} from '../../../model/files/safetensors.js';
import { LocalSgdError } from '../../../support/errors.js';
import { sum } from '../../../support/numbers.js';
import { History } from '../../session/history.js';
import { descriptionOf, secretKeyOf } from '../../session/job.js';
import type { Metrics } from '../../session/metrics.js';
import { NODE_WEIGHTS, type NodeModels, nodeModelsOf } from '../../session/node-models.js';
import type { Session } from '../../session/session.js';
import { isIndex } from '../saved-json.js';
import { bytesReceivedOf } from './former-traffic.js';
import type { Identity } from './identity.js';
import {
  type CheckpointNotes,
  type CheckpointState,
  parseMetricsLine,
  parseNodeNames,
  parseState,
} from './state.js';

const FORMAT = 'checkpoint';
const VERSION = 1;
const STATE_KEY = 'localsgd.state';
export const CHECKSUM_BYTES = 32;
const CHUNK_BYTES = 1 << 21;

/** Cuts a block's slots into ranges of a bounded size, so that no copy of the whole block is ever made. */
function* slotRangesOf(block: SlotBlock, parameters: number): Generator<{ offset: number; count: number }> {
  const most = Math.ceil(CHUNK_BYTES / (4 * parameters));
  for (let offset = 0; offset < block.count; offset += most)
    yield { offset, count: Math.min(most, block.count - offset) };
}

async function* slotChunks({ driver, job }: Session, block: SlotBlock): AsyncGenerator<Float32Array> {
  for (const { offset, count } of slotRangesOf(block, job.parameters))
    yield driver.readSlots(block.first + offset, count);
}

interface Tensor extends TensorInfo {
  readonly chunks: Iterable<ArrayBufferView> | AsyncIterable<ArrayBufferView>;
}

/** Yields the file's bytes. `metrics` is the history as text. The session must not train until the last is taken. */
export async function* encodeCheckpoint(
  session: Session,
  identity: Identity,
  metrics: readonly Uint8Array[],
  notes: CheckpointNotes = {},
): AsyncGenerator<Uint8Array> {
  const { backend, driver, job } = session;
  const nodeModels = nodeModelsOf(job.sync);
  const state: CheckpointState = {
    ...session.progress,
    ...identity,
    ...notes,
    seed: job.seed,
    secretKey: secretKeyOf(job)?.toString('hex'),
    roundsHash: await job.sync.hashRounds?.(session.progress.round),
    targetsChecksum: job.data.targetsChecksum,
    backend: backend.name,
    instructionSet: backend.instructionSet,
    nodeModels: nodeModels && { ...nodeModels, modelChecksum: modelChecksumOf(descriptionOf(job)) },
  };
  // The names are a tensor, since a header is read whole and has a limit on its size.
  const names =
    nodeModels && job.data.nodeNames && Buffer.from(JSON.stringify(job.data.nodeNames.map(String)));
  const counters = await driver.readCounters();
  const contacts = Float64Array.from(
    session.contacts.list().flatMap(({ initiator, partner, count }) => [initiator, partner, count]),
  );
  // The widest dtypes come first, so that each tensor is aligned. The checksum covers every byte before it.
  const tensors: Tensor[] = [
    { name: 'counters', dtype: 'F64', shape: [counters.length], chunks: [counters] },
    { name: 'contacts', dtype: 'F64', shape: [contacts.length / 3, 3], chunks: [contacts] },
    // Every rank keeps all scalars.
    ...session.scalars.state.map(({ name, first, count }) => ({
      name,
      dtype: 'F64' as const,
      shape: [count],
      chunks: [backend.readScalars(first, count)],
    })),
    ...session.slots.state.map((block) => ({
      name: block.name,
      dtype: 'F32' as const,
      shape: [block.count, job.parameters],
      chunks: slotChunks(session, block),
    })),
    ...(names ? [{ name: 'nodeNames', dtype: 'U8' as const, shape: [names.length], chunks: [names] }] : []),
    { name: 'metrics', dtype: 'U8', shape: [sum(metrics.map(({ length }) => length))], chunks: metrics },
    { name: 'checksum', dtype: 'U8', shape: [CHECKSUM_BYTES], chunks: [] },
  ];
  const header = encodeHeader(tensors, {
    ...formatMetadata(FORMAT, VERSION),
    [STATE_KEY]: JSON.stringify(state),
  });
  const hash = createHash('sha256').update(header);
  yield header;
  for (const { chunks } of tensors) {
    for await (const { buffer, byteOffset, byteLength: length } of chunks) {
      const bytes = new Uint8Array(buffer, byteOffset, length);
      hash.update(bytes);
      yield bytes;
    }
  }
  yield hash.digest();
}

/** Thrown for a file that is cut short or altered, as opposed to one that is intact but belongs to another run. */
export class DamagedCheckpoint extends LocalSgdError {}

async function checksumHolds(file: SafetensorsFile): Promise<boolean> {
  const end = file.size - CHECKSUM_BYTES;
  if (end < 0) return false;
  const hash = createHash('sha256');
  for (let at = 0; at < end; at += CHUNK_BYTES)
    hash.update(new Uint8Array(await file.read(at, Math.min(CHUNK_BYTES, end - at))));
  return hash.digest().equals(new Uint8Array(await file.read(end, CHECKSUM_BYTES)));
}

/** Adds `bytesTotal` to a line from the first release, which did not record it. */
function withBytesTotal(line: Metrics, sync: SyncSettings): Metrics {
  return { ...line, bytesTotal: line.bytesTotal ?? line.bytesSent + bytesReceivedOf(line.bytesSent, sync) };
}

/** Reads the state from the header without verifying the checksum. Returns undefined if it cannot be read. */
export async function peekAtState(path: string): Promise<CheckpointState | undefined> {
  try {
    const file = await SafetensorsFile.open(path);
    await file.close();
    return parseState(file.metadata.get(STATE_KEY));
  } catch {
    return undefined;
  }
}

/** An open checkpoint whose checksum holds. */
export class Checkpoint {
  readonly state: CheckpointState;
  private readonly file: SafetensorsFile;

  private constructor(file: SafetensorsFile) {
    this.file = file;
    this.state = parseState(file.metadata.get(STATE_KEY)) ?? this.refuse('its state does not describe a run');
  }

  static async open(path: string): Promise<Checkpoint> {
    const file = await SafetensorsFile.open(path).catch((problem: LocalSgdError) => {
      throw problem.code === 'INVALID_DATA' ? new DamagedCheckpoint(problem.code, problem.message) : problem;
    });
    try {
      const claimsToBeOne = file.tensors.has('checksum') || file.metadata.has(STATE_KEY);
      // The checksum is verified before the version is read, since one flipped bit can make the version look newer.
      if (claimsToBeOne && !(await checksumHolds(file))) {
        throw new DamagedCheckpoint('INVALID_DATA', `${path} is damaged: its checksum does not match.`);
      }
      requireFormat(file, FORMAT, VERSION);
      return new Checkpoint(file);
    } catch (problem) {
      await file.close();
      throw problem;
    }
  }

  get path(): string {
    return this.file.path;
  }

  /** Earlier releases did not record this, and their nodes had either whole models of their own or none. */
  get nodeModels(): NodeModels | undefined {
    if (this.state.nodeModels) return this.state.nodeModels;
    return this.file.tensors.has(NODE_WEIGHTS) ? { tensor: NODE_WEIGHTS, localTensors: [] } : undefined;
  }

  shapeOfState(name: string): { rows: number; width: number } {
    const { shape } = this.tensor(name, 'F32');
    return shape.length === 2 ? { rows: shape[0], width: shape[1] } : this.refuse(`its ${name} is no matrix`);
  }

  /** One vector of some state, with no more of the file in memory. */
  async readRow(name: string, row: number, parameters: number): Promise<Float32Array> {
    const { rows, width } = this.shapeOfState(name);
    if (row >= rows || width !== parameters) this.refuse(`its ${name} does not fit its other tensors`);
    return new Float32Array(
      await this.file.read(this.tensor(name, 'F32').offset + 4 * row * width, 4 * width),
    );
  }

  /** Undefined unless the nodes have names and models of their own. */
  async readNodeNames(nodes: number): Promise<string[] | undefined> {
    if (!this.file.tensors.has('nodeNames')) return undefined;
    const names = parseNodeNames(Buffer.from(await this.file.readTensor(this.tensor('nodeNames', 'U8'))));
    return names?.length === nodes ? names : this.refuse('its nodeNames are not one name for each node');
  }

  /** Puts the saved state into a session of the same run. */
  async restore(session: Session): Promise<void> {
    const { backend, driver, job } = session;
    const slotBytes = 4 * job.parameters;
    for (const block of session.slots.state) {
      const tensor = this.tensor(block.name, 'F32', block.count * slotBytes);
      for (const { offset, count } of slotRangesOf(block, job.parameters)) {
        const bytes = await this.file.read(tensor.offset + offset * slotBytes, count * slotBytes);
        await driver.writeSlots(block.first + offset, new Float32Array(bytes));
      }
    }
    for (const { name, first, count } of session.scalars.state)
      await session.writeScalars(
        first,
        new Float64Array(await this.file.readTensor(this.tensor(name, 'F64', 8 * count))),
      );
    const counters = await this.readCounts('counters', backend.readCounters().byteLength);
    await driver.writeCounters(counters);
    session.contacts = new ContactCounts(job.nodes);
    for (const { initiator, partner, count } of await this.readContacts(job.nodes))
      session.contacts.add(initiator, partner, count);
    const { round, samples, bytesSent, simulatedSeconds, skipped, trainSeconds, memory } = this.state;
    const { bytesReceived = bytesReceivedOf(bytesSent, job.sync), shortRounds = 0 } = this.state;
    Object.assign(session.progress, {
      round,
      samples,
      bytesSent,
      bytesReceived,
      simulatedSeconds,
      skipped,
      shortRounds,
      trainSeconds,
      memory,
    });
  }

  async readContacts(nodes: number): Promise<Contact[]> {
    const cells = await this.readCounts('contacts');
    const contacts: Contact[] = [];
    for (let i = 0; i < cells.length; i += 3) {
      if (i + 3 > cells.length || Math.max(cells[i], cells[i + 1]) >= nodes)
        this.refuse("its contacts are not between this run's nodes");
      contacts.push({ initiator: cells[i], partner: cells[i + 1], count: cells[i + 2] });
    }
    return contacts;
  }

  /** The lines of metrics.jsonl, unchecked. */
  async readMetricsText(): Promise<Buffer> {
    return Buffer.from(await this.file.readTensor(this.tensor('metrics', 'U8')));
  }

  /** Reads the saved evaluations, and checks that their rounds ascend. */
  async readHistory({ job }: Session): Promise<History> {
    const tensor = this.tensor('metrics', 'U8');
    const size = byteLength(tensor);
    const history = new History();
    let unfinished: Buffer[] = [];
    for (let start = 0; start < size; start += CHUNK_BYTES) {
      const text = Buffer.from(
        await this.file.read(tensor.offset + start, Math.min(CHUNK_BYTES, size - start)),
      );
      let at = 0;
      for (let end = text.indexOf('\n'); end >= 0; at = end + 1, end = text.indexOf('\n', at)) {
        const line = parseMetricsLine(Buffer.concat([...unfinished, text.subarray(at, end)]));
        if (!line || line.round <= (history.last?.round ?? -1) || line.round > this.state.round)
          this.refuse(`line ${history.length + 1} of its metrics is not the run's next evaluation`);
        history.add(withBytesTotal(line, job.sync));
        unfinished = [];
      }
      if (at < text.length) unfinished.push(text.subarray(at));
    }
    if (unfinished.length > 0) this.refuse('its metrics end within a line');
    return history;
  }

  close(): Promise<void> {
    return this.file.close();
  }

  private refuse(problem: string): never {
    throw new DamagedCheckpoint('INVALID_DATA', `${this.path} is damaged: ${problem}.`);
  }

  private async readCounts(name: string, bytes?: number): Promise<Float64Array> {
    const counts = new Float64Array(await this.file.readTensor(this.tensor(name, 'F64', bytes)));
    if (!counts.every((count) => isIndex(count, 2 ** 53))) this.refuse(`its ${name} are not all counts`);
    return counts;
  }

  private tensor(name: string, dtype: Dtype, bytes?: number): StoredTensor {
    const tensor = this.file.tensors.get(name);
    if (tensor?.dtype === dtype && (bytes === undefined || byteLength(tensor) === bytes)) return tensor;
    throw new LocalSgdError(
      'INVALID_DATA',
      `${this.path} has no tensor ${name} of the type and size that this run needs.`,
    );
  }
}
