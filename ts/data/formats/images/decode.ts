// From the bytes of an image file to an upright bitmap.
import { requireMemory } from '../../../support/machine/memory.js';
import { grouped } from '../../../support/wording.js';
import { refuseData, refuseSize } from '../../rows/errors.js';
import { refuseUnreadable } from '../input.js';
import { type Bitmap, bitmapOf } from './bitmap.js';
import { openJpeg } from './jpeg.js';
import { imageKindOf } from './kinds.js';
import { openPng } from './png.js';

/** A small file can claim any size, as a decompression bomb does. */
const MOST_PIXELS = 64_000_000;
/** What the decoders hold for each pixel at their peak. */
const DECODING_BYTES = 32;
const ORIENTATION_TAG = 0x112;

export interface DecodedImage extends Bitmap {
  /** Only alpha varied, so nothing is left to see. */
  readonly wasAllAlpha: boolean;
}

/** How a camera was held, from 1 to 8. A damaged EXIF block counts as upright, as it does in viewers. */
function orientationIn(exif: Buffer | undefined): number {
  if (!exif || exif.length < 8) return 1;
  const view = new DataView(exif.buffer, exif.byteOffset, exif.length);
  const isLittleEndian = exif[0] === 0x49;
  const short = (at: number): number => (at + 2 <= exif.length ? view.getUint16(at, isLittleEndian) : 0);
  const directory = view.getUint32(4, isLittleEndian);
  for (let entry = 0, at = directory + 2; entry < short(directory); entry++, at += 12)
    if (short(at) === ORIENTATION_TAG) return short(at + 8) <= 8 ? short(at + 8) : 1;
  return 1;
}

function isAllAlpha(rgba: Uint8Array): boolean {
  let varies = false;
  for (let at = 4; at < rgba.length; at += 4) {
    if (rgba[at] !== rgba[0] || rgba[at + 1] !== rgba[1] || rgba[at + 2] !== rgba[2]) return false;
    varies ||= rgba[at + 3] !== rgba[3];
  }
  return varies;
}

/** The kind goes by the contents, since many a PNG file is called .jpg. */
export function decodeImage(bytes: Buffer, name: string): DecodedImage {
  const kind = imageKindOf(bytes);
  if (bytes.length === 0) refuseData(`${name} is empty. Remove it, or fetch it again.`);
  if (kind !== 'PNG' && kind !== 'JPEG')
    refuseData(
      `${name} is ${kind ? `an image in the ${kind} format` : 'not a PNG or JPEG file'}, and only PNG and JPEG images are read. Convert it or remove it.`,
    );
  try {
    const image = kind === 'PNG' ? openPng(bytes) : openJpeg(bytes, name);
    const area = image.height * image.width;
    if (area === 0) throw new Error('it has no pixels');
    if (area > MOST_PIXELS)
      refuseSize(
        `${name} is ${grouped(image.width)} pixels wide and ${grouped(image.height)} high, and the limit is ${grouped(MOST_PIXELS)} pixels. Shrink it first.`,
      );
    requireMemory(DECODING_BYTES * area, `Decoding ${name}`, 'Shrink it first.');
    const rgba = image.decode();
    return { ...bitmapOf(rgba, image, orientationIn(image.exif)), wasAllAlpha: isAllAlpha(rgba) };
  } catch (error) {
    return refuseUnreadable(name, kind, error);
  }
}
