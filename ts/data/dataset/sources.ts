// Reads the rows of whatever the user named: files, a folder, a built-in data set or rows in memory.

import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { refuse } from '../../support/errors.js';
import { isRecord } from '../../support/numbers.js';
import { commandLine } from '../../support/wording.js';
import { withInput } from '../formats/input.js';
import { isList, type PlacedRecord, recordTable, SAMPLE_RECORDS, sampleOf } from '../formats/records.js';
import { refuseData } from '../rows/errors.js';
import type { Splits } from '../rows/examples.js';
import { RowsTooLarge } from '../rows/limits.js';
import type { TableBuilder } from '../rows/table.js';
import { isStore } from '../store/store-names.js';
import { type ArrayData, CapturedArrays, examplesFromArrays, type Rows } from './arrays.js';
import { type DownloadedName, fileOf, isBundledSites, isDownloaded, isSynthetic } from './bundled.js';
import { Dataset } from './dataset.js';
import { type ReadRequest, readFiles, readFilesIn, readNpyImages, TableJoiner } from './read-files.js';

/** A built-in name, a file, a folder, a list of files, or rows in memory. */
export type DataSource = string | readonly string[] | ArrayData | Dataset<unknown>;

/** Reads each item once. */
async function readDataset(dataset: Dataset<unknown>, request: ReadRequest): Promise<Splits> {
  const name = 'the dataset';
  if (dataset.length === 0) refuseData('The dataset has no rows.');
  const first = dataset.at(0);
  const itemAt = (row: number): unknown => (row === 0 ? first : dataset.at(row));
  if (isRecord(first) && isList(first.x) && 'y' in first) {
    const items = Array.from(
      { length: dataset.length },
      (_, row) => itemAt(row) as Record<string, unknown> | undefined,
    );
    const x = items.map((item) => item?.x) as Rows;
    return { train: examplesFromArrays({ x, y: items.map((item) => item?.y) as ArrayData['y'] }) };
  }
  let done = 0;
  function* batches(): Generator<PlacedRecord[]> {
    while (done < dataset.length) {
      const length = Math.min(SAMPLE_RECORDS, dataset.length - done);
      yield Array.from({ length }, () => ({ value: itemAt(done), place: done++ }));
    }
  }
  const stream = { name, unit: 'row', batches: batches(), progress: () => done / dataset.length } as const;
  const tables = new TableJoiner(request);
  await tables.add(recordTable(stream, await sampleOf(stream), request.warn));
  return { train: (tables.builder as TableBuilder).finish(name) };
}

async function readFolder(folder: string, name: string, request: ReadRequest): Promise<Splits> {
  return (await import('./read-folder.js')).readFolder(folder, name, request);
}

/** Each row's group is its hospital, unless the request names a column for that. */
async function readHeart(request: ReadRequest): Promise<Splits> {
  const { train } = await readFilesIn(fileOf('heart'), 'heart', {
    ...request,
    groupsByFile: request.group === undefined,
  });
  const { groups } = train;
  return { train: groups?.order ? { ...train, groups: { ...groups, name: 'hospital' } } : train };
}

async function readDownload(name: DownloadedName, request: ReadRequest): Promise<Splits> {
  const { DATA_SETS, download } = await import('./download.js');
  const folder = await download(name, DATA_SETS[name], request);
  const [first] = DATA_SETS[name].files;
  if (!first.isArchive) return readFolder(folder, name, request);
  const { readCifarArchive } = await import('../formats/images/cifar.js');
  return withInput(
    join(folder, first.name),
    (input) => readCifarArchive(input, request, name),
    request.signal,
  );
}

async function readAnySource(source: DataSource, request: ReadRequest): Promise<Splits> {
  if (source instanceof Dataset) return readDataset(source, request);
  if (source instanceof CapturedArrays) return { train: source.take() };
  if (Array.isArray(source)) return (await readNpyImages(source, request)) ?? readFiles(source, request);
  if (typeof source !== 'string') return { train: examplesFromArrays(source as ArrayData) };
  if (isSynthetic(source))
    refuseData(`${source} is made anew from each run's seed and nodes, so it can only be training data.`);
  if (isDownloaded(source)) return readDownload(source, request);
  if (isBundledSites(source)) return readHeart(request);
  if (isStore(source)) return (await import('../store/read-store.js')).readStore(source, request);
  const isFolder = (await stat(fileOf(source)).catch(() => undefined))?.isDirectory();
  if (!isFolder) return readFiles([source], request);
  return (request.groupsByFile ? readFilesIn : readFolder)(source, source, request);
}

export async function readSource(source: DataSource, request: ReadRequest): Promise<Splits> {
  try {
    return await readAnySource(source, request);
  } catch (problem) {
    const isNamed = typeof source === 'string' || Array.isArray(source);
    if (!(problem instanceof RowsTooLarge) || !isNamed || request.spill) throw problem;
    const command = commandLine([
      'localsgd',
      'prepare',
      '--data',
      [source].flat().join(),
      '--output',
      'store',
    ]);
    return refuse(
      'TOO_LARGE',
      `${problem.message} Or stream the rows into a store, and use that as the data: ${command}`,
    );
  }
}
