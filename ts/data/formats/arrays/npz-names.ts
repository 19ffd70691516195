// Decides which arrays of a .npz file are the rows and the labels of each split.
import { product } from '../../rows/image.js';

export interface NamedArray {
  readonly name: string;
  readonly shape: readonly number[];
}

interface Pair<Item> {
  readonly x?: Item;
  readonly y?: Item;
  /** `x` was found by a usual name for rows, and not by its shape alone. */
  readonly isNamed?: boolean;
  /** The names and shapes leave some doubt, so the user is warned. */
  readonly isGuess?: boolean;
}

type SplitName = 'train' | 'test' | 'validation' | 'all';

/** The usual names of the arrays, in order of preference. */
const ROWS = ['x', 'images', 'image', 'imgs', 'features', 'inputs', 'input', 'data'];
const LABELS = ['y', 'labels', 'label', 'targets', 'target'];

const ROLE = `(?:${[...ROWS, ...LABELS].join('|')})?`;
const SPLITS = (
  [
    ['train', 'train|training'],
    ['test', 'test|testing'],
    ['validation', 'val|valid|validation|dev'],
  ] as const
).map(([split, words]) => ({
  split,
  pattern: new RegExp(`(?<=(?:^|_)${ROLE})(?:${words})(?=${ROLE}(?:_|$))`),
}));

/** Parses names such as "x_train", "train_images", "trainX" and "Xtrain". */
function partsOf(name: string): { split: SplitName; role: string } {
  const words = name.replace(/(?<=[a-z])(?=[A-Z])|[-. /]/g, '_').toLowerCase();
  const found = SPLITS.find(({ pattern }) => pattern.test(words));
  if (!found) return { split: 'all', role: words };
  return { split: found.split, role: words.replace(found.pattern, '').replace(/^_|_$/g, '') };
}

export function splitOf({ name }: NamedArray): SplitName {
  return partsOf(name).split;
}

/** Of two arrays of one length, one with a single value for each row holds the labels; else the second does. */
function byShape<Item extends NamedArray>(arrays: readonly Item[]): Pair<Item> {
  if (arrays.length !== 2 || arrays[0].shape[0] !== arrays[1].shape[0]) return {};
  const [first, second] = arrays.map(({ shape }) => product(shape.slice(1)) === 1);
  const [x, y] = first && !second ? arrays.toReversed() : arrays;
  return { x, y, isGuess: first === second };
}

/** The rows and labels of one split. Of two names that differ only in case, edition 1 takes the later. */
function pairIn<Item extends NamedArray>(
  all: readonly Item[],
  split: SplitName,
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
  if (x && y) return { x, y, isNamed: true };
  const other =
    arrays.length === 2 && arrays[0].shape[0] === arrays[1].shape[0]
      ? arrays.find((each) => each !== (x ?? y))
      : undefined;
  if (x || y) return { x: x ?? other, y: y ?? other, isNamed: x !== undefined, isGuess: other !== undefined };
  return arrays.length === 1 ? { x: arrays[0] } : byShape(arrays);
}

/**
 * The training and the test arrays; either pair may be empty. If the training rows have a usual name, test
 * arrays without one must match their shape, since they are more often indices or weights than rows.
 */
export function splitsIn<Item extends NamedArray>(
  all: readonly Item[],
  needsTargets: boolean,
  edition: number,
): { train: Pair<Item>; test: Pair<Item> } {
  const [own, whole, test] = (['train', 'all', 'test'] as const).map((split) => pairIn(all, split, edition));
  const usable = [own, whole].filter(({ x, y }) => x && (y || !needsTargets));
  const train = usable.find(({ isNamed }) => isNamed) ?? usable[0] ?? own;
  const isAlike = String(test.x?.shape.slice(1)) === String(train.x?.shape.slice(1));
  return { train, test: test.isNamed || !train.isNamed || isAlike ? test : {} };
}

/** An array that differs from a chosen one in letter case alone. */
export function caseVariantOf<Item extends NamedArray>(all: readonly Item[], chosen: Item): Item | undefined {
  return all.find((other) => other !== chosen && other.name.toLowerCase() === chosen.name.toLowerCase());
}
