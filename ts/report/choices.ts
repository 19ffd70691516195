// What `localsgd report` can be asked to draw and to tabulate.
import { LocalSgdError } from '../support/errors.js';
import type { XField } from './content.js';

export const FIGURES = ['curves', 'nodes', 'confusion', 'graph', 'labels', 'chosen'] as const;
export const TABLES = ['results', 'scores', 'nodes', 'confusion'] as const;

export interface Choices {
  readonly figure?: readonly (typeof FIGURES)[number][];
  readonly table?: readonly (typeof TABLES)[number][];
  readonly x?: XField;
  readonly y?: readonly string[];
  readonly logX?: boolean;
  readonly logY?: boolean;
  readonly nodesMean?: boolean;
  /** How many rows of results to show. */
  readonly top?: number;
  readonly title?: string;
  readonly width?: number;
}

const NEEDS = {
  results: 'This run diverged, so it has no results to put in a table.',
  scores: 'There are no test scores. They need finished runs with test rows.',
  nodes: 'There are no scores by node. They need finished runs with --node-test-fraction.',
  confusion:
    'There is no confusion matrix. It needs one finished run with test rows, of at most 100 classes.',
  graph: 'There is no graph. It needs one run whose nodes exchange models.',
  chosen: 'There are no counts of chosen nodes. They need one finished run under krum or multikrum.',
  labels: 'There are no labels by node. They need one run whose folder has nodes.json.',
};

export function refuseMissing(part: keyof typeof NEEDS): never {
  throw new LocalSgdError('INVALID_OPTION', NEEDS[part]);
}
