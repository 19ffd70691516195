import { spawnSync } from 'node:child_process';

/** Compilers fuse multiplies and adds in different places, so native bits are pinned for each by itself. */
export function pinName(engine) {
  if (engine === 'js') return engine;
  const { stdout = '' } = spawnSync(`${process.env.CXX ?? 'c++'} -dM -E -x c++ /dev/null`, {
    shell: true,
    encoding: 'utf8',
  });
  const [clang, gcc] = ['__clang_major__', '__GNUC__'].map((name) => stdout.match(`${name} (\\d+)`)?.[1]);
  return `${engine}, ${clang ? `clang ${clang}` : `gcc ${gcc}`}`;
}
