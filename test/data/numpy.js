// NumPy's files, written without NumPy.
import { crc32, deflateRawSync } from 'node:zlib';

const TYPES = { f4: Float32Array, f8: Float64Array, u1: Uint8Array, i4: Int32Array, i8: BigInt64Array };

/** `values` may be fewer than `shape` claims. */
export function npy(shape, values, type = '<f4', quote = "'") {
  const header = `{'descr': '${type}', 'fortran_order': False, 'shape': (${shape.join(', ')}${shape.length === 1 ? ',' : ''}), }\n`;
  const Type = TYPES[type.slice(1)] ?? Uint8Array;
  const body = Buffer.isBuffer(values)
    ? values
    : Type.from(values, Type === BigInt64Array ? BigInt : Number).buffer;
  return Buffer.concat([
    Buffer.from('\x93NUMPY\x01\0', 'latin1'),
    Buffer.from([header.length, 0]),
    Buffer.from(header.replaceAll("'", quote)),
    Buffer.from(body),
  ]);
}

function words(...values) {
  return Buffer.from(Uint32Array.from(values).buffer);
}

/** Each array is a .npy file, or else `{ packed, size }` for one that is deflated already. */
export function npz(arrays) {
  const [files, listing] = [[], []];
  for (const [key, array] of Object.entries(arrays)) {
    const name = Buffer.from(`${key}.npy`);
    const {
      packed,
      size,
      crc = 0,
    } = array.packed ? array : { packed: deflateRawSync(array), size: array.length, crc: crc32(array) };
    const common = Buffer.concat([
      Buffer.from([20, 0, 0, 0, 8, 0]),
      words(0x210000, crc, packed.length, size, name.length),
    ]);
    listing.push(
      words(0x02014b50),
      Buffer.from([20, 0]),
      common,
      Buffer.alloc(10),
      words(Buffer.concat(files).length),
      name,
    );
    files.push(words(0x04034b50), common, name, packed);
  }
  const [body, directory] = [Buffer.concat(files), Buffer.concat(listing)];
  const count = Object.keys(arrays).length;
  return Buffer.concat([
    body,
    directory,
    words(0x06054b50, 0, count * 0x10001, directory.length, body.length),
    Buffer.alloc(2),
  ]);
}
