import { isAbsolute, relative } from 'node:path';
import type { Label } from '../../data/rows/examples.js';
import { answerOf, outputsOf, probabilitiesOf } from '../../predict/answers.js';
import { csvCell } from '../../support/csv.js';
import type { DefineCommand } from '../define-command.js';
import { addModelAndData } from '../model-and-data.js';
import { printable, warn, writeResult } from '../terminal.js';

const CHUNK_CHARACTERS = 1 << 16;

function cellOf(value: Label): string {
  return csvCell(typeof value === 'string' && process.stdout.isTTY ? printable(value) : value);
}

export const define: DefineCommand = (command) => {
  const read = addModelAndData(command, false);

  return async () => {
    const { model, examples } = await read();
    const { classes, targetNames } = model.preprocessing;
    const header =
      targetNames.length > 1
        ? targetNames.map((name) => `prediction_${name}`)
        : ['prediction', ...(classes ?? []).map((label) => `p_${label}`)];
    // Paths were made absolute for reading, and are printed as the user wrote them.
    const isRelative = !command.args.slice(1).some(isAbsolute);
    const files = examples.files?.map((file) =>
      isRelative && isAbsolute(file) ? relative('.', file) : file,
    );
    let text = `${[...(files ? ['file'] : []), ...header].map(cellOf).join()}\n`;
    let row = 0;
    for (const outputs of outputsOf(model, examples, warn)) {
      const answer = answerOf(model.preprocessing, outputs);
      if (files) text += `${cellOf(files[row++])},`;
      text += `${classes ? [cellOf(answer as Label), probabilitiesOf(outputs)].join() : answer}\n`;
      if (text.length < CHUNK_CHARACTERS) continue;
      if (!(await writeResult(text))) return 0;
      text = '';
    }
    await writeResult(text);
    return 0;
  };
};
