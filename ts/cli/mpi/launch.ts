// --nprocs: starts the same command on this machine through mpiexec.
import { spawn } from 'node:child_process';
import { loadMpi } from '../../cluster/mpi/addon.js';
import { LocalSgdError } from '../../support/errors.js';
import { reasonOf } from '../../support/files.js';
import { exitCodeFor, RELAY_VARIABLE, type Signal, StopRequests } from '../signals.js';
import { withoutExitNotice } from './launcher-output.js';

/**
 * Open MPI would tie each rank to one core, refuse more ranks than cores, refuse the root user of a
 * container, and add a paragraph to our errors. Versions 4 and 5 name the settings differently, and 5
 * has none for the paragraph.
 */
export const OPEN_MPI_DEFAULTS: NodeJS.ProcessEnv = {
  OMPI_MCA_hwloc_base_binding_policy: 'none',
  PRTE_MCA_hwloc_default_binding_policy: 'none',
  OMPI_MCA_rmaps_base_oversubscribe: '1',
  PRTE_MCA_rmaps_default_mapping_policy: ':oversubscribe',
  OMPI_MCA_orte_execute_quiet: '1',
  ...(process.getuid?.() === 0 && { OMPI_ALLOW_RUN_AS_ROOT: '1', OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: '1' }),
};

/**
 * A stream pipeline would stop reading once our own standard error closed, and the launcher's writes would then
 * fail.
 */
async function forwardStderr(messages: AsyncIterable<Buffer>): Promise<void> {
  for await (const text of withoutExitNotice(messages)) process.stderr.write(text);
}

/** Returns the exit code. */
export function launch(ranks: number): Promise<number> {
  const unavailable = (problem: string): LocalSgdError =>
    new LocalSgdError(
      'BACKEND_UNAVAILABLE',
      `--nprocs ${ranks} needs MPI. ${problem}. Or leave it out: one process uses all cores.`,
    );
  // A process that --nprocs started must never launch again, or each would start more without end.
  if (process.env[RELAY_VARIABLE])
    throw unavailable(
      'Its launcher started this process without a rank. Build the addon again, with MPIEXEC set to the right one',
    );
  const mpi = loadMpi();
  if (!mpi.addon) throw unavailable(mpi.problem);
  const command = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  const printsExitNotice = Number(/^Open MPI v(\d+)/.exec(mpi.library)?.[1]) >= 5;
  // On a signal, Open MPI gives ranks one second, too little to save a checkpoint. So the launcher is detached from
  // the terminal, and each signal is relayed as a line on rank 0's standard input.
  const launcher = spawn(mpi.launcher, ['-n', String(ranks), ...command], {
    env: { ...OPEN_MPI_DEFAULTS, ...process.env, [RELAY_VARIABLE]: '1' },
    stdio: ['pipe', 'inherit', printsExitNotice ? 'pipe' : 'inherit'],
    detached: true,
  });
  launcher.stdin?.on('error', () => {});
  if (launcher.stderr) void forwardStderr(launcher.stderr);
  let forcedCode: number | undefined;
  const relay = (name: string): unknown => launcher.stdin?.write(`${name}\n`);
  const onSecond = (name: Signal): void => {
    forcedCode = exitCodeFor(name);
    relay(name);
    launcher.kill('SIGTERM');
  };
  new StopRequests({ onFirst: relay, onSecond }).listen();
  return new Promise((resolve, reject) => {
    launcher.on('error', (cause) =>
      reject(
        unavailable(`Cannot run ${mpi.launcher}: ${reasonOf(cause)}. Put your MPI's mpiexec on the PATH`),
      ),
    );
    // Each launcher has its own code for a rank that was killed, so any code that is not one of ours becomes 1.
    launcher.on('exit', (code) =>
      resolve(forcedCode ?? ([0, 2, 130, 143].includes(code ?? 1) ? Number(code) : 1)),
    );
  });
}
