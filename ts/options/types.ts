// The types of the training options that are more than a number or a word.

import { MAX_THREADS } from '../backend/select.js';
import { type OptionType, types } from '../config/types.js';
import { MAX_COUNT } from '../plan/plan.js';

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
