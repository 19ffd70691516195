// A saved run as reports see it. The readers are in read/.
import type { SavedOptions } from '../options/stored.js';
import type { Arc, NodesFile } from '../run/persistence/nodes-format.js';
import type { NodeHeldOut } from '../run/session/metrics.js';
import { isRecord } from '../support/numbers.js';
import type { Curves } from './content.js';

/** What a run was and how it ended: all that a ranking needs of its folder. */
export interface RunRecord extends SavedOptions {
  readonly folder: string;
  /** The contents of summary.json. Only a finished run has it. */
  readonly summary?: Readonly<Record<string, unknown>>;
  readonly stop?: { readonly reason: string; readonly round: number; readonly message?: string };
  readonly warnings: readonly string[];
  /** The contents of held-out.json. Only a finished run with a node test fraction has it. */
  readonly heldOutNodes?: readonly NodeHeldOut[];
  /** Whether the nodes are known to have models of their own, as under a server they may. */
  readonly hasNodeModels: boolean;
  /** Checksums from the checkpoint: of the rows as training saw them, and of the targets as they were read. */
  readonly fingerprints?: { readonly rows: string; readonly targets?: string };
}

/** All that a run's folder tells a report. */
export interface SavedRun extends RunRecord {
  readonly curves: Curves;
  readonly scoredNodes: number;
  readonly nodes?: NodesFile;
  readonly contacts?: readonly Arc[];
  /** Whether the limit on pairs was reached, so that pairs which first met later were not counted. */
  readonly areContactsCut: boolean;
}

export function hasDiverged({ stop }: RunRecord): boolean {
  return stop?.reason === 'diverged';
}

export function usesServer({ resolved }: SavedOptions): boolean {
  return resolved['sync.protocol'] === 'server';
}

/** Only a private run that is no simulation leaves its seed out of the options that it was given. */
export function hasSimulatedPrivacy({ given, summary }: RunRecord): boolean {
  return isRecord(summary?.privacy) ? summary.privacy.simulated !== false : 'seed' in given;
}
