import { types } from '../../config/types.js';
import { averageFiles } from '../../model/averaging/average-files.js';
import { LocalSgdError } from '../../support/errors.js';
import { absolutePath } from '../../support/files.js';
import { counted, grouped, show } from '../../support/wording.js';
import type { DefineCommand } from '../define-command.js';
import { printNote, warn } from '../terminal.js';

export const define: DefineCommand = (command) => {
  command
    .argument('<files...>', 'Safetensors files or run folders, two or more')
    .option('--weights <numbers>', 'One for each file, such as its row count (default: all equal)')
    .requiredOption('-o, --output <file>', 'Where to write the average');

  return async () => {
    const paths = command.args.map((path) => absolutePath(path));
    const own = command.opts<{ weights?: string; output: string }>();
    if (paths.length < 2)
      throw new LocalSgdError('INVALID_OPTION', 'average needs two or more files; got one.');
    const weights =
      own.weights === undefined
        ? paths.map(() => 1)
        : types.list(types.float({ min: 0, max: 1e300 })).parse(own.weights);
    if (weights?.length !== paths.length || !weights.some((weight) => weight > 0)) {
      throw new LocalSgdError(
        'INVALID_OPTION',
        `--weights must give each of the ${paths.length} files a number, 0 or more and not all 0; got ${show(own.weights)}.`,
      );
    }
    const output = absolutePath(own.output);
    const { averaged, copied } = await averageFiles(paths, weights, output, warn);
    const rest = copied > 0 ? `, and ${grouped(copied)} copied` : '';
    printNote(`Wrote ${output}: ${counted(averaged, 'tensor')} averaged over ${paths.length} files${rest}.`);
    return 0;
  };
};
