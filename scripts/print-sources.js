// Prints one list of native/sources.json for binding.gyp, such as `engine` or `flags avx2`.
// With --clang-cl first, flags are spelled as that driver takes them. With --first-accepted, it prints
// the first flag that the compiler takes, if any.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

function isAccepted(flag) {
  const [compiler, ...own] = (process.env.CXX ?? 'g++').split(' ');
  const folder = mkdtempSync(join(tmpdir(), 'localsgd-flag-'));
  const words = [...own, '-Werror', flag, '-x', 'c++', '-c', '-', '-o', join(folder, 'empty.o')];
  const { status } = spawnSync(compiler, words, { input: '' });
  rmSync(folder, { recursive: true });
  return status === 0;
}

const sources = JSON.parse(readFileSync(new URL('../native/sources.json', import.meta.url), 'utf8'));
const words = process.argv.slice(2);
const mode = words[0].startsWith('--') ? words.shift() : undefined;
const list = words.reduce((section, key) => section[key], sources);
if (mode === '--first-accepted') console.log(list.find(isAccepted) ?? '');
else console.log(list.map((item) => (mode === '--clang-cl' ? `/clang:${item}` : item)).join(' '));
