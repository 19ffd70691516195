// Where an algorithm's state lies: what it declares, and what the run's options add.
import type { Parameter } from '../../model/parameters.js';
import { tensorsNamed } from '../../model/parts.js';
import { show } from '../../support/wording.js';
import { detailsOf, type StateDetails } from '../interface/definition.js';
import { mistake } from '../interface/mistakes.js';
import { choosesUpdates } from '../robustness/rules.js';
import { firstNodeOfLearner, momentNames } from '../round/local.js';
import type { ProtocolSettings } from '../round/protocol.js';
import type { SlotTable } from '../round/slots.js';
import { Location } from './location.js';
import type { Learner } from './ops/learning.js';
import type { Home, ValueType } from './values.js';

export interface State extends Home {
  readonly name: string;
  readonly type: ValueType;
  /** The tensors outside which it is 0, if it has been declared for a part of the model. */
  readonly part: readonly Parameter[] | undefined;
  readonly isCopied: boolean;
}

const MOST_IN_LIST = 1000;

function lengthOf(name: string, count: number | string, { rule, options }: ProtocolSettings['sync']): number {
  const length = typeof count === 'string' ? options[count] : count;
  if (typeof length === 'number' && Number.isInteger(length) && length >= 0 && length <= MOST_IN_LIST)
    return length;
  const subject =
    typeof count === 'string'
      ? `${rule.name}.${count} is the count of ${name}, and so`
      : `The count of ${name}`;
  throw mistake(`${subject} must be a whole number from 0 to 1,000; got ${show(length)}.`, rule.definedAt);
}

export class States {
  /** The states that an algorithm can name. */
  readonly server = new Map<string, State>();
  readonly nodes = new Map<string, State>();
  /** The states that are lists, by holder and name, such as `server.models`. */
  readonly lists = new Map<string, readonly State[]>();
  /** The blocks of slots that start as the initial weights. */
  readonly models: { readonly first: number; readonly count: number }[] = [];
  /** What error feedback carries over, and each node's own values of the layers that stay on it. */
  readonly error: State | undefined;
  readonly localLayers: State | undefined;
  /** Where the run's cclip goes on from, and how often its Krum rule has chosen each node. */
  readonly lastAggregate: State | undefined;
  readonly timesChosen: State | undefined;
  readonly serverMoments: readonly number[];
  /** The nodes' first learner has no name. */
  readonly learners = new Map<string | undefined, Learner>();

  constructor({ shardSizes, shape, local, sync }: ProtocolSettings, tables: Record<ValueType, SlotTable>) {
    const { rule, protocol, meshes } = sync;
    const add = (holder: 'server' | 'nodes', name: string, details: StateDetails): State => {
      const { kind, part, copied: isCopied = false } = details;
      const type = kind === 'scalar' ? 'scalar' : 'vector';
      const hasReplicas =
        isCopied && protocol === 'mesh' && !rule.pushes && !meshes[0].heard.graph.isComplete;
      const count = holder === 'server' ? 1 : shardSizes.length;
      const placement = holder === 'server' ? 'everywhere' : hasReplicas ? 'neighbours' : 'node';
      const first = tables[type].addState(`${holder}.${name}`, count, placement);
      if (kind === 'model') this.models.push({ first, count });
      const refuse = (problem: string): never => {
        throw mistake(`The part of ${holder}.${name} ${problem}`, rule.definedAt);
      };
      return {
        name,
        type,
        location: new Location(holder === 'server' ? 'one' : 'node', first),
        part: part === undefined ? undefined : tensorsNamed(shape, [part].flat().map(String), refuse),
        isCopied,
        hasReplicas,
      };
    };
    const vector = { kind: 'vector' } as const;
    const holder = protocol === 'server' ? 'server' : 'nodes';
    this[holder].set('weights', add(holder, 'weights', { kind: 'model' }));
    this.serverMoments = (protocol === 'server' ? momentNames(sync.optimizer) : []).map(
      (name) => add('server', name, vector).location.first,
    );
    this.error = sync.errorFeedback && sync.encoding.compressor ? add('nodes', 'error', vector) : undefined;
    const { aggregation } = sync;
    this.lastAggregate = aggregation?.rule === 'cclip' ? add('server', 'lastAggregate', vector) : undefined;
    this.timesChosen =
      aggregation && choosesUpdates(aggregation)
        ? add('nodes', 'timesChosen', { kind: 'scalar' })
        : undefined;
    for (const [index, name] of [undefined, ...rule.learners].entries()) {
      this.learners.set(name, {
        firstNode: name ? firstNodeOfLearner(shardSizes.length, index - 1) : 0,
        moments: (local.keepsState ? momentNames(local.optimizer) : []).map(
          (moment) => add('nodes', name ? `${name}.${moment}` : moment, vector).location,
        ),
      });
    }
    for (const each of ['server', 'nodes'] as const) {
      for (const [name, state] of Object.entries(rule[each])) {
        const details = detailsOf(state);
        if (details.count === undefined) this[each].set(name, add(each, name, details));
        else {
          const length = lengthOf(`${each}.${name}`, details.count, sync);
          const list = Array.from({ length }, (_, index) => add(each, `${name}.${index}`, details));
          this.lists.set(`${each}.${name}`, list);
        }
      }
    }
    this.localLayers =
      sync.localTensors.length > 0 ? add('nodes', 'localLayers', { kind: 'model' }) : undefined;
  }
}
