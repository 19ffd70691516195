import { isOnnxPath } from '../../model/architecture.js';
import { exportOnnx } from '../../model/onnx/write/export.js';
import { refuse } from '../../support/errors.js';
import { absolutePath } from '../../support/files.js';
import { show } from '../../support/wording.js';
import type { DefineCommand } from '../define-command.js';
import { addModel } from '../model-and-data.js';
import { printNote, warn } from '../terminal.js';

export const define: DefineCommand = (command) => {
  const read = addModel(command);
  command.requiredOption('-o, --output <file>', 'The .onnx file to write');

  return async () => {
    const { output } = command.opts<{ output: string }>();
    if (!isOnnxPath(output)) refuse('INVALID_OPTION', `--output must end in .onnx; got ${show(output)}.`);
    const path = absolutePath(output);
    await exportOnnx(await read(), path, warn);
    printNote(`Wrote ${path}.`);
    return 0;
  };
};
