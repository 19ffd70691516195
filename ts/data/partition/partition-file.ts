// A file that says which node each row belongs to. docs/guides/partitions.md describes it.
import { firstRepeat, range } from '../../support/numbers.js';
import { requireDependency } from '../../support/package.js';
import { counted, grouped, show } from '../../support/wording.js';
import { withInput } from '../formats/input.js';
import { textChunks } from '../formats/text.js';
import { refuseData, refuseSize } from '../rows/errors.js';
import type { Label } from '../rows/examples.js';
import { categorize } from '../rows/labels.js';
import { type Partition, partitionByGroup } from './partition.js';

/** The file must fit in one string. */
const MOST_CHARACTERS = 400e6;
const JSON_FORMS = 'A partition is a list of lists of 0-based rows, or an object of such lists by node name.';

/** Rows are numbered as they were read, before any was dropped. A row may be in no node. */
export interface ListedPartition extends Partition {
  readonly names?: readonly Label[];
}

/** The rows that the file is about. */
interface Source {
  readonly name: string;
  readonly rowCount: number;
}

/** It is parsed as a stream of events, since `JSON.parse` hides a repeated name and reorders those that are numbers. */
function fromJson(text: string, path: string, { name, rowCount }: Source): ListedPartition {
  const { visit, printParseErrorCode } = requireDependency<typeof import('jsonc-parser')>('jsonc-parser');
  const [rows, owners] = [new Int32Array(rowCount), new Int32Array(rowCount).fill(-1)];
  const [sizes, names]: [number[], string[]] = [[], []];
  let [depth, count] = [0, 0];
  const nameOf = (node: number): string => `node ${show(names[node] ?? node)}`;
  const refuse = (line: number, problem: string): never =>
    refuseData(`${path}, line ${line + 1}: ${problem}`);
  visit(
    text,
    {
      onObjectBegin(_, __, line): void {
        if (depth++ > 0) refuse(line, `found an object where rows belong. ${JSON_FORMS}`);
      },
      onObjectProperty(key, _, __, line): void {
        if (key.trim() === '') refuse(line, 'a node has an empty name.');
        names.push(key.normalize());
      },
      onArrayBegin(_, __, line): void {
        if (++depth > 2) refuse(line, `found a list where a row belongs. ${JSON_FORMS}`);
        if (depth === 2) sizes.push(0);
      },
      onArrayEnd(_, __, line): void {
        if (depth-- === 2 && sizes.at(-1) === 0)
          refuse(line, `${nameOf(sizes.length - 1)} has no rows. Every node needs one, so leave it out.`);
      },
      onLiteralValue(row: unknown, _, __, line): void {
        const node = sizes.length - 1;
        if (depth < 2) refuse(line, `found ${show(row)} where a list belongs. ${JSON_FORMS}`);
        if (typeof row !== 'number' || !Number.isInteger(row) || row < 0 || row >= rowCount) {
          refuse(
            line,
            `${nameOf(node)} has the row ${show(row)}, but the rows of ${name} are numbered from 0 to ${rowCount - 1}.`,
          );
          return;
        }
        if (owners[row] >= 0)
          refuse(line, `row ${row} is given to ${nameOf(owners[row])}, and again to ${nameOf(node)}.`);
        owners[row] = node;
        rows[count++] = row;
        sizes[node]++;
      },
      onError(code, _, __, line): void {
        refuse(line, `this is not valid JSON (${printParseErrorCode(code)}).`);
      },
    },
    { allowTrailingComma: true },
  );
  if (sizes.length === 0) refuseData(`${path} has no nodes. ${JSON_FORMS}`);
  const repeated = firstRepeat(names);
  if (repeated !== undefined) refuseData(`${path} has the node ${show(repeated)} twice. Give it one list.`);
  return {
    rows: rows.slice(0, count),
    sizes: Int32Array.from(sizes),
    names: names.length > 0 ? names : undefined,
  };
}

const QUOTED = /^"((?:[^"]|"")*)"$/s;

function fromNames(text: string, path: string, { name, rowCount }: Source): ListedPartition {
  // A spreadsheet may add the empty cells of further columns, and quotes.
  const lines = text.split('\n').map((line) => line.replace(/(?<![\s,;])[\s,;]+$/, '').trim());
  const written = lines.filter((line) => line !== '');
  const cells = written.map((line) =>
    (QUOTED.exec(line)?.[1].replaceAll('""', '"').trim() ?? line).normalize(),
  );
  const mayBeHeader = cells.lastIndexOf(cells[0]) === 0;
  const hasHeader = mayBeHeader && cells.length === rowCount + 1;
  // An empty line is passed over only where it cannot stand for a row.
  const blank = lines.indexOf('');
  const isDoubtful =
    !hasHeader && (mayBeHeader || cells.length < rowCount) && blank >= 0 && blank < written.length;
  if (isDoubtful || cells.includes(''))
    refuseData(
      `${path}, line ${1 + (isDoubtful ? blank : lines.indexOf(written[cells.indexOf('')]))}: the line names no node. Fill it in or remove it; to leave rows out, use JSON.`,
    );
  if (!hasHeader && cells.length !== rowCount)
    refuseData(
      `${path} has ${counted(cells.length, 'line')}, but ${name} has ${counted(rowCount, 'row')}. It needs one node's name for each row.`,
    );
  const groups = categorize(hasHeader ? cells.slice(1) : cells);
  // Spaces are common in names, so they part columns only if no name recurs, as beside a row number.
  const delimiter = rowCount > 1 && groups.labels.length === rowCount ? /[\s,;]/ : /[\t,;]/;
  if (written.every((line) => delimiter.test(line) && !QUOTED.test(line)))
    refuseData(
      `${path} seems to have several columns, as in ${show(written.at(-1))}. Keep only the column of names or, if that is one name, put each in quotes.`,
    );
  return { ...partitionByGroup(range(rowCount), groups), names: groups.labels };
}

export async function readPartitionFile(
  path: string,
  source: Source,
  signal?: AbortSignal,
): Promise<ListedPartition> {
  let text = '';
  await withInput(
    path,
    async (input) => {
      for await (const chunk of textChunks(input, undefined)) {
        text += chunk;
        if (text.length > MOST_CHARACTERS)
          refuseSize(`${path} has more than ${grouped(MOST_CHARACTERS)} characters, which is the limit.`);
      }
    },
    signal,
  );
  return (/^\s*([[{]|\/[/*])/.test(text) ? fromJson : fromNames)(text, path, source);
}

/** The file's JSON, a node on each line. */
export function* partitionText({ rows, sizes, names }: ListedPartition): Generator<Uint8Array> {
  yield Buffer.from(names ? '{\n' : '[\n');
  for (let node = 0, at = 0; node < sizes.length; at += sizes[node++]) {
    const key = names ? `${JSON.stringify(String(names[node]))}: ` : '';
    yield Buffer.from(
      `  ${key}[${rows.subarray(at, at + sizes[node]).join()}]${node + 1 < sizes.length ? ',' : ''}\n`,
    );
  }
  yield Buffer.from(names ? '}\n' : ']\n');
}
