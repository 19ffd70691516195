// The list of layer types.
import { didYouMean, listed, show } from '../../support/wording.js';
import { CONV_1D, CONV_2D } from './conv.js';
import { ACTIVATION, DROPOUT, FLATTEN } from './elementwise.js';
import { FC, type FcArguments } from './fc.js';
import { GENERAL_KINDS } from './general.js';
import { type LayerKind, type LayerObject, LayerProblem } from './kind.js';
import { ADD, CONCAT } from './merge.js';
import { BATCH_NORM, GROUP_NORM, LAYER_NORM } from './norm.js';
import { POOLS } from './pool.js';
import { type ReadLayer, readLayerAs } from './read.js';

/** An item of `model.hidden`. A number is the size of an `fc`. */
export type HiddenLayer = number | FcArguments | LayerObject;

export const MOST_LAYERS = 10_000;

/** The types that users can write. */
const KINDS: ReadonlyMap<unknown, LayerKind> = new Map(
  Object.entries<LayerKind>({
    fc: FC,
    conv1d: CONV_1D,
    conv2d: CONV_2D,
    ...POOLS,
    flatten: FLATTEN,
    add: ADD,
    concat: CONCAT,
    activation: ACTIVATION,
    dropout: DROPOUT,
    batchNorm: BATCH_NORM,
    groupNorm: GROUP_NORM,
    layerNorm: LAYER_NORM,
  }),
);

function writableKindOf(type: unknown): LayerKind {
  const kind = KINDS.get(type);
  if (kind) return kind;
  const known = [...KINDS.keys()] as string[];
  const hint = didYouMean(String(type), known).replace(/^ D(.*)$/, ' (d$1)');
  throw new LayerProblem(
    `has the unknown type ${show(type)}${hint || ` (the types are ${listed(known, 'and', Infinity)})`}`,
  );
}

export function kindOf(type: string): LayerKind {
  return Object.hasOwn(GENERAL_KINDS, type) ? GENERAL_KINDS[type] : writableKindOf(type);
}

/** Throws a LayerProblem, so that the caller can say which layer is at fault. */
export function readLayer(written: FcArguments | LayerObject): ReadLayer {
  const type = (written as Partial<LayerObject>).type ?? 'fc';
  return readLayerAs(type, writableKindOf(type), written);
}
