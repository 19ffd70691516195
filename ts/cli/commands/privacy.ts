import { Accountant, noiseFor } from '../../algorithms/privacy/accountant.js';
import { DEFAULT_DELTA, deltaType, epsilonType, noiseType } from '../../algorithms/privacy/limits.js';
import { type OptionType, types } from '../../config/types.js';
import { count } from '../../options/types.js';
import { refuse } from '../../support/errors.js';
import { epsilonText } from '../../support/figures.js';
import { counted, show } from '../../support/wording.js';
import type { DefineCommand } from '../define-command.js';
import { printResult } from '../terminal.js';

export const define: DefineCommand = (command) => {
  command
    .requiredOption('--rate <chance>', "Each node's chance of taking part in a round: participants / nodes")
    .requiredOption('--rounds <count>', 'Rounds of the run')
    .option('--noise <multiplier>', 'The noise, in units of the clipping norm; prints the ε that is spent')
    .option('--epsilon <budget>', 'The ε that may be spent; prints the noise that it needs')
    .option('--delta <chance>', 'The δ at which ε is stated', String(DEFAULT_DELTA))
    .option('--json', 'Print the answer as JSON');

  return async () => {
    const flags = command.opts();
    const read = (name: string, type: OptionType<number>): number =>
      type.parse(flags[name]) ??
      refuse('INVALID_OPTION', `--${name} must be ${type.expects}; got ${show(flags[name])}.`);
    if ((flags.noise === undefined) === (flags.epsilon === undefined))
      refuse('INVALID_OPTION', 'Give either --noise, to find ε, or --epsilon, to find the noise.');
    const [rate, rounds, delta] = [
      read('rate', types.float({ min: 1e-9, max: 1 })),
      read('rounds', count),
      read('delta', deltaType),
    ];
    const noise =
      flags.noise === undefined
        ? (noiseFor(read('epsilon', epsilonType), delta, { rate, rounds }) ??
          refuse('INVALID_OPTION', `--epsilon is ${flags.epsilon}, which no noise is enough for.`))
        : read('noise', noiseType);
    const epsilon = new Accountant(delta).epsilonOf([{ rate, noise, rounds }]);
    printResult(
      flags.json
        ? JSON.stringify(flags.noise === undefined ? { noise } : { epsilon })
        : `With noise ${noise}, ε is ${epsilonText(epsilon)} at δ ${delta} after ${counted(rounds, 'round')} at rate ${rate}.`,
    );
    return 0;
  };
};
