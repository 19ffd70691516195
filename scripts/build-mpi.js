// `npm run build:mpi`: the MPI addon, against the MPI whose C wrapper is MPICC, else `mpicc`.
// Further arguments go to cmake-js.
import { spawnSync } from 'node:child_process';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { basename, delimiter, dirname, join, resolve } from 'node:path';
import { build, root } from './toolchain.js';

const INSTALL_CURE =
  'Install MPICH or Open MPI with its headers (`apt install mpich libmpich-dev`, or `conda install -c conda-forge mpich`), ' +
  "or load your cluster's MPI module.";

/** Resolves a path from where the user ran npm, which itself runs scripts in the package's folder. */
const fromCaller = (path) => resolve(process.env.INIT_CWD ?? '.', path);

function find(program) {
  const places = program.includes('/')
    ? [fromCaller(program)]
    : (process.env.PATH ?? '').split(delimiter).map((folder) => resolve(folder, program));
  return places.find(existsSync);
}

/** Prefers the launcher beside the compiler, since another MPI's would start processes that do not find each other. */
function launcherFor(compiler) {
  const name = basename(compiler);
  const siblings = name.includes('mpi') ? [join(dirname(compiler), name.replace(/mpi\w*/, 'mpiexec'))] : [];
  // Cray's wrapper is plain `cc`, and its system may have only Slurm's launcher or Cray's own. All take -n.
  return [...siblings, 'mpiexec', 'srun', 'aprun'].map(find).find(Boolean);
}

function compileMpiAddon() {
  const { MPICC, MPIEXEC, LOCALSGD_MPI_BUILD } = process.env;
  const compiler = find(MPICC || 'mpicc');
  if (!compiler) throw new Error(`${MPICC || 'mpicc'} was not found. ${INSTALL_CURE}`);
  if (!find('cmake')) throw new Error('cmake was not found. Install CMake 3.19 or later.');
  const launcher = MPIEXEC ? find(MPIEXEC) : launcherFor(compiler);
  if (MPIEXEC && !launcher) throw new Error(`MPIEXEC is ${MPIEXEC}, which was not found.`);

  const folder = LOCALSGD_MPI_BUILD ? fromCaller(LOCALSGD_MPI_BUILD) : join(root, 'build-cmake/mpi');
  // CMake's cache would keep the previous MPI. The folder may be the user's, so nothing else is deleted.
  for (const name of ['CMakeCache.txt', 'CMakeFiles'])
    rmSync(join(folder, name), { recursive: true, force: true });
  console.error(`Compiling the MPI addon with ${compiler}…`);
  // An installed package has no cmake-js of its own, so npx fetches it there.
  const { status, stdout, stderr, error } = spawnSync(
    'npx',
    [
      ...['--yes', 'cmake-js@8', 'build', '--out', folder, '--parallel', String(availableParallelism())],
      ...['--CDLOCALSGD_MPI=ON', `--CDMPI_C_COMPILER=${compiler}`, ...process.argv.slice(2)],
    ],
    { cwd: root, encoding: 'utf8' },
  );
  if (status !== 0) {
    const cure = /Could NOT find MPI/.test(stdout + stderr) ? INSTALL_CURE : 'It needs a C++20 compiler.';
    throw new Error(`${error?.message ?? stdout + stderr}\nThe MPI addon was not built. ${cure}`);
  }
  writeFileSync(join(folder, 'launcher.json'), JSON.stringify({ path: launcher }));
  console.error(`Built in ${folder}.${launcher ? ` Its launcher is ${launcher}.` : ''}`);
}

build(compileMpiAddon);
