// Seeded damage to inputs. LOCALSGD_FUZZ_ROUNDS multiplies every test's rounds, and
// LOCALSGD_FUZZ_SEED picks other damage.
import { LocalSgdError } from 'localsgd';

const SCALE = Number(process.env.LOCALSGD_FUZZ_ROUNDS ?? 1);
const SEED = Number(process.env.LOCALSGD_FUZZ_SEED ?? 1);
/** Far more than a small input takes, even on a busy machine. */
const MOST_CPU_SECONDS = 5;

const EDGE_WORDS = [0, 1, 0x7f, 0x80, 0xff, 0xffff, 0x7fffffff, 0x80000000, 0xffffffff];
const EDGE_NUMBERS = [0, 1, -1, 2, 0.5, 255, 65536, 2 ** 31, 2 ** 32, 2 ** 53, 1e12, 1e308, -1e308];
const EDGE_TEXTS = ['', ' ', '\n', '\r', '\t', '\0', 'NaN', '-inf', '1e999', '__proto__', 'constructor', 'é'];
const MARKS = [...',:;"\'\\{}[]()#%@?-.'];

/** A counter through MurmurHash3's finalizer. */
function randomOf(seed, round) {
  const mix = (word) => {
    const first = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
    const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
    return (second ^ (second >>> 16)) >>> 0;
  };
  let state = mix(mix(seed) + round);
  const below = (count) => {
    state = (state + 0x9e3779b9) >>> 0;
    return Math.floor((mix(state) / 2 ** 32) * count);
  };
  return { below, pick: (items) => items[below(items.length)] };
}

function repeatedly(random, start, change) {
  let value = start;
  for (let left = random.pick([1, 1, 1, 2, 4]); left > 0; left--) value = change(value);
  return value;
}

/** A changed copy. Half of the changes fall in the first 128 bytes, where headers lie. */
export function mutateBytes(random, original) {
  return repeatedly(random, Buffer.from(original), (bytes) => {
    const at = random.below(random.below(2) ? bytes.length : Math.min(bytes.length, 128));
    const span = 1 + random.below(16);
    const splice = (removed, added) =>
      Buffer.concat([bytes.subarray(0, at), Buffer.from(added), bytes.subarray(at + removed)]);
    const word = Buffer.alloc(4);
    word.writeUInt32LE(random.pick(EDGE_WORDS));
    return random.pick([
      () => splice(1, [bytes[at] ^ (1 << random.below(8))]),
      () => splice(1, [random.below(256)]),
      () => splice(4, random.below(2) ? word : word.reverse()),
      () => splice(span, []),
      () => splice(0, bytes.subarray(at, at + span)),
      () => splice(Infinity, []),
    ])();
  });
}

/** Drops, repeats, moves or replaces words, numbers and marks. */
export function mutateText(random, original) {
  return repeatedly(random, original, (text) => {
    const tokens = text.match(/[\w.]+|[^\w.]/gu) ?? [''];
    const at = random.below(tokens.length);
    const others = random.pick([[''], [tokens[at].repeat(2)], tokens, EDGE_NUMBERS, EDGE_TEXTS, MARKS]);
    tokens.splice(at, random.pick([0, 1, 1, 1, 5]), random.pick(others));
    return tokens.join('');
  });
}

/** A copy that is still JSON, with members dropped, repeated or replaced, also in strings that hold JSON. */
export function mutateJson(random, original) {
  const change = (value) => {
    const goesDeeper = random.below(8) > 0;
    if (goesDeeper && typeof value === 'string' && /^[[{].*[\]}]$/.test(value)) {
      try {
        return JSON.stringify(change(JSON.parse(value)));
      } catch {
        // It only looked like JSON.
      }
    }
    const entries = Object.entries(typeof value === 'object' ? (value ?? {}) : {});
    if (goesDeeper && entries.length > 0) {
      const at = random.below(entries.length);
      const [key, member] = entries[at];
      const kind = random.below(12);
      if (kind === 0) entries.splice(at, 1);
      else if (kind === 1) entries.push([random.pick(EDGE_TEXTS), member]);
      else entries[at] = [key, kind === 2 ? random.pick(entries)[1] : change(member)];
      return Array.isArray(value) ? entries.map(([, each]) => each) : Object.fromEntries(entries);
    }
    const near = typeof value === 'number' ? [value + 1, value - 1, -value, String(value)] : [[value]];
    const shapes = [null, true, false, [], {}, [null], { length: 1e9 }, { toString: 1 }];
    return random.pick(random.pick([near, shapes, EDGE_NUMBERS, EDGE_TEXTS]));
  };
  return repeatedly(random, original, change);
}

/**
 * Calls `attempt(random)` in each round; `random` has `below(count)` and `pick(items)`. An attempt must end
 * soon, and either succeed or throw a LocalSgdError of one line. Gives how many did each.
 */
export async function fuzz(t, rounds, attempt) {
  const counts = { accepted: 0, refused: 0 };
  const faults = new Map();
  for (let round = 0; round < rounds * SCALE; round++) {
    const note = (fault, detail = '') => {
      if (!faults.has(fault)) faults.set(fault, `seed ${SEED}, round ${round}: ${fault} ${detail}`);
    };
    const before = process.cpuUsage();
    try {
      await attempt(randomOf(SEED, round));
      counts.accepted++;
    } catch (problem) {
      counts.refused++;
      if (!(problem instanceof LocalSgdError))
        note(
          String(problem?.stack ?? problem)
            .split('\n', 3)
            .join(' '),
        );
      else if (/[\n\r]/.test(problem.message)) note(`${problem.code} in several lines:`, problem.message);
    }
    const { user, system } = process.cpuUsage(before);
    if (user + system > MOST_CPU_SECONDS * 1e6) note('it took too long');
  }
  t.deepEqual([...faults.values()], []);
  t.true(counts.refused > 0, 'no damage was noticed');
  return counts;
}
