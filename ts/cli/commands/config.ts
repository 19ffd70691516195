import { defaultTextOf } from '../../config/flags.js';
import { optionsInForce } from '../../options/in-force.js';
import type { TrainConfig, TrainKey } from '../../options/train-options.js';
import { optionText } from '../../report/options.js';
import { LocalSgdError } from '../../support/errors.js';
import type { DefineCommand } from '../define-command.js';
import { addTrainingFlags } from '../options.js';
import { printJson, printResult, printWarning, tableOf, warn } from '../terminal.js';

/** A conflict that would stop a run is only a warning here, since people use this command to find its source. */
function inForceOrWarn(config: TrainConfig): TrainConfig {
  try {
    return optionsInForce(config, warn);
  } catch (problem) {
    if (!(problem instanceof LocalSgdError)) throw problem;
    printWarning(`A run would be refused: ${problem.message}`);
    return config;
  }
}

export const define: DefineCommand = (command) => {
  command.option('--json', 'Print the hash and the options as JSON');
  const readConfig = addTrainingFlags(command);

  return async () => {
    const config = await readConfig();
    const inForce = inForceOrWarn(config);
    const options = [...config.schema.options].map(([name, option]) => {
      const key = name as TrainKey;
      const isIgnored = config.isSet(key) && !inForce.isSet(key);
      const shown = isIgnored ? config : inForce;
      return { key, option, value: shown.get(key), source: shown.source(key), isIgnored };
    });
    if (command.opts().json) {
      const entries = options.map(({ key, option, value, source, isIgnored }) => [
        key,
        { value: value ?? null, source, help: option.help, ...(isIgnored && { ignored: true }) },
      ]);
      printJson({ hash: config.hash(), options: Object.fromEntries(entries) });
      return 0;
    }
    const rows = options.map(({ key, option, value, source, isIgnored }) => [
      key,
      value === undefined ? `(${defaultTextOf(option) ?? 'unset'})` : optionText(value),
      isIgnored ? `${source}; ignored in this run` : source,
    ]);
    const lines = tableOf(rows).split('\n');
    printResult(lines.map((line, index) => `${line}\n    ${options[index]?.option.help ?? ''}`).join('\n'));
    printResult(`\nHash of the options that affect results: ${config.hash()}`);
    return 0;
  };
};
