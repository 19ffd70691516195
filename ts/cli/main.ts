import { Command, CommanderError } from 'commander';
import { completionsOf } from '../config/flag-prefixes.js';
import { type ErrorCode, LocalSgdError, messageOf } from '../support/errors.js';
import { packageVersion } from '../support/package.js';
import { didYouMean, listed, show } from '../support/wording.js';
import type { DefineCommand } from './define-command.js';
import { printError, tableOf } from './terminal.js';

interface Subcommand {
  readonly help: string;
  load(): Promise<{ define: DefineCommand }>;
}

/** A subcommand's module is loaded only when it is called, to keep start-up short. */
const COMMANDS = new Map<string, Subcommand>([
  [
    'train',
    {
      help: 'Train a model across many nodes by local SGD (the default)',
      load: () => import('./commands/train.js'),
    },
  ],
  ['evaluate', { help: 'Score a saved model on data', load: () => import('./commands/evaluate.js') }],
  [
    'predict',
    {
      help: "Write a saved model's prediction for each row, as CSV",
      load: () => import('./commands/predict.js'),
    },
  ],
  [
    'export',
    {
      help: 'Write a saved model as an ONNX file that takes raw rows',
      load: () => import('./commands/export.js'),
    },
  ],
  [
    'average',
    { help: 'Write the weighted average of safetensors files', load: () => import('./commands/average.js') },
  ],
  [
    'sweep',
    {
      help: 'Train for each combination of options and each seed, and rank them',
      load: () => import('./commands/sweep.js'),
    },
  ],
  [
    'prepare',
    {
      help: 'Stream data into a store, which --data maps and need not load',
      load: () => import('./commands/prepare.js'),
    },
  ],
  [
    'partition',
    {
      help: 'Write which rows each node of a run has, for --partition file:PATH',
      load: () => import('./commands/partition.js'),
    },
  ],
  [
    'report',
    {
      help: 'Write a page, a figure or a table of a run, of several or of a sweep',
      load: () => import('./commands/report.js'),
    },
  ],
  [
    'privacy',
    {
      help: 'Find the ε that a private run spends, or the noise that it needs',
      load: () => import('./commands/privacy.js'),
    },
  ],
  [
    'config',
    { help: "Show each option's value and where it came from", load: () => import('./commands/config.js') },
  ],
  [
    'info',
    { help: 'Show which backends and instruction sets work here', load: () => import('./commands/info.js') },
  ],
]);

/** These errors exit with 1. All other codes are faults in the options or the input, and exit with 2. */
const RUN_FAILURES: readonly ErrorCode[] = [
  'DIVERGED',
  'BACKEND_UNAVAILABLE',
  'BACKEND_FAILED',
  'WRITE_FAILED',
  'DOWNLOAD_FAILED',
];

/**
 * Returns a better error if the user abbreviated a flag. Commander suggests only flags that are spelt alike, and
 * reports a missing required flag before an unknown one.
 */
function shortenedFlag(problem: unknown, command: Command): LocalSgdError | undefined {
  const codes = ['commander.unknownOption', 'commander.missingMandatoryOptionValue'];
  if (!(problem instanceof CommanderError) || !codes.includes(problem.code)) return undefined;
  const flag = command.args.find((word) => /^--?[A-Za-z]/.test(word))?.split('=')[0];
  const suggestion = flag && completionsOf(flag, command);
  return suggestion ? new LocalSgdError('UNKNOWN_OPTION', `Unknown flag ${flag}.${suggestion}`) : undefined;
}

async function dispatch(words: readonly string[]): Promise<number> {
  if (words[0] === 'help') return dispatch([...words.slice(1), '--help']);
  const isNamed = words.length > 0 && !words[0].startsWith('-');
  const name = isNamed ? words[0] : 'train';
  const subcommand = COMMANDS.get(name);
  if (!subcommand) {
    const names = [...COMMANDS.keys()];
    const hint =
      didYouMean(name, names) || ` The commands are ${listed(names)}; to train on a file, pass --data.`;
    throw new LocalSgdError('UNKNOWN_OPTION', `Unknown command ${show(name)}.${hint}`);
  }
  const command = new Command(isNamed ? `localsgd ${name}` : 'localsgd')
    .description(subcommand.help)
    .version(packageVersion(), '-V, --version', 'Show the version')
    .helpOption('-h, --help', 'Show this help')
    .exitOverride()
    .configureOutput({ outputError: () => {} });
  if (!isNamed) {
    const rows = [...COMMANDS].map(([other, { help }]) => [`  ${other}`, help]);
    command.usage('[command] [options]').addHelpText('after', `\nCommands:\n${tableOf(rows)}`);
  }
  const action = (await subcommand.load()).define(command);
  try {
    command.parse(words.slice(isNamed ? 1 : 0), { from: 'user' });
  } catch (problem) {
    throw shortenedFlag(problem, command) ?? problem;
  }
  return action();
}

/** Returns the exit code. */
export async function main(words: readonly string[]): Promise<number> {
  try {
    return await dispatch(words);
  } catch (problem) {
    if (problem instanceof CommanderError) {
      if (problem.exitCode === 0) return 0;
      printError(
        `${problem.message
          .replace(/^error: /, '')
          .replace('\n', ' ')
          .replace('--single-dash', '')}; see --help.`,
      );
      return 2;
    }
    printError(messageOf(problem));
    return problem instanceof LocalSgdError && !RUN_FAILURES.includes(problem.code) ? 2 : 1;
  }
}
