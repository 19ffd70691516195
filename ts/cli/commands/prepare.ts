import { Priority } from '../../config/layer.js';
import type { Manifest } from '../../data/store/manifest.js';
import { optionsInForce } from '../../options/in-force.js';
import type { TrainConfig } from '../../options/train-options.js';
import { resolveWithInit } from '../../run/setup/init.js';
import { prepareStore } from '../../run/setup/prepare-store.js';
import { LocalSgdError } from '../../support/errors.js';
import { sum } from '../../support/numbers.js';
import { byteSize, commandLine, counted, grouped, listed, show } from '../../support/wording.js';
import type { DefineCommand } from '../define-command.js';
import { downloadDisplay } from '../downloads.js';
import { requireSingleProcess } from '../mpi/launched.js';
import { addTrainingFlags } from '../options.js';
import { Interruption } from '../signals.js';
import { printNote, printResult, printWarning, warn } from '../terminal.js';

const REDRAW_MS = 100;
/** When the output is no terminal, a line is printed this often. */
const LOG_MS = 5000;

/** The flags that decide what is stored. The others are accepted, so that one list of flags serves a run too. */
const OWN_KEYS =
  /^(output|overwrite|data\.(train|target|features|ignore|categorical|missingValues|partition|shape|format|encoding|header|delimiter|skipRows|mirror|cache|edition))$/;
const OWN_FLAGS =
  /^--(config|output|overwrite|data|target|features|ignore|categorical|missing-values|partition|shape|format|encoding|(no-)?header|delimiter|skip-rows|mirror|cache|version)$/;

/** Only a partition that reads names from the data is stored, and only image files are given a shape. */
function warnOfRunFlags(config: TrainConfig, keys: readonly string[], { train }: Manifest): void {
  const isStored = (key: string): boolean =>
    key === 'data.partition'
      ? train.groups !== undefined && /^(column:|files|natural)/.test(config.get(key))
      : key === 'data.shape'
        ? train.features.kind === 'array' && train.features.isDecoded === true
        : OWN_KEYS.test(key);
  const unused = keys.filter(
    (key) => config.setting(key as never).priority === Priority.flag && !isStored(key),
  );
  if (unused.length > 0)
    printWarning(
      `A store does not keep ${listed(unused)}. Give ${unused.length > 1 ? 'them' : 'it'} to each run.`,
    );
}

function progressLine(): { show(text: () => string): void; clear(): void } {
  const isTerminal = process.stderr.isTTY === true && process.env.TERM !== 'dumb';
  let shownAt = performance.now();
  return {
    show(text: () => string): void {
      if (performance.now() - shownAt < (isTerminal ? REDRAW_MS : LOG_MS)) return;
      shownAt = performance.now();
      // The cursor returns to the line's start, so that the next output overwrites it.
      if (isTerminal) process.stderr.write(`\x1b[K${text()}\r`);
      else printNote(text());
    },
    clear: () => isTerminal && process.stderr.write('\x1b[K'),
  };
}

function describe({ train, test, files }: Manifest): string {
  const { features, targets, groups } = train;
  const width =
    features.kind === 'sparse'
      ? `sparse, with ${features.largestIndex < 0 ? 'no features' : `indices up to ${grouped(features.largestIndex)}`}`
      : `of ${counted(features.kind === 'table' ? features.layout.features.length : features.width, 'feature')}`;
  const nodes = groups?.labels ? `, in ${counted(groups.labels.length, 'node')}` : '';
  const bytes = byteSize(sum(Object.values(files).map((file) => file.bytes)));
  return `${counted(train.rows, 'row')}${test ? ` and ${counted(test.rows, 'test row')}` : ''}, ${width}${nodes}, with the target ${listed(targets.map(({ name }) => show(name)))}: ${bytes}.`;
}

export const define: DefineCommand = (command) => {
  const readConfig = addTrainingFlags(command);
  for (const flag of command.options) {
    if (!OWN_FLAGS.test(flag.long ?? '')) flag.hideHelp();
    if (flag.long === '--output') flag.description = 'The folder to write the store in';
    if (flag.long === '--data') flag.description = 'The rows: whatever --data takes in a run';
    if (flag.long === '--overwrite') flag.description = 'Replace a store that is there';
    if (flag.long === '--partition')
      flag.description = 'column:NAME or files, to keep which node each row belongs to';
    if (flag.long === '--shape') flag.description = 'What image files are resized to, as in 3,32,32';
  }

  return async () => {
    requireSingleProcess(command.name());
    const config = await readConfig();
    const folder = config.get('output');
    // An `output` in a config file or a variable is meant for a run's folder.
    if (!folder || config.setting('output').priority !== Priority.flag)
      throw new LocalSgdError(
        'INVALID_OPTION',
        '--output is required: name the folder to write, as in -o store.',
      );
    const { spec } = await resolveWithInit(optionsInForce(config, warn), warn);
    if (!spec.origins.isGiven('data.train'))
      throw new LocalSgdError('INVALID_OPTION', '--data is required: name the rows to store.');
    const [interruption, progress] = [new Interruption(() => {}), progressLine()];
    const { signal } = interruption;
    interruption.listen();
    try {
      const manifest = await prepareStore(
        spec.data,
        folder,
        config.setting('overwrite').priority === Priority.flag && config.get('overwrite'),
        {
          signal,
          warn,
          onDownload: downloadDisplay(),
          onRows: (done, expected) =>
            progress.show(
              () =>
                `${grouped(done)} rows${expected > done ? ` of about ${grouped(Number(expected.toPrecision(2)))}` : ''}`,
            ),
          onHashing: () => progress.show(() => 'Taking checksums'),
        },
      ).finally(progress.clear);
      warnOfRunFlags(config, spec.keys, manifest);
      printResult(`${describe(manifest)}\nTrain on the store with ${commandLine(['--data', folder])}`);
      return 0;
    } catch (problem) {
      if (!signal.aborted) throw problem;
      printNote('Stopped. No store was written.');
      return interruption.exitCode;
    }
  };
};
