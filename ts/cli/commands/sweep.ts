import { join } from 'node:path';
import type { Command } from 'commander';
import { type OptionType, types } from '../../config/types.js';
import { SCORES } from '../../report/content.js';
import { MEASURE_NAMES, MEASURES, measureText } from '../../report/measures.js';
import { outcomeOfSweep } from '../../report/of-sweep.js';
import { warningsOf } from '../../report/overlay.js';
import { nameOf, resultsTableOf, type SweepResult } from '../../report/sweep-result.js';
import { LocalSgdError } from '../../support/errors.js';
import type { Warn } from '../../support/warnings.js';
import { counted, grouped, show } from '../../support/wording.js';
import { schemaForAxes } from '../../sweep/algorithms.js';
import { SweepFile } from '../../sweep/files.js';
import { type PreparedSweep, prepareSweep } from '../../sweep/prepare.js';
import { runSweep } from '../../sweep/run.js';
import type { TaskOutcome } from '../../sweep/worker.js';
import type { DefineCommand } from '../define-command.js';
import { downloadDisplay } from '../downloads.js';
import { addTrainingFlags } from '../options.js';
import { Interruption } from '../signals.js';
import { printedWarnings, printJson, printNote, printResult, printWarning, tableOf } from '../terminal.js';

interface OwnFlags {
  readonly seeds?: string;
  readonly rankBy?: string;
  readonly json?: boolean;
  readonly dryRun?: boolean;
}

/**
 * Takes each `--grid` and its words out of the arguments, since commander would merge the words of all of them.
 * The returned list fills in as the command parses.
 */
function takeAxes(command: Command): string[][] {
  const axes: string[][] = [];
  const parseOptions = command.parseOptions.bind(command);
  command.parseOptions = (words) => {
    let axis: string[] | undefined;
    const others = words.filter((word) => {
      if (/^--grid(=|$)/.test(word)) {
        axis = word === '--grid' ? [] : [word.slice('--grid='.length)];
        axes.push(axis);
      } else if (/^-[^\d.]/.test(word)) axis = undefined;
      else axis?.push(word);
      return axis === undefined;
    });
    return parseOptions(others);
  };
  return axes;
}

function parseFlag<Value>(flag: string, type: OptionType<Value>, raw: string | undefined): Value | undefined {
  const value = type.parse(raw);
  if (raw === undefined || value !== undefined) return value;
  throw new LocalSgdError('INVALID_OPTION', `${flag} must be ${type.expects}; got ${show(raw)}.`);
}

function describeSweep({ combinations, seeds, grid, workers, cores }: PreparedSweep): string {
  const duplicates =
    Object.values(grid).reduce((product, { length }) => product * length, 1) - combinations.length;
  return [
    `${counted(combinations.length, 'combination')} × ${counted(seeds.length, 'seed')}: `,
    `${counted(combinations.length * seeds.length, 'run')}, ${workers} at a time on ${counted(cores, 'thread')}.`,
    duplicates > 0 ? ` ${grouped(duplicates)} more of the grid would repeat one of these.` : '',
  ].join('');
}

function describeRun({ summary, failure, wasDone }: TaskOutcome): string {
  const score = SCORES.find((name) => summary?.[name] !== undefined);
  if (!summary || !score) return failure?.message ?? 'done';
  return `${MEASURE_NAMES[score]} ${measureText(score, summary[score] ?? 0)}${wasDone ? ' (done before)' : ''}`;
}

function describeResult(result: SweepResult): string {
  const { head, rows, firstNumeric, notes } = resultsTableOf(result);
  const warnings = warningsOf(result.combinations, nameOf).map((text) => `Warning: ${text}`);
  const saved =
    result.output && `Saved in ${result.output}\nThe report is in ${join(result.output, SweepFile.report)}`;
  const parts = [
    [tableOf([head, ...rows], firstNumeric)],
    notes,
    warnings,
    [outcomeOfSweep(result), ...(saved ? [saved] : [])],
  ];
  return parts
    .filter(({ length }) => length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}

export const define: DefineCommand = (command) => {
  command
    .option('--grid <key> <values...>', 'Try each of these values of an option; repeat it for more options')
    .option('--seeds <count>', 'Run each combination with the seeds 1 to this (default: one seed)')
    .option(
      '--rank-by <field>',
      `${MEASURES.join(', ')} (default: the main score; with --stop-at, the bytes)`,
    )
    .option('--json', 'Print only the results on standard output, as JSON')
    .option('--dry-run', 'Check the options and the data, list the combinations, and stop');
  const readConfig = addTrainingFlags(command);
  const axes = takeAxes(command);

  return async () => {
    const own = command.opts<OwnFlags>();
    const seedCount = parseFlag('--seeds', types.integer({ min: 1 }), own.seeds);
    const rankedBy = parseFlag('--rank-by', types.choice(...MEASURES), own.rankBy);
    if (axes.length === 0 && seedCount === undefined) {
      throw new LocalSgdError(
        'INVALID_OPTION',
        'sweep needs --grid or --seeds, as in --grid algorithm fedavg scaffold --seeds 5.',
      );
    }
    const base = await readConfig(await schemaForAxes(axes));
    // The runs share their data and most options, so each warning is printed only once.
    const warned = new Set<string>();
    const warn: Warn = (_, message) => {
      if (!warned.has(message)) printWarning(message);
      warned.add(message);
    };
    // Until this is done nothing is written, so a signal may just end the process.
    const sweep = await prepareSweep(
      { base, axes, seedCount, rankedBy, earlierWarnings: printedWarnings() },
      warn,
      {
        onDownload: downloadDisplay(),
      },
    );
    printNote(describeSweep(sweep));
    if (own.dryRun) {
      if (own.json)
        printJson(sweep.combinations.map(({ options, sameAs, folder }) => ({ options, sameAs, folder })));
      else printResult(sweep.combinations.map(nameOf).join('\n'));
      return 0;
    }

    const interruption = new Interruption(() =>
      printNote('Stopping at the end of the rounds under way. A second signal stops at once.'),
    );
    interruption.listen();
    const total = sweep.combinations.length * sweep.seeds.length;
    let [ended, finished] = [0, 0];
    const result = await runSweep(sweep, {
      warn,
      signal: interruption.signal,
      onStart: (output) => output && printNote(`Output: ${output}`),
      onRun(name, outcome): void {
        if (outcome.summary) finished++;
        printNote(`[${++ended}/${total}] ${name}: ${describeRun(outcome)}`);
      },
    });
    if (ended < total) {
      const saved = result.output
        ? ` They are saved in ${result.output}; run again with that as the output to go on.`
        : '';
      printNote(`Stopped after ${grouped(ended)} of ${counted(total, 'run')}.${saved}`);
      return interruption.exitCode;
    }
    if (own.json) printJson(result);
    else printResult(describeResult(result));
    if (finished > 0) return 0;
    throw new LocalSgdError('DIVERGED', 'Every run diverged. Try lower learning rates.');
  };
};
