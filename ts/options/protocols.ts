// Which options mean something under which protocol.
import type { Algorithm, ProtocolName } from '../algorithms/interface/definition.js';

/** The protocols that use each option, where not all do. A key that ends in a dot is a whole section. */
const USED_BY: Readonly<Record<string, readonly ProtocolName[]>> = {
  'server.': ['server'],
  'sync.errorFeedback': ['server'],
  'sync.controlVariates': ['server'],
  'sync.aggregate': ['server'],
  'sync.aggregator': ['server'],
  'sync.premix': ['server'],
  'attack.': ['server'],
  'privacy.': ['server'],
  'sync.participants': ['gossip', 'server'],
  'sync.groups': ['gossip'],
  'sync.topology': ['gossip', 'mesh'],
  'sync.matrix': ['gossip', 'mesh'],
  'sync.rate': ['gossip', 'mesh'],
  'sync.compress': ['gossip', 'server', 'mesh'],
};

export function protocolsUsing(key: string): readonly ProtocolName[] | undefined {
  return USED_BY[key] ?? USED_BY[key.slice(0, key.indexOf('.') + 1)];
}

export function isForProtocol(key: string, protocol: unknown): boolean {
  return protocolsUsing(key)?.some((user) => user === protocol) ?? true;
}

/** Whether the algorithm's round reads the option. Under another protocol than its own, that round does not run. */
export function isReadBy(definition: Algorithm, key: string, protocol: ProtocolName): boolean {
  return definition.protocol === protocol && definition.uses.some((used) => used === key);
}
