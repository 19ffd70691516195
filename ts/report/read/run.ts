// Reads a run's folder back. People copy, trim and edit these, so every file is checked.

import { readdir, readFile } from 'node:fs/promises';
import type { Contact } from '../../algorithms/round/contacts.js';
import { MOST_PAIRS } from '../../algorithms/round/contacts.js';
import { refuseData } from '../../data/rows/errors.js';
import { Checkpoint } from '../../run/persistence/checkpoint/checkpoint.js';
import { readContactsFile } from '../../run/persistence/contacts-file.js';
import { readNodesFile } from '../../run/persistence/read-nodes-file.js';
import { RunFile } from '../../run/persistence/run-files.js';
import { refuseDamaged } from '../../run/persistence/saved-json.js';
import { readFailure } from '../../support/files.js';
import { CurveBuilder } from '../curves.js';
import type { SavedRun } from '../saved.js';
import { SavedFiles } from './files.js';
import { bytesTotalIn, readRecord } from './record.js';

function readBytes(path: string): Promise<Buffer> {
  return readFile(path).catch((cause) => Promise.reject(readFailure(path, cause)));
}

function readMetrics(bytes: Buffer, path: string, isFinished: boolean): CurveBuilder {
  let line = 0;
  const refuse = (problem: string): never => refuseDamaged(`${path}, line ${line},`, problem);
  const builder = new CurveBuilder(refuse);
  for (let at = 0, end = 0; at < bytes.length; at = end + 1) {
    line++;
    end = bytes.indexOf('\n', at);
    if (end < 0) end = bytes.length;
    const text = bytes.toString('utf8', at, end).trim();
    if (text === '') continue;
    let parsed: unknown;
    try {
      parsed = JSON.parse(text);
    } catch {
      // A run that is alive, or was killed, may be in the middle of its last line.
      if (end === bytes.length && line > 1 && !isFinished) break;
      refuse('it is not JSON in UTF-8');
    }
    builder.add(parsed);
  }
  return builder;
}

/** Reads the metrics and the contacts from the checkpoint, for a folder that was trimmed to what resuming needs. */
async function readCheckpoint(
  path: string,
  nodes: number,
): Promise<{ metrics: Buffer; contacts: Contact[] }> {
  const checkpoint = await Checkpoint.open(path);
  try {
    return { metrics: await checkpoint.readMetricsText(), contacts: await checkpoint.readContacts(nodes) };
  } finally {
    await checkpoint.close();
  }
}

export async function readRun(folder: string): Promise<SavedRun> {
  await readdir(folder).catch((cause) => Promise.reject(readFailure(folder, cause)));
  const files = new SavedFiles(folder);
  const record = await readRecord(files);
  const { resolved, summary } = record;
  const nodes = Number(resolved.nodes);
  const metricsPath =
    files.pathOf(RunFile.metrics) ?? files.pathOf(RunFile.checkpoint) ?? files.refuseMissing(RunFile.metrics);

  const kept = files.pathOf(RunFile.metrics) ? undefined : await readCheckpoint(metricsPath, nodes);
  const bytes = kept ? kept.metrics : await readBytes(metricsPath);
  const builder = readMetrics(bytes, metricsPath, summary !== undefined);
  const curves = builder.finish();
  const lastRound = curves.round?.values.at(-1);
  if (lastRound === undefined)
    refuseData(`${metricsPath} holds no evaluation yet, so there is nothing to show.`);
  if (summary && summary.round !== lastRound)
    refuseDamaged(folder, `its metrics end at round ${lastRound}, and ${RunFile.summary} does not`);

  if (curves.bytesSent && !curves.bytesTotal) {
    const values = curves.bytesSent.values.map((sent) =>
      sent === null ? null : (bytesTotalIn(record, sent) ?? null),
    );
    curves.bytesTotal = { values };
  }
  const contacts =
    (await files.readIfPresent(RunFile.contacts, (path) => readContactsFile(path, nodes))) ?? kept?.contacts;
  return {
    ...record,
    curves,
    scoredNodes: builder.scoredNodes,
    nodes: await files.readIfPresent(RunFile.nodes, (path) => readNodesFile(path, nodes)),
    contacts:
      resolved['sync.protocol'] === 'gossip'
        ? contacts?.map(({ initiator, partner, count }) => [initiator, partner, count])
        : undefined,
    areContactsCut: contacts?.length === MOST_PAIRS,
  };
}
