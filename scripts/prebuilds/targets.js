// What `npm run prebuilds` can make on this machine. Each target's `build` resolves to a new addon,
// and `file` is its place in the package.
import { cpSync, readdirSync, rmSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { canRun, folderOfHeaders, root } from '../toolchain.js';
import { fetchCompiler, GCC_ARM64, GCC_X64, ZIG_MUSL } from './compilers.js';
import { execute } from './execute.js';

const GYP_INPUTS = ['package.json', 'binding.gyp', 'native', 'scripts/print-sources.js'];

const folderOf = (name) => join(root, 'build-cmake/prebuilds', name);

/** Builds in a copy of the sources, since node-gyp would otherwise replace the developer's own build. */
async function prebuildify({ name, arch, libc, file }, variables) {
  const folder = folderOf(name);
  rmSync(folder, { recursive: true, force: true });
  for (const input of GYP_INPUTS) cpSync(join(root, input), join(folder, input), { recursive: true });
  const words = [
    join(root, 'node_modules/prebuildify/bin.js'),
    ...['--cwd', folder, '--target', process.versions.node, '--arch', arch],
    ...(libc ? ['--libc', libc, '--tag-libc'] : ['--strip']),
  ];
  const environment = { JOBS: 'max', npm_config_nodedir: folderOfHeaders(), ...variables };
  await execute(process.execPath, words, environment);
  return join(folder, file);
}

function glibcTarget(arch, compiler) {
  let built;
  return {
    name: `linux-${arch}`,
    file: `prebuilds/linux-${arch}/localsgd.glibc.node`,
    arch,
    libc: 'glibc',
    objdump: compiler.objdump,
    build() {
      built ??= fetchCompiler(compiler).then(() => prebuildify(this, compiler.variables));
      return built;
    },
  };
}

const x64 = glibcTarget('x64', GCC_X64);

/** The kernels call only memset and libm, so the musl build links the ones that GCC compiled, and keeps their speed. */
const musl = {
  name: 'linux-x64-musl',
  file: 'prebuilds/linux-x64/localsgd.musl.node',
  arch: 'x64',
  libc: 'musl',
  objdump: GCC_X64.objdump,
  async build() {
    await Promise.all([x64.build(), fetchCompiler(ZIG_MUSL)]);
    const kernels = readdirSync(join(folderOf(x64.name), 'build/Release'))
      .filter((name) => /^kernels_.*\.a$/.test(name))
      .map((name) => `../../${x64.name}/build/Release/${name}`);
    return prebuildify(this, { ...ZIG_MUSL.variables, GYP_DEFINES: `built_kernels='${kernels.join(' ')}'` });
  },
};

/**
 * The CUDA addon gets a folder of its own, since node-gyp-build would load it as the engine from a platform's
 * folder.
 */
const cuda = {
  name: 'cuda',
  file: 'prebuilds/cuda-linux-x64/localsgd-cuda.node',
  libc: 'glibc',
  objdump: GCC_X64.objdump,
  missing: () =>
    canRun(process.env.CUDACXX ?? 'nvcc') ? undefined : 'nvcc is not on the PATH or in CUDACXX',
  async build() {
    if (!canRun('cmake')) throw new Error('cmake was not found. Install CMake 3.25 or later.');
    await fetchCompiler(GCC_X64);
    // `npm run build:cuda` uses this folder too, so the checks that read it test the addon that is shipped.
    const folder = 'build-cmake/cuda';
    const words = [
      join(root, 'node_modules/cmake-js/bin/cmake-js'),
      ...['rebuild', '--out', folder, '--parallel', String(availableParallelism())],
      ...['--CDLOCALSGD_CUDA=ON', '--CDLOCALSGD_WERROR=ON', '--cxx', GCC_X64.variables.CXX],
    ];
    await execute(process.execPath, words, { ...GCC_X64.variables, CUDAHOSTCXX: GCC_X64.variables.CXX });
    return join(root, folder, 'localsgd-cuda.node');
  },
};

/** macOS and Windows build for themselves, with the system's compiler. */
const host = {
  name: `${process.platform}-${process.arch}`,
  file: `prebuilds/${process.platform}-${process.arch}/localsgd.node`,
  arch: process.arch,
  build: () => prebuildify(host),
};

export function targetsHere() {
  if (process.platform !== 'linux') return [host];
  if (process.arch !== 'x64') throw new Error('The prebuilds for Linux are made on x64. Run this there.');
  return [x64, cuda, glibcTarget('arm64', GCC_ARM64), musl];
}
