import { formatOf, stringifyTree } from '../config/formats.js';
import type { TrainConfig } from '../config/train-options.js';
import { runAndReport } from '../run/reporting.js';
import { type RunHooks, rehearse } from '../run/run.js';
import { savedConfig } from '../run/saved-config.js';
import type { Session } from '../run/session.js';
import { LocalSgdError } from '../support/errors.js';
import { absolutePath, requireWritable, writeAtomically } from '../support/files.js';
import { describeProfile, describeResult } from './closing.js';
import { downloadDisplay } from './downloads.js';
import { ALONE, isOneOfSeveral, type Role } from './launched.js';
import type { Define } from './main.js';
import { addTrainingFlags } from './options.js';
import { ProgressDisplay } from './progress.js';
import { describeSettings } from './settings.js';
import { Interruption } from './signals.js';
import { printJson, printNote, printResult, printWarning } from './terminal.js';

interface OwnFlags {
  readonly json?: boolean;
  readonly dryRun?: boolean;
  readonly dumpConfig?: string;
}

async function dumpConfig(session: Session, destination: string): Promise<void> {
  const tree = savedConfig(session);
  if (destination === '-') return printJson(tree);
  const path = absolutePath(destination);
  const format = formatOf(path) ?? 'json';
  if (format === 'ini')
    throw new LocalSgdError(
      'INVALID_OPTION',
      `--dump-config writes .json, .yaml or .toml files; got ${destination}.`,
    );
  await requireWritable(path);
  await writeAtomically(path, await stringifyTree(tree, format));
}

/** Gives the exit code. */
async function train(config: TrainConfig, own: OwnFlags, { rank, perform }: Role): Promise<number> {
  let display: ProgressDisplay | undefined;
  let isServed = false;
  const note = (text: string, print: (text: string) => void = printNote): void => {
    display?.clear();
    print(text);
  };
  const hooks: RunHooks = {
    warn: (_, message) => note(message, printWarning),
    onDownload: downloadDisplay(),
    async onReady(session: Session): Promise<void> {
      if (own.dumpConfig !== undefined) await dumpConfig(session, own.dumpConfig);
      if (own.dryRun) note(describeSettings(session));
    },
    onStart(session: Session, output: string | undefined): void {
      note(`${describeSettings(session, output)}\n`);
      isServed = session.job.sync.protocol === 'server';
      display = new ProgressDisplay(session.progress.round, session.job.rounds);
    },
    onMetrics: (metrics) => display?.showMetrics(metrics),
    onRound: (round) => display?.showRound(round),
    onProfile: (table, tracePath) => note(`${describeProfile(table, tracePath)}\n`),
  };
  if (own.dryRun) {
    await perform(config, hooks, rehearse);
    return 0;
  }

  const interruption = new Interruption(() =>
    note('Stopping at the end of this round. A second signal stops at once.'),
  );
  if (rank === 0) interruption.followRelay();
  try {
    const onReport = (path: string): void => note(`The report is in ${path}`);
    const result = await perform(
      config,
      { ...hooks, signal: interruption.signal, defaultParent: 'runs' },
      (_, all) => runAndReport(config, { ...all, onReport }),
    ).finally(() => display?.clear());
    if (rank > 0) return 0;
    if (own.json) printJson(result.summary);
    else (own.dumpConfig === '-' ? printNote : printResult)(describeResult(result, isServed));
    const { samplesPerSecond } = result.summary;
    if (own.json && samplesPerSecond !== undefined)
      printNote(`Throughput: ${Math.round(samplesPerSecond)} rows/s.`);
    return 0;
  } catch (problem) {
    if (!(problem instanceof LocalSgdError && problem.code === 'ABORTED')) throw problem;
    printNote(problem.message);
    // MPICH joins the bits of all ranks' exit codes.
    return rank === 0 ? interruption.exitCode : 0;
  }
}

export const define: Define = (command) => {
  command
    .option('--json', 'Print only the summary on standard output, as JSON')
    .option('--dry-run', 'Check the options and the data, show the settings, and stop')
    .option(
      '--dump-config <file>',
      'Write what config.json would hold, as .json, .yaml or .toml; - prints it',
    );
  const readConfig = addTrainingFlags(command);

  return async () => {
    const own = command.opts<OwnFlags>();
    if (own.dumpConfig === '-' && own.json && !own.dryRun) {
      throw new LocalSgdError(
        'INVALID_OPTION',
        '--json and --dump-config - both need standard output. Dump to a file, or add --dry-run.',
      );
    }
    if (isOneOfSeveral()) {
      const { asRank } = await import('./ranks.js');
      return asRank(readConfig, (config, role) => train(config, own, role));
    }
    const config = await readConfig();
    const nprocs = config.get('nprocs');
    return nprocs > 1 ? (await import('./launch.js')).launch(nprocs) : train(config, own, ALONE);
  };
};
