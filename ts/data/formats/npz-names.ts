// Which arrays of a .npz file are the rows and the labels, of which split.
import { product } from './tensor.js';

export interface NamedArray {
  readonly name: string;
  readonly shape: readonly number[];
}

export interface Pair<Item> {
  readonly x?: Item;
  readonly y?: Item;
}

type Split = 'train' | 'test' | 'validation' | 'all';

const SPLITS: readonly (readonly [Split, RegExp])[] = [
  ['train', /^(train|training)$/],
  ['test', /^(test|testing)$/],
  ['validation', /^(val|valid|validation|dev)$/],
];
/** The surest first. */
const ROWS = ['x', 'images', 'image', 'imgs', 'features', 'inputs', 'input', 'data'];
const LABELS = ['y', 'labels', 'label', 'targets', 'target'];

/** "x_train", "train_images", "trainX" and "Xtrain" alike. */
function partsOf(name: string): { split: Split; role: string } {
  const words = name
    .replace(/(?<=[a-z])(?=[A-Z])|(?<=^[xy])(?=train|test|val)|(?<=train|test|val)(?=[xy]$)/g, '_')
    .replace(/^([XY])(?=train|test|val)/, '$1_')
    .toLowerCase()
    .split(/[_\-. /]+/);
  const [split, pattern] = SPLITS.find(([, each]) => words.some((word) => each.test(word))) ?? ['all'];
  return { split, role: words.filter((word) => !pattern?.test(word)).join('_') };
}

/** Of two arrays of one length, the wider holds the rows; of equally wide ones, the first. */
function byShape<Item extends NamedArray>(arrays: readonly Item[]): Pair<Item> {
  const [first, second] = arrays;
  if (arrays.length !== 2 || first.shape[0] !== second.shape[0]) return {};
  return product(second.shape) > product(first.shape) ? { x: second, y: first } : { x: first, y: second };
}

/** @param edition The first took the last of two names that differ only in case. */
export function pairIn<Item extends NamedArray>(
  all: readonly Item[],
  split: Split,
  edition: number,
): Pair<Item> {
  const arrays = all.filter(({ name, shape }) => shape.length > 0 && partsOf(name).split === split);
  const named = (roles: readonly string[]): Item | undefined => {
    const found = roles
      .map((role) => arrays.filter(({ name }) => partsOf(name).role === role))
      .find(({ length }) => length > 0);
    const isLower = ({ name }: Item): boolean => name === name.toLowerCase();
    return edition >= 2 ? (found?.find(isLower) ?? found?.[0]) : found?.at(-1);
  };
  const [x, y] = [named(ROWS), named(LABELS)];
  if (x && y) return { x, y };
  const other =
    arrays.length === 2 && arrays[0].shape[0] === arrays[1].shape[0]
      ? arrays.find((each) => each !== (x ?? y))
      : undefined;
  if (x || y) return { x: x ?? other, y: y ?? other };
  return arrays.length === 1 ? { x: arrays[0] } : byShape(arrays);
}

/** An array that differs from a chosen one in letter case alone. */
export function namesakeOf<Item extends NamedArray>(all: readonly Item[], chosen: Item): Item | undefined {
  return all.find((other) => other !== chosen && other.name.toLowerCase() === chosen.name.toLowerCase());
}
