// What a Linux prebuild may ask of the system that loads it.
import { OLDEST_GLIBC } from './compilers.js';

const LIBRARIES = {
  glibc: /^(lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux-[\w-]+\.so\.\d)$/,
  musl: /^libc\.so$/,
};

function isOldEnough(version) {
  const [, number] = version.match(/^GLIBC_([\d.]+)$/) ?? [];
  return number !== undefined && number.localeCompare(OLDEST_GLIBC, 'en', { numeric: true }) <= 0;
}

/** Lists what the addon needs beyond those libraries and the oldest glibc. `headers` is the output of `objdump -p`. */
export function excessNeeds(headers, libc) {
  const all = (pattern) => [...headers.matchAll(pattern)].map(([, found]) => found);
  const libraries = all(/^ +NEEDED +(\S+)$/gm);
  if (libraries.length === 0) throw new Error(`objdump listed no libraries:\n${headers}`);
  return [
    ...libraries.filter((name) => !LIBRARIES[libc].test(name)),
    ...all(/^ +0x\w+ 0x\w+ \d+ (\S+)$/gm).filter((version) => libc === 'musl' || !isOldEnough(version)),
    ...all(/^ +R(?:UN)?PATH +(.+)$/gm).map((path) => `the search path ${path}`),
  ];
}
