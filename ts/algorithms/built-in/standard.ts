import type { Algorithm } from '../interface/index.js';
import { choco } from './choco.js';
import { distfedpaq } from './distfedpaq.js';
import { dpsgd } from './dpsgd.js';
import { fedavg } from './fedavg.js';
import { local } from './local.js';
import { scaffold } from './scaffold.js';

const ROUNDS = [distfedpaq, fedavg, scaffold, dpsgd, choco].map(({ round }) => round);

/**
 * The names that stand for one of these five rounds are only sets of defaults, so the options choose among the five:
 * `fedadam` with control variates is SCAFFOLD under an adaptive server. For any other, this gives nothing.
 */
export function standardRule(
  { round }: Algorithm,
  sync: {
    readonly protocol: Algorithm['protocol'];
    readonly controlVariates: boolean;
    readonly compress: string;
  },
): Algorithm | undefined {
  if (!ROUNDS.includes(round)) return undefined;
  const server = sync.controlVariates ? scaffold : fedavg;
  return { gossip: distfedpaq, server, mesh: sync.compress === 'none' ? dpsgd : choco, none: local }[
    sync.protocol
  ];
}
