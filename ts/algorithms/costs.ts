import { keyFor, Purpose, type RandomKey, uniformAt } from '../random/generator.js';
import { rowsIn } from './round/local.js';
import type { Nodes, ProtocolSettings, RoundReport } from './round/protocol.js';
import type { SyncSettings } from './round/settings.js';

export interface NetworkSettings {
  /** Bytes a second. */
  readonly bandwidth: number;
  readonly rowSeconds: number;
}

export type Traffic = Pick<SyncSettings, 'protocol' | 'encoding' | 'trainable' | 'controlVariates'>;

/** Adds what a server sends: to each node that reports, its model and any control variate, uncompressed. */
export function bytesTotalOf(
  bytesSent: number,
  { protocol, encoding, trainable, controlVariates }: Traffic,
): number {
  if (protocol !== 'server') return bytesSent;
  const variateBytes = controlVariates ? 4 * trainable : 0;
  const reports = bytesSent / (encoding.bytes + variateBytes);
  return bytesSent + reports * (4 * trainable + variateBytes);
}

/** The rows that a round trains on, and the time that it would take on a network. */
export class RoundCosts {
  private readonly settings: ProtocolSettings;
  private readonly key: RandomKey;
  private readonly rowsOfAll: number;

  constructor(settings: ProtocolSettings) {
    this.settings = settings;
    this.key = keyFor(settings.seed, Purpose.clock);
    this.rowsOfAll = this.countRows(undefined, 0);
  }

  samples({ trained }: RoundReport, round: number): number {
    const isUsual = trained === undefined && this.settings.local.maxSteps === Infinity;
    return isUsual ? this.rowsOfAll : this.countRows(trained, round);
  }

  /** The slowest node's steps, then the busiest link. Half of a node's time is exponential, as in FedPAQ. */
  seconds({ trained, busiestBytes }: RoundReport, round: number, network: NetworkSettings): number {
    const { local, shardSizes } = this.settings;
    let slowest = 0;
    for (const node of trained ?? shardSizes.keys()) {
      const straggle = -Math.log(1 - uniformAt(this.key, round, node));
      slowest = Math.max(slowest, (rowsIn(local, shardSizes[node], round) * (1 + straggle)) / 2);
    }
    return slowest * network.rowSeconds + busiestBytes / network.bandwidth;
  }

  private countRows(nodes: Nodes, round: number): number {
    const { local, shardSizes } = this.settings;
    let total = 0;
    for (const node of nodes ?? shardSizes.keys()) total += rowsIn(local, shardSizes[node], round);
    return total;
  }
}
