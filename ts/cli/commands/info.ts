import { chooseInstructionSet, loadAddon } from '../../backend/addon.js';
import { loadCuda } from '../../backend/cuda.js';
import { loadMpi } from '../../cluster/mpi/addon.js';
import { availableCores } from '../../support/machine/cores.js';
import { packageVersion } from '../../support/package.js';
import { byteSize } from '../../support/wording.js';
import type { DefineCommand } from '../define-command.js';
import { printJson, printResult, tableOf } from '../terminal.js';

export const define: DefineCommand = (command) => {
  command.option('--json', 'Print the same as JSON');

  return async () => {
    const { addon, problem } = loadAddon();
    const cuda = loadCuda();
    const mpi = loadMpi();
    const info = {
      version: packageVersion(),
      node: process.versions.node,
      platform: `${process.platform}-${process.arch}`,
      backends: [...(addon ? ['cpu'] : []), ...(cuda.addon ? ['cuda'] : []), 'js'],
      instructionSet: addon ? chooseInstructionSet(addon) : null,
      instructionSets: addon?.instructionSets ?? [],
      threads: availableCores(),
      gpus: cuda.gpu ? [cuda.gpu] : [],
      mpi: mpi.addon ? { library: mpi.library, launcher: mpi.launcher } : null,
      unavailable: {
        ...(problem && { cpu: `${problem}.` }),
        ...(cuda.problem && { cuda: `${cuda.problem}.` }),
        ...(mpi.problem && { mpi: `${mpi.problem}.` }),
      },
    };
    if (command.opts().json) {
      printJson(info);
      return 0;
    }
    printResult(
      tableOf([
        ['localsgd', `${info.version}, on Node ${info.node}, ${info.platform}`],
        ['Backends', info.backends.join(', ')],
        ...(addon
          ? [
              [
                'Instruction set',
                `${info.instructionSet} (LOCALSGD_ISA can choose from ${info.instructionSets.join(', ')})`,
              ],
            ]
          : []),
        ['Threads', String(info.threads)],
        ...info.gpus.map(({ name, memoryBytes }) => [
          'GPU',
          `${name}, ${byteSize(memoryBytes)}; --backend cuda uses it`,
        ]),
        ...(info.mpi ? [['MPI', `${info.mpi.library}; --nprocs or ${info.mpi.launcher} uses it`]] : []),
        ...Object.entries(info.unavailable).map(([name, reason]) => [`No ${name}`, reason]),
      ]),
    );
    return 0;
  };
};
