// NumPy's .npy, versions 1 to 3: a magic string, a Python dict of the type, order and shape, and the values.

import { show } from '../../../support/wording.js';
import { refuseData } from '../../rows/errors.js';
import { Body, type Bytes } from './body.js';
import { NUMBER_TYPES } from './tensor.js';

const NPY_MAGIC = '\x93NUMPY';
const LONGEST_HEADER = 1 << 20;

/** An array whose header has been read. */
export interface NpyArray {
  readonly shape: readonly number[];
  readonly isPickle: boolean;
  /** Refuses values that cannot be read. */
  body(): Body;
}

export function refusePickle(path: string): never {
  return refuseData(
    `${path} holds pickled Python objects, which only Python can read. Save arrays of numbers, as with .astype("float32"); of a dict, save the values with numpy.savez(path, **the_dict), and a table as Parquet.`,
  );
}

/** Reads the header. In edition 1, integers beyond 2^53 are rounded. */
export async function openNpy(input: Bytes, edition: number): Promise<NpyArray> {
  const { path, bytes } = input;
  const refuse = (problem: string): never => refuseData(`${path} is not a whole .npy file: ${problem}.`);
  const start = Buffer.from(await bytes.take(8));
  if (start.toString('latin1', 0, 6) !== NPY_MAGIC || !(start[6] >= 1 && start[6] <= 3))
    refuse('it does not start as versions 1 to 3 do');
  const lengthBytes = Buffer.from(await bytes.take(start[6] === 1 ? 2 : 4));
  const length = lengthBytes.length > 0 ? lengthBytes.readUIntLE(0, lengthBytes.length) : 0;
  const header = Buffer.from(await bytes.take(Math.min(length, LONGEST_HEADER))).toString('latin1');
  // The header is a Python literal, whose strings may have either quote.
  const literal = header.replaceAll('"', "'");
  const descr = /'descr'\s*:\s*(?:'([^']*)'|\[)/.exec(literal);
  const order = /'fortran_order'\s*:\s*(True|False)/.exec(literal)?.[1];
  const sizes = /'shape'\s*:\s*\(([\d\sL,]{0,1000})\)/.exec(literal)?.[1].replace(/\s/g, '');
  if (header.length < length || !descr || !order || !/^(\d{1,15}L?(,|$))*$/.test(sizes ?? '?'))
    return refuse('its header is damaged');
  const shape = (sizes?.match(/\d+/g) ?? []).map(Number);
  const isPickle = /^.?O/.test(descr[1] ?? '');

  const body = (): Body => {
    if (isPickle) refusePickle(path);
    const [, byteOrder, kind, size] = /^([<>|=]?)([a-zA-Z])(\d{1,6})$/.exec(descr[1] ?? '') ?? [];
    const [type, isText] = [kind + size, kind === 'U' || kind === 'S'];
    if (!isText && !Object.hasOwn(NUMBER_TYPES, type)) {
      refuseData(
        `${path} holds ${descr[1] ? `values of the type ${show(descr[1])}` : 'named fields'}, which cannot be read. Save an array of numbers, as with .astype("float32"), or save a table as Parquet.`,
      );
    }
    const offset = 8 + lengthBytes.length + length;
    return new Body(input, {
      offset,
      shape,
      type,
      isBigEndian: byteOrder === '>',
      isFortran: order === 'True',
      keepsDigits: edition >= 2,
    });
  };
  return { shape, isPickle, body };
}
