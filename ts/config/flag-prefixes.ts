// Python's argparse accepts a prefix of a flag. Here a prefix is an error that suggests the whole flag.
import type { Command } from 'commander';
import { listed, show } from '../support/wording.js';

/** Every flag as it is typed, including the aliases that help does not list. */
export function flagsOf(command: Command): string[] {
  const options = [...command.options, ...command.createHelp().visibleOptions(command)];
  return [...new Set(options.flatMap(({ flags }) => flags.match(/(?<![^\s,|])-[^\s,|]+/g) ?? []))];
}

/** " Did you mean …?" with the flags that `word` is the start of, else nothing. */
export function completionsOf(word: string, command: Command): string {
  const start = word.split('=')[0];
  if (!/^--?[A-Za-z]/.test(start)) return '';
  const flags = flagsOf(command);
  const longer = flags.includes(start) ? [] : flags.filter((flag) => flag.startsWith(start));
  return longer.length > 0 ? ` Did you mean ${listed(longer.map(show), 'or')}?` : '';
}
