import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Content } from '../../report/content.js';
import { withoutSingleNodes } from '../../report/curves.js';
import { pageOf } from '../../report/html.js';
import { contentOfRun } from '../../report/of-run.js';
import { contentOfRuns } from '../../report/of-runs.js';
import { readRun } from '../../report/read/run.js';
import type { SavedRun } from '../../report/saved.js';
import { RunFile } from '../../run/persistence/run-files.js';
import { LocalSgdError } from '../../support/errors.js';
import { FileKinds } from '../../support/file-kinds.js';
import { absolutePath } from '../../support/files.js';
import { requireReplaceable, requireWritable, standardStreamOf, writeOutput } from '../../support/output.js';
import { SweepFile } from '../../sweep/files.js';
import { readManifest } from '../../sweep/manifest.js';
import { reportOf, resultOf } from '../../sweep/results.js';
import type { DefineCommand } from '../define-command.js';
import { printNote, printResult } from '../terminal.js';

const COMPARISON_FILE = 'comparison.html';
const OWN_FILES: readonly string[] = [...Object.values(RunFile), ...Object.values(SweepFile)];

/** Accepts the path of one of a run's or a sweep's files in place of its folder. */
function folderOf(written: string): string {
  const path = absolutePath(written);
  return OWN_FILES.includes(basename(path)) ? dirname(path) : path;
}

async function contentOf(folders: readonly string[]): Promise<Content> {
  const sweep = folders.find((folder) => existsSync(join(folder, SweepFile.result)));
  if (sweep && folders.length > 1) {
    throw new LocalSgdError(
      'INVALID_OPTION',
      `${sweep} holds a sweep, which has a report of its own. Name it alone, or name some of the runs in it.`,
    );
  }
  if (sweep) return reportOf(sweep, await resultOf(sweep, await readManifest(sweep)));
  if (folders.length === 1) return contentOfRun(await readRun(folders[0]));
  const runs: SavedRun[] = [];
  for (const folder of folders) {
    const run = await readRun(folder);
    // Hundreds of runs may be named, so each keeps only what a comparison shows.
    runs.push({ ...run, curves: withoutSingleNodes(run.curves), contacts: undefined });
  }
  return contentOfRuns(runs);
}

export const define: DefineCommand = (command) => {
  command
    .argument('<runs...>', 'The folders of runs, or of one sweep')
    .option(
      '-o, --output <file>',
      `Where to write it (default: ${RunFile.report} in the folder; for several, ${COMPARISON_FILE} here)`,
    );

  return async () => {
    const folders = [...new Set(command.args.map(folderOf))];
    const defaultOutput = folders.length === 1 ? join(folders[0], RunFile.report) : COMPARISON_FILE;
    const output = absolutePath(command.opts<{ output?: string }>().output ?? defaultOutput);
    if (OWN_FILES.includes(basename(output)) && basename(output) !== RunFile.report) {
      throw new LocalSgdError(
        'INVALID_OPTION',
        `--output is ${output}, the name of one of a run's own files. Choose a name that ends in .html.`,
      );
    }
    const inputs = folders.flatMap((folder) =>
      OWN_FILES.filter((file) => file !== RunFile.report).map((file) => join(folder, file)),
    );
    const page = { path: output, kind: FileKinds.report, inputs };
    requireReplaceable(page);
    const content = await contentOf(folders);
    requireWritable(page);
    await writeOutput(page, pageOf(content));
    (standardStreamOf(output) === 1 ? printNote : printResult)(
      `${content.outcome}\nThe report is in ${output}`,
    );
    return 0;
  };
};
