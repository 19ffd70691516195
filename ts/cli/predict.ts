import type { Label } from '../data/examples.js';
import { answerOf, outputsOf, probabilitiesOf } from '../model/answers.js';
import { csvCell } from '../support/csv.js';
import { errnoOf, writeFailure } from '../support/files.js';
import type { Define } from './main.js';
import { addModelAndData, warn } from './model-and-data.js';
import { printable } from './terminal.js';

const CHUNK_CHARACTERS = 1 << 16;

function cellOf(value: Label): string {
  return csvCell(typeof value === 'string' && process.stdout.isTTY ? printable(value) : value);
}

/** False once the reader has gone, as `head` does. */
function write(text: string): Promise<boolean> {
  return new Promise((resolve, reject) => {
    process.stdout.write(text, (problem) => {
      if (problem && errnoOf(problem) !== 'EPIPE') reject(writeFailure('the predictions', problem));
      else resolve(!problem);
    });
  });
}

export const define: Define = (command) => {
  const read = addModelAndData(command, false);

  return async () => {
    const { model, examples } = await read();
    const { classes, targetNames } = model.preprocessing;
    const header =
      targetNames.length > 1
        ? targetNames.map((name) => `prediction_${name}`)
        : ['prediction', ...(classes ?? []).map((label) => `p_${label}`)];
    let text = `${header.map(cellOf).join()}\n`;
    for (const outputs of outputsOf(model, examples, warn)) {
      const answer = answerOf(model.preprocessing, outputs);
      text += `${classes ? [cellOf(answer as Label), probabilitiesOf(outputs)].join() : answer}\n`;
      if (text.length < CHUNK_CHARACTERS) continue;
      if (!(await write(text))) return 0;
      text = '';
    }
    await write(text);
    return 0;
  };
};
