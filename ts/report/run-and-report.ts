// Trains as the command does: however the run ends, its folder gets a report.
import type { TrainConfig } from '../options/train-options.js';
import type { RunFolder } from '../run/persistence/folder/run-folder.js';
import { RunFile } from '../run/persistence/run-files.js';
import { type RunHooks, run, type TrainResult } from '../run/run.js';
import { messageOf } from '../support/errors.js';

interface ReportingHooks extends RunHooks {
  readonly onReport?: (path: string) => void;
}

async function writeReport(folder: RunFolder): Promise<void> {
  const [{ readRun }, { contentOfRun }, { pageOf }] = await Promise.all([
    import('./read/run.js'),
    import('./of-run.js'),
    import('./html.js'),
  ]);
  await folder.write(RunFile.report, pageOf(contentOfRun(await readRun(folder.path))));
}

export function runAndReport(config: TrainConfig, hooks: ReportingHooks): Promise<TrainResult> {
  const onSaved = async (folder: RunFolder): Promise<void> => {
    try {
      await writeReport(folder);
      hooks.onReport?.(folder.pathOf(RunFile.report));
    } catch (problem) {
      // The run's own outcome matters more, and `localsgd report` can try again.
      hooks.warn('TRAINING', `No report was written. ${messageOf(problem)}`);
    }
  };
  return run(config, { ...hooks, onSaved });
}
