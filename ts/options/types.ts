// The types of the training options that are more than a number or a word.

import { MAX_THREADS } from '../backend/select.js';
import { type OptionType, types } from '../config/types.js';
import { MAX_COUNT } from '../plan/plan.js';
import { listed } from '../support/wording.js';

export const count: OptionType<number> = types.integer({ min: 1, max: MAX_COUNT });

/** Only `false` itself means none: `no` and `0` are good names for folders. */
export const outputFolder: OptionType<string | false> = {
  expects: 'a folder, or false for none',
  parse: (raw, directory) => (/^false$/i.test(String(raw)) ? false : types.path().parse(raw, directory)),
};

const THREAD_WORDS = { auto: 'auto', par: 'auto', parallel: 'auto', seq: 1, sequential: 1 } as const;
type ThreadWord = keyof typeof THREAD_WORDS;
const threadWord = types.choice(...(Object.keys(THREAD_WORDS) as ThreadWord[]));
const threadNumber = types.integer({ min: 1, max: MAX_THREADS });

export const threadCount: OptionType<number | 'auto', number | ThreadWord> = {
  expects: `${threadNumber.expects}, or ${threadWord.expects}`,
  parse(raw: unknown): number | 'auto' | undefined {
    const word = threadWord.parse(raw);
    return word ? THREAD_WORDS[word] : threadNumber.parse(raw);
  },
};

/** A word such as `ring`, or one with an argument, such as `column:site`. */
export function variant<Value extends string>(
  words: readonly string[],
  withArgument: Readonly<Record<string, { readonly name: string; readonly type: OptionType<unknown> }>> = {},
): OptionType<Value> {
  const forms = Object.entries(withArgument).map(([word, { name }]) => `${word}:${name}`);
  const notes = Object.values(withArgument).map(({ name, type }) => `${name} is ${type.expects}`);
  return {
    expects: listed([...words, ...forms], 'or') + (notes.length > 0 ? ` (${notes.join('; ')})` : ''),
    parse(raw: unknown): Value | undefined {
      if (typeof raw !== 'string') return undefined;
      const colon = raw.indexOf(':');
      if (colon < 0) return types.choice(...words).parse(raw) as Value | undefined;
      const word = raw.slice(0, colon).trim().toLowerCase();
      const argument = Object.hasOwn(withArgument, word)
        ? withArgument[word].type.parse(raw.slice(colon + 1).trim())
        : '';
      return argument === undefined || argument === '' ? undefined : (`${word}:${argument}` as Value);
    },
  };
}
