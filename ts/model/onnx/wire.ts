// Protocol buffers as plain objects, by a table of their fields. Bytes are views, so weights are not copied.
import { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { grouped } from '../../support/wording.js';

type Scalar = 'int' | 'float' | 'string' | 'bytes';

export interface Fields {
  readonly [name: string]: readonly [number: number, type: Scalar | Fields, label?: 'repeated'];
}

/** A message in which any field may be left out. */
export type Sparse<Message> = Message extends Uint8Array | string | number
  ? Message
  : Message extends readonly (infer Item)[]
    ? readonly Sparse<Item>[]
    : { readonly [Name in keyof Message]?: Sparse<Message[Name]> };

/** These bound the heap that a file can take, since two bytes are enough for a message, and one for a number. */
const MOST_MESSAGES = 1_000_000;
const MOST_NUMBERS = 30_000_000;

/** The file is whole, but passes one of those limits. */
export class TooManyFields extends Error {}

function wireTypeOf(type: Scalar | Fields): WireType {
  return type === 'int' ? WireType.Varint : type === 'float' ? WireType.Bit32 : WireType.LengthDelimited;
}

/** Gives each absent field its default: zero, an empty text or list, or else undefined. Throws if the bytes are damaged. */
export function decode<Message>(all: Uint8Array, root: Fields): Message {
  let [messages, scalars] = [0, 0];
  const itemOf = (reader: BinaryReader, type: Scalar | Fields): unknown => {
    if (typeof type === 'object' ? ++messages > MOST_MESSAGES : ++scalars > MOST_NUMBERS)
      throw new TooManyFields(
        `over ${grouped(MOST_MESSAGES)} parts, or ${grouped(MOST_NUMBERS)} listed values`,
      );
    if (typeof type === 'object') return messageOf(reader.bytes(), type);
    return type === 'int' ? Number(reader.int64()) : reader[type]();
  };
  const messageOf = (bytes: Uint8Array, fields: Fields): unknown => {
    const message: Record<string, unknown> = {};
    const names: string[] = [];
    for (const name in fields) {
      const [number, type, label] = fields[name];
      names[number] = name;
      message[name] = label
        ? []
        : type === 'string'
          ? ''
          : type === 'int' || type === 'float'
            ? 0
            : undefined;
    }
    for (const reader = new BinaryReader(bytes); reader.pos < reader.len; ) {
      const [number, wireType] = reader.tag();
      const name = names[number];
      if (!name) {
        reader.skip(wireType, number);
        continue;
      }
      const [, type, label] = fields[name];
      const list = label && (message[name] as unknown[]);
      if (wireType === wireTypeOf(type)) {
        if (list) list.push(itemOf(reader, type));
        else message[name] = itemOf(reader, type);
      } else if (list && wireType === WireType.LengthDelimited) {
        for (const packed = new BinaryReader(reader.bytes()); packed.pos < packed.len; )
          list.push(itemOf(packed, type));
      } else throw new Error(`the field ${name} has the wrong type`);
    }
    return message;
  };
  return messageOf(all, root) as Message;
}

/** The message as chunks, in which the bytes of its fields stand as they were given. */
export function encode(message: object, fields: Fields): Uint8Array[] {
  return Object.entries(fields).flatMap(([name, [number, type, label]]) => {
    const given = (message as Record<string, unknown>)[name];
    const items = (given === undefined ? [] : label ? given : [given]) as readonly unknown[];
    return items.flatMap((item) => {
      const writer = new BinaryWriter().tag(number, wireTypeOf(type));
      if (type === 'int') return writer.int64(BigInt(item as number)).finish();
      if (type === 'float') return writer.float(item as number).finish();
      if (type === 'string') return writer.string(item as string).finish();
      const chunks = type === 'bytes' ? [item as Uint8Array] : encode(item as object, type);
      return [writer.uint32(Math.min(lengthOf(chunks), 2 ** 32 - 1)).finish(), ...chunks];
    });
  });
}

export function lengthOf(chunks: readonly Uint8Array[]): number {
  return chunks.reduce((total, { length }) => total + length, 0);
}
