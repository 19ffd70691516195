import type { PlanBuilder } from '../plan/builder.js';
import { range } from '../support/numbers.js';
import { LocalTraining } from './round/local.js';
import { Participation } from './round/participation.js';
import type { ProtocolSettings } from './round/protocol.js';
import type { SyncSettings } from './round/settings.js';
import type { SlotTable } from './round/slots.js';

/** What gossip and mesh share: every node keeps weights of its own, and the run's model is their mean. */
export class DecentralizedProtocol {
  /** Node i's weights are in slot `weights + i`. */
  readonly weights: number;
  readonly nodeSlots: Int32Array;
  protected readonly sync: SyncSettings;
  protected readonly training: LocalTraining;
  protected readonly participation: Participation;

  constructor({ seed, shardSizes, local, sync }: ProtocolSettings, slots: SlotTable) {
    const nodes = shardSizes.length;
    this.sync = sync;
    this.weights = slots.addState('nodes.weights', nodes, 'node');
    this.nodeSlots = range(nodes, this.weights);
    this.training = new LocalTraining(
      local,
      { name: 'nodes', firstNode: 0, shardSizes, mostAtOnce: nodes },
      slots,
    );
    this.participation = new Participation(seed, nodes, sync.dropout);
  }

  get startSlots(): Int32Array {
    return this.nodeSlots;
  }

  planModel(plan: PlanBuilder, slot: number): void {
    plan.combineStage();
    plan.combine(this.nodeSlots, this.sync.shares, [slot]);
  }
}
