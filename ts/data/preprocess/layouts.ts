// Gives rows the shape that `data.shape` names, and brings rows to the layout that a model takes.
import { range } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { counted, grouped } from '../../support/wording.js';
import { refuseData } from '../rows/errors.js';
import { type Examples, formOf, imagesOf } from '../rows/examples.js';
import { type ImageLayout, imageLayout, product, shapeText, storedSizes } from '../rows/image.js';
import type { Values } from '../rows/row-matrix.js';
import { rangeOf } from '../scan/column-facts.js';
import { type DataSpec, keepsShape } from '../spec.js';
import { type Preprocessing, takesPixels } from './preprocessing.js';
import { MAX_PIXEL } from './scaling.js';

type DenseFeatures = Exclude<Examples['features'], { kind: 'sparse' }>;

/** The rows that a model takes. */
export type RowsTaken = Pick<Preprocessing, 'image' | 'hasPixels' | 'featureScaling'>;

/** Where each feature is in a stored row. */
function offsetsOf(features: DenseFeatures): Int32Array {
  return features.kind === 'table'
    ? Int32Array.from(features.columns, ({ offset }) => offset)
    : range(features.matrix.width);
}

/**
 * Stores the rows as bytes and marks them as pixels, if that is what they hold. `examples` must not be used again.
 *
 * @param brightest Some value must reach this, since small whole numbers may as well be counts or codes.
 */
export function asPixels(examples: Examples, brightest: number = (MAX_PIXEL + 1) / 2): Examples {
  const { features, rowCount } = examples;
  if (features.kind === 'sparse' || imagesOf(examples)) return examples;
  const offsets = offsetsOf(features);
  const { low, high, isWhole } = rangeOf(examples);
  if (!isWhole || low < 0 || high < brightest || high > MAX_PIXEL) return examples;
  const isPacked = features.kind === 'array' && features.matrix.blockOf(0) instanceof Uint8Array;
  const matrix = isPacked ? features.matrix : features.matrix.select(rowCount, offsets, Uint8Array);
  const packed = { ...features, matrix, isImage: true };
  if (packed.kind === 'table')
    packed.columns = packed.columns.map((column, offset) => ({ ...column, offset }));
  return { ...examples, features: packed };
}

/** How rows that came with the layout `own` are laid out as `shape`, if they can be. */
function reshaped(own: ImageLayout, shape: readonly number[]): ImageLayout | undefined {
  const squeezed = (layout: ImageLayout): string => String(storedSizes(layout).filter((size) => size > 1));
  // An array may have been guessed wrong, as [N, C, L] always is. The guess is kept if it fits.
  const isLast = own.channelsLast ?? false;
  const candidates = [imageLayout(shape, isLast), imageLayout(shape, !isLast)];
  const isFlattened =
    shape.length === 2 && own.shape[0] === shape[0] && product(own.shape) === product(shape);
  return isFlattened ? candidates[0] : candidates.find((layout) => squeezed(layout) === squeezed(own));
}

/** Applies `data.shape`, if it is set. */
export function withShape(examples: Examples, { shape, origins }: DataSpec): Examples {
  if (!shape) return examples;
  const { name, features } = examples;
  const refuse = (problem: string): never => {
    throw origins.error('data.shape', `is ${shapeText(shape)}, ${problem}`);
  };
  if (features.kind === 'sparse')
    return refuse(`but ${name} holds sparse rows. Save them as a table or as .npz.`);
  const width = offsetsOf(features).length;
  if (!features.image && width !== product(shape))
    refuse(
      `which takes ${counted(product(shape), 'value')}, but ${name} has ${counted(width, 'feature')} in a row.${features.kind === 'table' && width > product(shape) ? ' Leave other columns out with --ignore.' : ''}`,
    );
  const image = features.image
    ? (reshaped(features.image, shape) ??
      refuse(`but the rows of ${name} are ${shapeText(features.image.shape)}. Only image files are resized.`))
    : { shape };
  return { ...examples, features: { ...features, image } };
}

/** For a convolutional network, flat rows of pixels whose count is a square are taken as grey squares. */
export function asSquares(examples: Examples, warn: Warn): Examples {
  const { name, features } = examples;
  const side = features.kind === 'sparse' ? 0 : Math.sqrt(offsetsOf(features).length);
  const pixels = side > 1 && Number.isInteger(side) ? asPixels(examples) : undefined;
  if (!pixels || pixels.features.kind === 'sparse' || !pixels.features.isImage) return examples;
  warn(
    'DATA',
    `The rows of ${name} are taken as grey images of ${side}×${side}. If they are not, pass --shape.`,
  );
  return { ...pixels, features: { ...pixels.features, image: { shape: [1, side, side] } } };
}

/** Moves the channels from the first axis to the last, or back. */
function transposed(examples: Examples, features: DenseFeatures, image: ImageLayout): Examples {
  const [channels, places] = [image.shape[0], product(image.shape.slice(1))];
  const [outer, inner] = image.channelsLast ? [places, channels] : [channels, places];
  const order = range(channels * places).map((to) => (to % inner) * outer + Math.floor(to / inner));
  if (features.kind === 'table')
    return {
      ...examples,
      features: { ...features, image, columns: Array.from(order, (from) => features.columns[from]) },
    };
  const Cells = features.matrix.blockOf(0).constructor as new (length: number) => Values;
  return {
    ...examples,
    features: { ...features, image, matrix: features.matrix.select(examples.rowCount, order, Cells) },
  };
}

/** Image files must not be guessed into a model: neither the order of their colours, nor the range of their values. */
function requireFitForFiles({ name }: Examples, own: ImageLayout, taken: RowsTaken): void {
  if (!takesPixels(taken))
    refuseData(
      `${name} holds images, but the training data was not known as pixels from 0 to ${MAX_PIXEL}. Give the rows in the form of the training data, or train on image files or on bytes with --shape.`,
    );
  if (!taken.image && own.shape[0] > 1)
    refuseData(
      `${name} holds colour images, but the shape of the training data and the order of its channels are not known. Give the rows in the form of the training data, or train again.`,
    );
}

/** Brings rows to a model's order of channels. Flat rows are taken to have it. `examples` must not be used again. */
export function inLayout(examples: Examples, taken: RowsTaken): Examples {
  const { name, features } = examples;
  const { image: own, isDecoded } = formOf(examples);
  if (own && isDecoded) requireFitForFiles(examples, own, taken);
  const { image } = taken;
  if (features.kind === 'sparse' || !image) return examples;
  if (!own) {
    // The encoder refuses any other width.
    const fits = offsetsOf(features).length === product(image.shape);
    return fits ? { ...examples, features: { ...features, image } } : examples;
  }
  const found = reshaped(own, image.shape);
  if (!found)
    refuseData(
      `The rows of ${name} are ${shapeText(own.shape)}, but those of the training data were ${shapeText(image.shape)}: ${grouped(product(own.shape))} and ${counted(product(image.shape), 'value')}. Only image files are resized.`,
    );
  return Boolean(found.channelsLast) === Boolean(image.channelsLast)
    ? { ...examples, features: { ...features, image } }
    : transposed(examples, features, image);
}

/**
 * The rows' layout, if their statistics go by channel. A dense model's arrays are so many columns, unless
 * `data.shape` is set, since saved runs depend on that.
 */
export function channelLayoutOf(examples: Examples, spec: DataSpec): ImageLayout | undefined {
  const { image, isDecoded } = formOf(examples);
  return isDecoded || keepsShape(spec) ? image : undefined;
}
