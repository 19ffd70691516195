// Reads what a run was and how it ended, without its curves.
import { join } from 'node:path';
import { bytesTotalOf } from '../../algorithms/costs.js';
import { refuseData } from '../../data/store/problems.js';
import { compressorName, encodingOf } from '../../plan/compressors.js';
import { Checkpoint, peekAtState } from '../../run/persistence/checkpoint.js';
import { contradictionIn, readConfigFile } from '../../run/persistence/config-file.js';
import { RunFile, runFilesIn } from '../../run/persistence/run-files.js';
import { isIndex, readObject, refuseDamaged, textsIn } from '../../run/persistence/saved-json.js';
import { DIVERGENCE } from '../../run/session/health.js';
import { readBytesAt } from '../../support/output.js';
import { rounded } from '../../support/wording.js';
import { isServed, type RunRecord, type SavedOptions } from '../saved.js';

/** For runs of the first release, which did not count a server's bytes. Undefined where their folder cannot tell. */
export function bytesTotalIn(
  run: Pick<RunRecord, 'given' | 'resolved' | 'summary'>,
  bytesSent: number,
): number | undefined {
  const { resolved, summary } = run;
  if (!isServed(run)) return bytesSent;
  const compress = compressorName.parse(resolved['sync.compress']);
  if (compress === 'none') return 2 * bytesSent;
  const trainable = summary?.parameters;
  const mayFreeze = Object.keys(resolved).some(
    (key) => key.startsWith('model.') && /"frozen"|"learningRate"/.test(JSON.stringify(resolved[key])),
  );
  if (!compress || !isIndex(trainable, Infinity) || mayFreeze) return undefined;
  return bytesTotalOf(bytesSent, {
    protocol: 'server',
    encoding: encodingOf(compress, trainable, false),
    trainable,
    controlVariates: resolved['sync.controlVariates'] === true,
  });
}

type Stop = NonNullable<RunRecord['stop']> & { readonly warnings?: unknown };

async function readStop(path: string): Promise<Stop> {
  const { reason, round, message, warnings } = await readObject(path);
  if (typeof reason !== 'string' || !isIndex(round, Infinity))
    refuseDamaged(path, 'it lacks a reason or a round');
  return { reason, round, message: typeof message === 'string' ? message : undefined, warnings };
}

/**
 * The first release wrote a summary for a loss that had blown up. Drawn weights begin at about a constant
 * prediction's loss, or above it, so the start stands in for that.
 */
function missedBlowUp(
  { resolved }: SavedOptions,
  summary: Record<string, unknown>,
  metricsPath: string,
): Stop | undefined {
  const { warnings, skipped, trainLoss, round } = summary;
  if (warnings !== undefined || skipped || resolved['model.init'] || resolved['model.custom'])
    return undefined;
  const start = Number(/"trainLoss":([^,]+)/.exec(readBytesAt(metricsPath, 0, 100).toString())?.[1]);
  if (!(Number(trainLoss) > DIVERGENCE * start)) return undefined;
  const message = `The training loss grew from ${rounded(start)} to ${rounded(Number(trainLoss))}.`;
  return { reason: 'diverged', round: Number(round), message };
}

function isWhole(path: string): Promise<boolean> {
  return Checkpoint.open(path).then(
    (checkpoint) => checkpoint.close().then(() => true),
    () => false,
  );
}

export async function readRecord(folder: string): Promise<RunRecord> {
  const present = runFilesIn(folder);
  const optional = async <Value>(file: RunFile, read: (path: string) => Promise<Value>) =>
    present.includes(file) ? read(join(folder, file)) : undefined;
  const configPath = join(folder, RunFile.config);
  const options =
    (await optional(RunFile.config, readConfigFile)) ??
    refuseData(
      `${folder} holds no run: it has no ${RunFile.config}. Name the folder that a run was saved in.`,
    );
  const state = await optional(RunFile.checkpoint, peekAtState);
  const contradiction = state && contradictionIn(options, state.options);
  if (contradiction && (await optional(RunFile.checkpoint, isWhole)))
    refuseDamaged(configPath, `it is another run's, since ${contradiction}`);

  const written = await optional(RunFile.summary, readObject);
  const stop =
    (await optional(RunFile.stopped, readStop)) ??
    (written && (await optional(RunFile.metrics, async (path) => missedBlowUp(options, written, path))));
  const summary = stop?.reason === 'diverged' ? undefined : written;
  const sent = Number(summary?.bytesSent);
  return {
    ...options,
    folder,
    summary: summary && {
      ...summary,
      bytesTotal: summary.bytesTotal ?? bytesTotalIn({ ...options, summary }, sent),
    },
    stop: summary ? undefined : stop,
    warnings: textsIn((summary ?? stop ?? state)?.warnings),
    fingerprints: state && { rows: state.fingerprints.data, targets: state.targetsChecksum },
  };
}
