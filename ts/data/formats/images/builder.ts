// Collects images of any size and colour as rows of one shape, whatever holds them.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { LocalSgdError } from '../../../support/errors.js';
import type { Warn } from '../../../support/warnings.js';
import { byteSize, counted, grouped } from '../../../support/wording.js';
import { refuseData } from '../../rows/errors.js';
import { arrayExamples, type Examples, type Label } from '../../rows/examples.js';
import { product, shapeText } from '../../rows/image.js';
import { LARGEST_ARRAY_BYTES, ROW_BYTES, RowsTooLarge, requireRoomForRows } from '../../rows/limits.js';
import type { RowPlacement, RowWriter, Spill } from '../../rows/spill.js';
import { type Bitmap, resized, withChannels } from './bitmap.js';
import { decodeImage } from './decode.js';

/** Each pixel takes a byte here, and may take a float in the backend. */
const PIXEL_BYTES = 5;
const MILLISECONDS_A_TURN = 20;

/** What the readers of images are told. */
export interface ImageOptions extends RowPlacement {
  /** The shape that every image is brought to. Without it, all must have one size. */
  readonly shape?: readonly number[];
  /** Of a data set with test images, only those are wanted. */
  readonly prefersTest?: boolean;
  /** The names of the targets, where a format has several to choose from. */
  readonly target?: readonly string[];
  /** `target` is what the training data called them, so another name will do. */
  readonly mayRenameTarget?: boolean;
  /** The column that says which node a row belongs to. */
  readonly group?: string;
  /** Whether a table with a column of images stands for those. By default it does, unless it has other features. */
  readonly wantsImages?: boolean;
  readonly needsTargets: boolean;
  readonly signal?: AbortSignal;
  readonly warn: Warn;
}

/** A file of images, which can be joined with others. */
export interface ImageSource {
  addTo(images: ImageBuilder): Promise<void>;
}

/** What is known of an image beside its pixels. */
export interface ImageFacts {
  /** Where it is, for messages. */
  readonly place: string;
  /** What `predict` calls it. */
  readonly file?: string;
  readonly targets: readonly Label[];
  readonly group?: Label;
}

export class ImageBuilder {
  private readonly name: string;
  private readonly options: ImageOptions;
  private readonly facts: ImageFacts[] = [];
  private readonly blanks: string[] = [];
  private columns: readonly Pick<Examples['targets'][number], 'name' | 'declared'>[] = [];
  /** The image that decided the size, if no shape was given. */
  private first: { place: string; height: number; width: number } | undefined;
  private shape: readonly number[] | undefined;
  private pixels = new Uint8Array();
  private writer: RowWriter | undefined;
  private expected = 0;
  private lastTurn = performance.now();

  /** @param training The builder of the data set's training images, whose shape these must have too. */
  constructor(name: string, options: ImageOptions, training?: ImageBuilder) {
    const { shape } = options;
    if (shape && (shape.length !== 3 || ![1, 3].includes(shape[0])))
      refuseData(
        `${name} holds images, which cannot be brought to the shape ${shapeText(shape)}. Theirs is 1,H,W for grey or 3,H,W for colour.`,
      );
    this.name = name;
    this.options = { ...options, shape: training?.shape ?? shape };
    this.shape = this.options.shape;
    this.first = training?.first;
  }

  get rowCount(): number {
    return this.facts.length;
  }

  /** Announces `count` more images with these targets, so that too many are refused before they are decoded. */
  expect(count: number, columns: ImageBuilder['columns']): void {
    if (this.facts.length > 0 && columns.length !== this.columns.length)
      refuseData(`The files of ${this.name} do not have the same labels. Save them alike.`);
    this.columns = columns;
    this.expected = this.facts.length + count;
  }

  /** Adds the contents of a PNG or JPEG file. */
  addEncoded(bytes: Buffer, facts: ImageFacts): Promise<void> {
    const image = decodeImage(bytes, facts.place);
    if (image.wasAllAlpha) this.blanks.push(facts.place);
    return this.add(image, facts);
  }

  async add(bitmap: Bitmap, facts: ImageFacts): Promise<void> {
    const [channels, height, width] = this.shapeWith(bitmap, facts.place);
    const { spill } = this.options;
    if (!spill) this.makeRoom([channels, height, width]);
    const row = resized(withChannels(bitmap, channels), height, width).pixels;
    if (spill) this.write(spill, row, [channels, height, width]);
    else this.pixels.set(row, this.facts.length * row.length);
    this.facts.push(facts);
    // Decoding blocks the thread, so the host gets a turn now and then.
    if (performance.now() - this.lastTurn < MILLISECONDS_A_TURN) return;
    await nextTurn();
    this.lastTurn = performance.now();
    const { signal } = this.options;
    if (signal?.aborted)
      throw new LocalSgdError('ABORTED', `Stopped while reading ${this.name}.`, { cause: signal.reason });
  }

  finish(): Examples {
    const { name, facts, shape, blanks, options } = this;
    if (!shape || facts.length === 0) return refuseData(`${name} has no images.`);
    if (blanks.length > 0)
      options.warn(
        'DATA',
        `Alpha is dropped, which leaves nothing to see in ${counted(blanks.length, 'image')} of ${name}; the first is ${blanks[0]}. Save such images on a background.`,
      );
    const width = product(shape);
    const targets = this.columns.map((column, at) => ({
      ...column,
      cells: facts.map((each) => each.targets[at]),
    }));
    const form = { image: { shape }, isImage: true, isSignal: true, isDecoded: true };
    const hasGroups = options.group !== undefined && facts.every(({ group }) => group !== undefined);
    const rows = this.writer
      ? { matrix: this.writer.finish(), rowCount: facts.length }
      : this.pixels.subarray(0, facts.length * width);
    return {
      ...arrayExamples(name, rows, width, targets, form),
      groups: hasGroups
        ? { name: options.group, cells: facts.map(({ group }) => group as Label) }
        : undefined,
      files: facts.some(({ file }) => file) ? facts.map(({ file }) => file ?? '') : undefined,
      placeOf: placesIn(facts),
    };
  }

  /** The rows' shape once this image is among them. They stay grey until an image has colour. */
  private shapeWith({ channels, height, width }: Bitmap, place: string): readonly number[] {
    if (!this.options.shape) this.first ??= { place, height, width };
    const { first } = this;
    const shape = this.options.shape ?? [Math.max(channels, this.shape?.[0] ?? 1), height, width];
    if (first && (first.height !== height || first.width !== width))
      refuseData(
        `The images differ in height and width: ${first.place} is ${first.height}×${first.width}, and ${place} is ${height}×${width}. Resize them all with --shape, as in --shape ${shape[0]},${Math.min(first.height, 64)},${Math.min(first.width, 64)}.`,
      );
    return shape;
  }

  private write(spill: Spill, row: Uint8Array, shape: readonly number[]): void {
    const grey = this.shape?.[0] !== shape[0] ? this.writer?.finish() : undefined;
    if (grey || !this.writer) this.writer = spill.rows(row.length);
    for (let image = 0; grey && image < this.facts.length; image++) {
      const [, height, width] = shape;
      this.writer.append(
        withChannels({ channels: 1, height, width, pixels: grey.row(image) as Uint8Array }, 3).pixels,
      );
    }
    this.shape = shape;
    this.writer.append(row);
    spill.report(this.facts.length, this.expected);
  }

  private makeRoom(shape: readonly number[]): void {
    const [width, count] = [product(shape), this.facts.length];
    const [old, oldWidth] = [this.pixels, product(this.shape ?? shape)];
    const rows = Math.max(this.expected, count + 1);
    this.shape = shape;
    if (width === oldWidth && rows * width <= old.length) return;
    const what = `The ${counted(rows, 'image')} of ${this.name}, at ${shape.map(grouped).join('×')},`;
    const cure = `Use fewer, or shrink them with --shape, as in --shape ${shape[0]},32,32.`;
    requireRoomForRows(rows * (PIXEL_BYTES * width + ROW_BYTES), what, cure);
    if (rows * width > LARGEST_ARRAY_BYTES)
      throw new RowsTooLarge(
        `${what} take ${byteSize(rows * width)}, and the limit is ${byteSize(LARGEST_ARRAY_BYTES)}. ${cure}`,
      );
    // Files come one at a time, so the room doubles. Pages that are never written take no memory.
    this.pixels = new Uint8Array(Math.min(Math.max(rows, 2 * count) * width, LARGEST_ARRAY_BYTES));
    if (width === oldWidth) this.pixels.set(old.subarray(0, count * width));
    else
      for (let plane = 0; plane < 3 * count; plane++) {
        const from = Math.floor(plane / 3) * oldWidth;
        this.pixels.set(old.subarray(from, from + oldWidth), plane * oldWidth);
      }
  }
}

/** This is outside the class, since the function lives as long as the run and must not keep the pixels alive. */
function placesIn(facts: readonly ImageFacts[]): Examples['placeOf'] {
  const places = facts.map(({ place }) => place);
  return (row) => places[row];
}
