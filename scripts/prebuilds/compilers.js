// The compilers for Linux. They come from conda-forge, so that a prebuild asks no more of its user's
// system than Node does, whichever machine built it.
import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { canRun, root } from '../toolchain.js';
import { execute } from './execute.js';

/** The oldest glibc that Node 20 itself supports. */
export const OLDEST_GLIBC = '2.28';

// The C++ library is linked in and kept private, since the user's may be older. Its reserve for
// exceptions is never freed, so the addon must not be unloaded each time a worker thread ends.
const EXPORTS = fileURLToPath(new URL('exports.map', import.meta.url));
const LINK_FLAGS = `-s -Wl,--version-script="${EXPORTS}" -Wl,-z,nodelete`;

const prefixOf = (name) => join(root, 'build-cmake/compilers', name);

function gcc(machine, subdir, version) {
  const prefix = prefixOf(`gcc-${version}-${machine}-glibc-${OLDEST_GLIBC}`);
  const triple = `${machine}-conda-linux-gnu`;
  const tool = (name) => join(prefix, 'bin', `${triple}-${name}`);
  const libraries = join(prefix, 'lib/gcc', triple);
  return {
    prefix,
    packages: [`gxx_impl_${subdir}=${version}`, `sysroot_${subdir}=${OLDEST_GLIBC}`],
    sysroot: join(prefix, triple, 'sysroot'),
    libraries: () => join(libraries, readdirSync(libraries)[0]),
    objdump: tool('objdump'),
    variables: {
      CC: tool('gcc'),
      CXX: tool('g++'),
      AR: tool('ar'),
      LDFLAGS: `${LINK_FLAGS} -static-libstdc++ -static-libgcc -Wl,--gc-sections`,
    },
    adjust() {
      // The specs file only adds a library search path into the compiler's own folder, which a prebuild must not
      // have.
      rmSync(join(this.libraries(), 'specs'), { force: true });
    },
  };
}

function zigForMusl(version) {
  const prefix = prefixOf(`zig-${version}`);
  const zig = `"${join(prefix, 'bin/zig')}"`;
  return {
    prefix,
    packages: [`zig=${version}`],
    variables: {
      CC: `${zig} cc -target x86_64-linux-musl`,
      CXX: `${zig} c++ -target x86_64-linux-musl`,
      AR: `${zig} ar`,
      CXXFLAGS: '-g0',
      LDFLAGS: LINK_FLAGS,
      ZIG_GLOBAL_CACHE_DIR: join(prefix, 'cache'),
    },
  };
}

/** The kernels are tuned on GCC 12. */
export const GCC_X64 = gcc('x86_64', 'linux-64', '12.4');
export const GCC_ARM64 = gcc('aarch64', 'linux-aarch64', '14.3');
export const ZIG_MUSL = zigForMusl('0.15');

let queue = Promise.resolve();

async function create(compiler) {
  const done = join(compiler.prefix, 'installed');
  if (existsSync(done)) return;
  if (!canRun('micromamba')) {
    throw new Error(
      'micromamba was not found, and the compilers for Linux come from conda-forge through it. ' +
        'Install it (https://mamba.readthedocs.io), and put it on the PATH.',
    );
  }
  console.error(`Fetching ${compiler.packages.join(' and ')}…`);
  rmSync(compiler.prefix, { recursive: true, force: true });
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await execute('micromamba', [
    'create',
    '--yes',
    '--prefix',
    compiler.prefix,
    ...channel,
    ...compiler.packages,
  ]);
  compiler.adjust?.();
  writeFileSync(done, '');
}

/** Fetches compilers one at a time, so that the first can build while the others download. */
export function fetchCompiler(compiler) {
  queue = queue.then(() => create(compiler));
  return queue;
}
