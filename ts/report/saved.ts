import type { Arc, Curves, NodesFile } from './content.js';

/** Options by dotted key. */
export type FlatOptions = Readonly<Record<string, unknown>>;

/** All that a run's folder tells a report. */
export interface SavedRun {
  readonly folder: string;
  readonly given: FlatOptions;
  readonly resolved: FlatOptions;
  readonly curves: Curves;
  readonly scoredNodes: number;
  /** Of a finished run. */
  readonly summary?: Readonly<Record<string, unknown>>;
  readonly stop?: { readonly reason: string; readonly round: number; readonly message?: string };
  readonly nodes?: NodesFile;
  readonly contacts?: readonly Arc[];
  /** Pairs that met later went uncounted. */
  readonly areContactsCut: boolean;
}
