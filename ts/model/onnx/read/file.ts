// Opens an ONNX file: its graph, the nodes that its output needs, and its initializers, also from side files.
import { open, realpath } from 'node:fs/promises';
import { dirname, isAbsolute, join, relative, sep } from 'node:path';
import { refuseData } from '../../../data/rows/errors.js';
import { LocalSgdError, messageOf, refuse } from '../../../support/errors.js';
import { readFailure } from '../../../support/files.js';
import { requireMemory } from '../../../support/machine/memory.js';
import { firstRepeat, sum } from '../../../support/numbers.js';
import { statusOf } from '../../../support/output.js';
import { byteSize, show } from '../../../support/wording.js';
import { LayerProblem } from '../../layers/kind.js';
import {
  entryOf,
  type GraphProto,
  MODEL,
  MOST_BYTES,
  type ModelProto,
  type NodeProto,
  type TensorProto,
  type ValueInfo,
} from '../messages.js';
import { decode, TooManyFields } from '../wire.js';
import type { Known } from './known.js';
import { byteLengthOf, knownOf } from './tensors.js';

export interface OnnxFile {
  readonly path: string;
  readonly producer: string;
  readonly opset: number;
  readonly graph: GraphProto;
  readonly input: ValueInfo;
  readonly output: string;
  /** Those that the output needs, each after the ones that it reads. */
  readonly nodes: readonly NodeProto[];
  readonly initializers: ReadonlyMap<string, Known>;
}

/** Before this, arithmetic broadcast by other rules. */
const OLDEST_OPSET = 7;
/** A later one may give an operator another meaning. */
const NEWEST_OPSET = 25;

export function nameOf({ opType, name, output }: NodeProto): string {
  return `${opType.replace(/[^\w.]/g, '?').slice(0, 80)} ${show(name || output[0] || '')}`;
}

/** A file's bytes from `offset` on. `lengthIn` gets its size, and says how many. */
async function readPart(
  path: string,
  offset: number,
  lengthIn: (size: number) => number,
): Promise<Uint8Array> {
  try {
    // Opening a pipe would wait for a writer.
    if (statusOf(path)?.isFile() === false) throw new Error('it is no regular file');
    const file = await open(path);
    try {
      const bytes = new Uint8Array(lengthIn((await file.stat()).size));
      for (let done = 0; done < bytes.length; ) {
        const { bytesRead } = await file.read(
          bytes,
          done,
          Math.min(bytes.length - done, 1 << 30),
          offset + done,
        );
        if (bytesRead === 0) throw new Error('it was cut short as it was read');
        done += bytesRead;
      }
      return bytes;
    } finally {
      await file.close();
    }
  } catch (cause) {
    throw cause instanceof LocalSgdError ? cause : readFailure(path, cause);
  }
}

async function readModel(path: string): Promise<ModelProto> {
  const bytes = await readPart(path, 0, (size) =>
    size <= MOST_BYTES
      ? size
      : refuse(
          'TOO_LARGE',
          `${path} has ${byteSize(size)}, and an ONNX file holds at most 2 GiB. Export it with its weights in a side file.`,
        ),
  );
  const start = Buffer.from(bytes.subarray(0, 30)).toString('latin1');
  if (start.startsWith('PK') || start.startsWith('\x80'))
    refuseData(
      `${path} is an archive or a pickle, as torch.save writes, and no ONNX file. Write it with torch.onnx.export.`,
    );
  if (start.startsWith('version https://git-lfs'))
    refuseData(`${path} is only a pointer of Git LFS. Fetch it with git lfs pull.`);
  try {
    return decode<ModelProto>(bytes, MODEL);
  } catch (cause) {
    if (cause instanceof TooManyFields)
      refuse('TOO_LARGE', `${path} has ${cause.message}, which is too many.`);
    return refuse(
      'INVALID_DATA',
      `${path} is cut short, damaged or no ONNX file: ${messageOf(cause)}.`,
      cause,
    );
  }
}

async function readSideFile(path: string, tensor: TensorProto): Promise<Uint8Array> {
  const [location = '', offset = '0', stated] = ['location', 'offset', 'length'].map((key) =>
    entryOf(tensor.externalData, key),
  );
  const [folder, length] = [dirname(path), byteLengthOf(tensor)];
  const side = join(folder, location);
  const finding = `${path} keeps ${show(tensor.name)} in ${show(location)}`;
  const liesIn = (parent: string, child: string): boolean => {
    const way = relative(parent, child);
    return way !== '' && !isAbsolute(way) && way.split(sep)[0] !== '..';
  };
  const outside = `${finding}, but a side file must lie beside the model.`;
  if (isAbsolute(location) || !liesIn(folder, side)) refuseData(outside);
  if (!statusOf(side))
    refuse('READ_FAILED', `${finding}, which is missing. Copy that file into the same folder.`);
  // A download cache links both files into one folder of its own, so the model's real folder counts too.
  const [real, realFolder, realModel] = await Promise.all([side, folder, path].map((each) => realpath(each)));
  if (!liesIn(realFolder, real) && dirname(realModel) !== dirname(real)) refuseData(outside);
  if (!/^\d{1,15}$/.test(offset) || Number(stated ?? length) !== length)
    throw new LayerProblem('has a place in its side file that does not fit its shape');
  return readPart(side, Number(offset), (size) =>
    Number(offset) + length <= size
      ? length
      : refuseData(`${finding}, which is cut short, or belongs to another export.`),
  );
}

async function readInitializers(path: string, tensors: readonly TensorProto[]): Promise<Map<string, Known>> {
  const about = async <Result>({ name }: TensorProto, read: () => Result): Promise<Awaited<Result>> => {
    try {
      return await read();
    } catch (problem) {
      throw problem instanceof LayerProblem
        ? new LocalSgdError('INVALID_DATA', `In ${path}, the tensor ${show(name)} ${problem.message}.`)
        : problem;
    }
  };
  const lengths = await Promise.all(tensors.map((tensor) => about(tensor, () => byteLengthOf(tensor))));
  requireMemory(3 * sum(lengths), `The weights of ${path}`, 'Use a smaller model.');
  const initializers = new Map<string, Known>();
  for (const tensor of tensors) {
    const read = async (): Promise<Known> =>
      knownOf(
        tensor.externalData.length > 0 ? { ...tensor, rawData: await readSideFile(path, tensor) } : tensor,
      );
    initializers.set(tensor.name, await about(tensor, read));
  }
  return initializers;
}

/** It keeps the file's order as far as that is valid. It does not recurse, so any depth is safe. */
function nodesFor(
  path: string,
  { node: nodes }: GraphProto,
  output: string,
  given: ReadonlySet<string>,
): NodeProto[] {
  const makers = new Map<string, NodeProto>();
  for (const node of nodes)
    for (const name of node.output.filter(Boolean)) {
      if (makers.has(name) || given.has(name))
        refuseData(`${path} is damaged: it defines ${show(name)} twice.`);
      makers.set(name, node);
    }
  const [entered, done] = [new Set<NodeProto>(), new Set<NodeProto>()];
  const visit = (first: NodeProto | undefined): void => {
    for (const stack = first ? [{ node: first, next: 0 }] : []; stack.length > 0; ) {
      const top = stack[stack.length - 1];
      entered.add(top.node);
      if (top.next === top.node.input.length) {
        done.add(top.node);
        stack.pop();
        continue;
      }
      const name = top.node.input[top.next++];
      const node = makers.get(name);
      if (!node && name && !given.has(name))
        refuseData(`${path} is damaged: the ${nameOf(top.node)} reads ${show(name)}, which nothing gives.`);
      if (!node || done.has(node)) continue;
      if (entered.has(node))
        refuseData(`${path} is damaged: its graph has a cycle through the ${nameOf(node)}.`);
      stack.push({ node, next: 0 });
    }
  };
  visit(makers.get(output) ?? refuseData(`In ${path}, no node gives the output ${show(output)}.`));
  const needed = nodes.filter((node) => done.has(node));
  entered.clear();
  done.clear();
  for (const node of needed) visit(node);
  return [...done];
}

export async function readOnnxFile(path: string): Promise<OnnxFile> {
  const { graph, opsetImport, producerName: producer } = await readModel(path);
  const opset = opsetImport.find(({ domain }) => ['', 'ai.onnx'].includes(domain))?.version;
  if (!graph?.output.length || !opset)
    refuseData(
      `${path} is cut short, damaged or no ONNX file: it has no ${graph?.output.length ? 'opset' : 'graph with an output'}.`,
    );
  if (opset < OLDEST_OPSET || opset > NEWEST_OPSET)
    refuseData(
      `${path} has opset ${opset}, and localsgd reads ${OLDEST_OPSET} to ${NEWEST_OPSET}. Export it with opset_version=18.`,
    );
  const repeated = firstRepeat(graph.initializer, ({ name }) => name);
  if (repeated) refuseData(`${path} is damaged: it defines ${show(repeated.name)} twice.`);
  const stored = new Set(graph.initializer.map(({ name }) => name));
  const inputs = graph.input.filter(({ name }) => !stored.has(name));
  const output = graph.output[0].name;
  const nodes = nodesFor(path, graph, output, new Set([...stored, ...inputs.map(({ name }) => name)]));
  const read = new Set(nodes.flatMap(({ input }) => input));
  const used = inputs.filter(({ name }) => read.has(name));
  if (used.length !== 1)
    refuseData(
      `${path} has ${used.length} inputs${used.length > 0 ? `, such as ${show(used[0].name)} and ${show(used[1].name)}` : ''}, and needs exactly one: a batch of rows.${stored.size === 0 ? ' Export it with its weights.' : ''}`,
    );
  const initializers = await readInitializers(
    path,
    graph.initializer.filter(({ name }) => read.has(name)),
  );
  return { path, producer, opset, graph, input: used[0], output, nodes, initializers };
}
