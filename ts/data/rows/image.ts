// The shape of a row that is an image or a recording.

/** How the values of a flat row are laid out. Model files store it. */
export interface ImageLayout {
  /** `[C, H, W]` or `[C, L]`, whatever the order in the row. */
  readonly shape: readonly number[];
  /** The channel varies fastest in the row, as in an `[N, H, W, C]` array. Absent if there is one channel. */
  readonly channelsLast?: boolean;
}

/** The random changes that are made to a training row each time it is used. */
export interface Augmentation {
  /** The zeros that are added on each side before a random crop to the row's own size, or 0 for no crop. */
  readonly crop: number;
  /** Whether the last axis is reversed half of the time. */
  readonly flip: boolean;
}

/** What is known of rows beside their values. */
export interface RowForm {
  /** Absent if the rows are flat. */
  readonly image?: ImageLayout;
  /** The values are pixels, from 0 to 255. */
  readonly isImage?: boolean;
  /** The rows were decoded from image files or CIFAR's batches, so their order was not the user's choice. */
  readonly isDecoded?: boolean;
}

/** An array's last size counts channels if it alone is this small. */
const MOST_LAST_CHANNELS = 4;

export function product(sizes: readonly number[]): number {
  return sizes.reduce((total, size) => total * size, 1);
}

export function imageLayout(shape: readonly number[], channelsLast: boolean): ImageLayout {
  return { shape, ...(channelsLast && shape[0] > 1 && { channelsLast }) };
}

/** The layout of an array's rows, from the sizes after its first. */
export function layoutOfArray(sizes: readonly number[]): ImageLayout | undefined {
  if (sizes.length === 2) return { shape: [1, ...sizes] };
  if (sizes.length !== 3) return undefined;
  const [first, second, last] = sizes;
  const channelsLast = last <= MOST_LAST_CHANNELS && first > MOST_LAST_CHANNELS;
  return imageLayout(channelsLast ? [last, first, second] : sizes, channelsLast);
}

/** The sizes of a row in the order in which it is stored, as an array's shape lists them. */
export function storedSizes({ shape, channelsLast }: ImageLayout): readonly number[] {
  return channelsLast ? [...shape.slice(1), shape[0]] : shape;
}

/** Returns a function that gives the channel of the value at an index of a row. */
export function channelFinder({ shape, channelsLast }: ImageLayout): (index: number) => number {
  const places = product(shape.slice(1));
  return channelsLast ? (index) => index % shape[0] : (index) => Math.floor(index / places);
}

export function shapeText(shape: readonly number[]): string {
  return shape.join('×');
}

/** Whether a stored layout is well formed, and describes rows of this many inputs. */
export function layoutFits(image: ImageLayout | undefined, inputs: number): boolean {
  if (image === undefined) return true;
  const { shape, channelsLast = false } = image;
  return (
    [2, 3].includes(shape.length) &&
    shape.every((size) => Number.isInteger(size) && size > 0) &&
    product(shape) === inputs &&
    typeof channelsLast === 'boolean'
  );
}
