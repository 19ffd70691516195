import { score } from '../../predict/answers.js';
import { loss, percent } from '../../support/figures.js';
import { grouped } from '../../support/wording.js';
import type { DefineCommand } from '../define-command.js';
import { addModelAndData } from '../model-and-data.js';
import { printJson, printResult, tableOf, warn } from '../terminal.js';

export const define: DefineCommand = (command) => {
  command.option('--json', 'Print rows, loss and accuracy as JSON');
  const read = addModelAndData(command, true);

  return async () => {
    const { model, examples } = await read();
    const scores = score(model, examples, warn);
    const lines = [
      ['rows', grouped(scores.rows)],
      ['loss', loss(scores.loss)],
    ];
    if (scores.accuracy !== undefined) lines.push(['accuracy', percent(scores.accuracy)]);
    if (command.opts().json) printJson(scores);
    else printResult(tableOf(lines));
    return 0;
  };
};
