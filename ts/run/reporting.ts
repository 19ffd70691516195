// A run as the command makes it: however it ends, its folder gets a report.
import { join } from 'node:path';
import type { TrainConfig } from '../config/train-options.js';
import { LocalSgdError, messageOf } from '../support/errors.js';
import { writeAtomically } from '../support/files.js';
import { RunFile } from './folder.js';
import { contactsText } from './recorder.js';
import { type RunHooks, run, type TrainResult } from './run.js';
import type { Session } from './session.js';

export interface ReportingHooks extends RunHooks {
  readonly onReport?: (path: string) => void;
}

async function recordStop(folder: string, session: Session, { code, message }: LocalSgdError): Promise<void> {
  const { round } = session.progress;
  const stop = code === 'DIVERGED' ? { reason: 'diverged', round, message } : { reason: 'signal', round };
  await writeAtomically(join(folder, RunFile.stopped), `${JSON.stringify(stop)}\n`);
  if (code === 'DIVERGED' && session.job.sync.protocol === 'gossip')
    await writeAtomically(join(folder, RunFile.contacts), contactsText(session));
}

async function writeReport(folder: string): Promise<string> {
  const [{ readRun }, { contentOfRun }, { pageOf }] = await Promise.all([
    import('./saved-run.js'),
    import('../report/of-run.js'),
    import('../report/html.js'),
  ]);
  const path = join(folder, RunFile.report);
  await writeAtomically(path, pageOf(contentOfRun(await readRun(folder))));
  return path;
}

export async function runAndReport(config: TrainConfig, hooks: ReportingHooks): Promise<TrainResult> {
  let started: { readonly session: Session; readonly folder: string } | undefined;
  const onStart = (session: Session, folder: string | undefined): void => {
    if (folder !== undefined) started = { session, folder };
    hooks.onStart?.(session, folder);
  };
  const report = async (stop?: LocalSgdError): Promise<void> => {
    if (!started) return;
    try {
      if (stop) await recordStop(started.folder, started.session, stop);
      const path = await writeReport(started.folder);
      hooks.onReport?.(path);
    } catch (problem) {
      // The run's own outcome matters more, and `localsgd report` can try again.
      hooks.warn('TRAINING', `No report was written. ${messageOf(problem)}`);
    }
  };
  try {
    const result = await run(config, { ...hooks, onStart });
    await report();
    return result;
  } catch (problem) {
    if (problem instanceof LocalSgdError && ['DIVERGED', 'ABORTED'].includes(problem.code))
      await report(problem);
    throw problem;
  }
}
