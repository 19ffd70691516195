import test from 'ava';
import fc from 'fast-check';
import { decode, encode } from 'localsgd';
import { pack, unpack } from '../../dist/backend/codec.js';
import { encodingOf } from '../../dist/plan/compressors.js';
import { same } from '../../dist/plan/operands.js';
import { ENGINES, selectEngine } from '../support/engines.js';
import { assertClose, randomFloats, randomSource } from '../support/numbers.js';
import { FIRST_NODE, KEY, layer, withBackend } from '../support/plans.js';

const hex = (bytes) => Buffer.from(bytes).toString('hex');
const bitsOf = (values) => hex(new Uint8Array(values.buffer, values.byteOffset, values.byteLength));

for (const engine of ENGINES) {
  test.serial(`packed bytes stand for the very bits of a compress stage on ${engine}`, async (t) => {
    selectEngine(engine);
    t.teardown(() => delete process.env.LOCALSGD_ISA);
    const names = fc.oneof(
      fc.constantFrom('fp16', 'topk:0.001', 'topk:0.3', 'topk:1'),
      fc
        .integer({ min: 0, max: 24 })
        .chain((bits) => fc.constantFrom(`qsgd:${2 ** bits}`, `qsgd:${2 ** bits - 1 || 5}`)),
    );
    const value = fc.oneof(fc.constantFrom(0, -0, 1, -1), fc.float({ min: -1e6, max: 1e6, noNaN: true }));
    const property = fc.asyncProperty(
      names,
      fc.array(value, { minLength: 1, maxLength: 90, size: 'max' }),
      fc.boolean(),
      async (name, values, feedsBack) => {
        const vector = Float32Array.from(values);
        const { compressor, bytes } = encodingOf(name, vector.length, feedsBack);
        const problem = {
          shape: { layers: [layer(vector.length, 1, { bias: false })], loss: 'squared' },
          rows: [{ x: vector, y: [0] }],
        };
        const fused = await withBackend(engine, problem, async (backend, run) => {
          backend.writeSlots(0, vector);
          await run((plan) => plan.compress(FIRST_NODE, same(0), same(1), compressor, 7));
          return backend.readSlots(1, 1);
        });
        const packed = pack(vector, compressor, { key: KEY, node: 0, round: 7 }, engine !== 'js');
        return (
          packed.length === bytes &&
          bitsOf(unpack(packed, compressor, new Float32Array(vector.length).fill(9))) === bitsOf(fused)
        );
      },
    );
    await t.notThrowsAsync(fc.assert(property, { numRuns: 300, seed: 1 }));
  });
}

test('messages of format version 1 are written and read as documented', (t) => {
  const vector = Float32Array.of(3, 0, -4);
  for (const [name, bytes, decoded] of [
    ['none', '4c530100 03000000 01000000 00004040 00000000 000080c0', [3, 0, -4]],
    ['fp16', '4c530101 03000000 01000000 0042 0000 00c4', [3, 0, -4]],
    // The norm is 5, so a level is worth 1 and nothing is left to chance. Codes are 6, 0 and 9.
    ['qsgd:5', '4c530102 03000000 05000000 0000803f 06 09', [3, 0, -4]],
    ['topk:0.3', '4c530103 03000000 01000000 02000000 000080c0', [0, 0, -4]],
  ]) {
    const message = Buffer.from(bytes.replaceAll(' ', ''), 'hex');
    t.is(hex(encode(vector, name)), hex(message), name);
    t.deepEqual([...decode(message)], decoded, name);
  }
});

test('a message is as long as the compressor says, plus its header', (t) => {
  const vector = randomFloats(randomSource(1), 1001);
  const sizes = ['none', 'fp16', 'qsgd:1', 'qsgd:5', 'topk:0.1'].map(
    (name) => encode(vector, name).length - 12,
  );
  t.deepEqual(sizes, [4004, 2002, 4 + 251, 4 + 501, 800]);
});

test('qsgd repeats with a seed, and is unbiased without one', (t) => {
  const vector = randomFloats(randomSource(2), 20);
  t.deepEqual(encode(vector, 'qsgd:2', { seed: 3 }), encode(vector, 'qsgd:2', { seed: 3 }));
  t.notDeepEqual(encode(vector, 'qsgd:2', { seed: 3 }), encode(vector, 'qsgd:2', { seed: 4 }));
  const mean = new Float64Array(20);
  for (let i = 0; i < 10_000; i++)
    for (const [j, value] of decode(encode(vector, 'qsgd:2')).entries()) mean[j] += value / 10_000;
  assertClose(t, mean, vector, 0.03);
  const [plain, shrunk] = [false, true].map((errorFeedback) =>
    decode(encode(vector, 'qsgd:2', { seed: 3, errorFeedback })),
  );
  assertClose(
    t,
    shrunk,
    plain.map((value) => value / (1 + Math.sqrt(20) / 2)),
    1e-6,
  );
});

test('decode takes any alignment and an ArrayBuffer, and fills out, even over the message', (t) => {
  const vector = randomFloats(randomSource(3), 33);
  for (const name of ['none', 'fp16', 'qsgd:9', 'topk:0.2']) {
    const message = encode(vector, name, { seed: 1 });
    const expected = decode(message);
    const room = new Uint8Array(400);
    room.set(message, 1);
    const shifted = room.subarray(1, 1 + message.length);
    t.deepEqual(decode(shifted), expected);
    t.deepEqual(decode(message.buffer), expected);
    const out = new Float32Array(room.buffer, 0, 33);
    t.is(decode(shifted, out), out);
    t.deepEqual(out, expected);
  }
});

test('bad vectors and damaged messages are refused with their cause', (t) => {
  const vector = Float32Array.of(1, 2, 3, 4);
  const refuses = (call, code, message) => t.throws(call, { code, message });
  refuses(() => encode([1], 'fp16'), 'INVALID_ARGUMENT', /must be a Float32Array/);
  refuses(() => encode(Float32Array.of(1, Number.NaN), 'fp16'), 'INVALID_ARGUMENT', /vector\[1\] is NaN/);
  refuses(() => encode(new Float32Array(), 'fp16'), 'INVALID_ARGUMENT', /length must be/);
  refuses(() => encode(Float32Array.of(3e38, 3e38), 'qsgd:1'), 'INVALID_ARGUMENT', /norm/);
  refuses(() => encode(vector, 'topk:2'), 'INVALID_ARGUMENT', /topk:F.*got "topk:2"/);
  refuses(() => encode(vector, 'fp16', { sead: 1 }), 'INVALID_ARGUMENT', /Did you mean "seed"/);
  refuses(() => decode('text'), 'INVALID_ARGUMENT', /must be a Uint8Array/);
  refuses(() => decode(encode(vector), new Float32Array(3)), 'INVALID_ARGUMENT', /out has length 3/);
  const altered = (at, value) => encode(vector, 'topk:0.5').fill(value, at, at + 1);
  refuses(() => decode(altered(0, 0)), 'INVALID_DATA', /not made by encode/);
  refuses(() => decode(altered(2, 2)), 'INVALID_DATA', /version 2/);
  refuses(() => decode(altered(3, 9)), 'INVALID_DATA', /damaged header/);
  refuses(() => decode(altered(20, 4)), 'INVALID_DATA', /index at byte 20/);
  for (const name of ['none', 'fp16', 'qsgd:9', 'topk:0.5']) {
    const message = encode(vector, name);
    refuses(() => decode(message.slice().fill(255, -3)), 'INVALID_DATA', /damaged/);
    for (let end = 0; end < message.length; end++)
      refuses(() => decode(message.subarray(0, end)), 'INVALID_DATA', /bytes?/);
  }
});
