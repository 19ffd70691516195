// JPEG: segments that each have a marker and a length, and then the scans.
import type jpeg from 'jpeg-js';
import { requireHeapRoom } from '../../../support/machine/heap.js';
import { requireDependency } from '../../../support/package.js';
import { refuseData } from '../../rows/errors.js';
import type { EncodedImage } from './bitmap.js';

const START_OF_SCAN = 0xda;
const [EXIF, ADOBE] = [0xe1, 0xee];
/** The markers of a frame's header: baseline, extended and progressive; and then lossless, hierarchical and arithmetic. */
const FRAMES = [0xc0, 0xc1, 0xc2];
const OTHER_FRAMES = [0xc3, 0xc5, 0xc6, 0xc7, 0xc9, 0xca, 0xcb, 0xcd, 0xce, 0xcf];
/** More than jpeg-js takes for each pixel of four components, and for any image beside that. */
const [PIXEL_BYTES, SPARE_MEGABYTES] = [32, 32];
/** jpeg-js keeps an array on the heap for each block of 8×8 samples. Few blocks need no check. */
const [BLOCK_PIXELS, BLOCK_HEAP_BYTES, FEW_BLOCKS] = [64, 256, 10_000];

interface Segment {
  readonly marker: number;
  readonly contents: Buffer;
}

/** The segments before the first scan. */
function segmentsOf(bytes: Buffer): Segment[] {
  const segments: Segment[] = [];
  for (let at = 2; ; ) {
    while (bytes[at] === 0xff && bytes[at + 1] === 0xff) at++;
    if (at + 4 > bytes.length) throw new Error('it is cut short');
    if (bytes[at] !== 0xff) throw new Error('its header is damaged');
    if (bytes[at + 1] === START_OF_SCAN) return segments;
    const end = at + 2 + bytes.readUInt16BE(at + 2);
    segments.push({ marker: bytes[at + 1], contents: bytes.subarray(at + 4, end) });
    at = end;
  }
}

export function openJpeg(bytes: Buffer, name: string): EncodedImage {
  const segments = segmentsOf(bytes);
  const tagged = (wanted: number, tag: string): Buffer | undefined =>
    segments
      .find(({ marker, contents }) => marker === wanted && contents.toString('latin1', 0, tag.length) === tag)
      ?.contents.subarray(tag.length);
  const frame = segments.find(({ marker }) => FRAMES.includes(marker) || OTHER_FRAMES.includes(marker));
  if (!frame || frame.contents.length < 9) throw new Error('its header is damaged');
  const { contents } = frame;
  const [bits, components] = [contents[0], contents[5]];
  if (bits !== 8 || OTHER_FRAMES.includes(frame.marker))
    refuseData(`${name} is a lossless, arithmetic or 12-bit JPEG file, which is not read. Save it as PNG.`);
  if (![1, 3, 4].includes(components)) throw new Error(`it has ${components} components`);
  const [height, width] = [contents.readUInt16BE(1), contents.readUInt16BE(3)];
  // A few files hold red, green and blue in place of luma and chroma, which jpeg-js does not notice.
  const adobe = tagged(ADOBE, 'Adobe');
  const isRgb = adobe
    ? adobe[6] === 0
    : String.fromCharCode(contents[6], contents[9], contents[12]) === 'RGB';

  const decode = (): Uint8Array => {
    const blocks = (height * width) / BLOCK_PIXELS;
    // Each block takes at least a bit, so a small file cannot make the decoder allocate much.
    if (blocks > 8 * bytes.length) throw new Error('it is cut short');
    if (blocks > FEW_BLOCKS) requireHeapRoom(`Decoding ${name}`, components * blocks * BLOCK_HEAP_BYTES);
    const image = requireDependency<typeof jpeg>('jpeg-js').decode(bytes, {
      useTArray: true,
      colorTransform: components === 3 && !isRgb,
      // The caller has checked this frame's size. The limit on memory stops any further frame.
      maxResolutionInMP: Infinity,
      maxMemoryUsageInMB: (PIXEL_BYTES * height * width) / 2 ** 20 + SPARE_MEGABYTES,
    });
    if (image.height !== height || image.width !== width) throw new Error('its header is damaged');
    return image.data;
  };
  return { width, height, isGrey: components === 1, exif: tagged(EXIF, 'Exif\0\0'), decode };
}
