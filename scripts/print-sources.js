// Prints one list of native/sources.json for binding.gyp, such as `engine` or `flags avx2`.
// With --clang-cl first, flags are spelled as that driver takes them.
import { readFileSync } from 'node:fs';

const sources = JSON.parse(readFileSync(new URL('../native/sources.json', import.meta.url), 'utf8'));
const words = process.argv.slice(2);
const [prefix, keys] = words[0] === '--clang-cl' ? ['/clang:', words.slice(1)] : ['', words];
const list = keys.reduce((section, key) => section[key], sources);
console.log(list.map((item) => prefix + item).join(' '));
