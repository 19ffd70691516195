// A trained model as an ONNX file that answers raw rows; docs/guides/onnx.md describes it.
import { inputsOf, type Preprocessing } from '../../../data/preprocess/preprocessing.js';
import { refuse } from '../../../support/errors.js';
import { FileKinds } from '../../../support/file-kinds.js';
import { writeOutput } from '../../../support/output.js';
import { packageVersion } from '../../../support/package.js';
import type { Warn } from '../../../support/warnings.js';
import { byteSize, listed, show } from '../../../support/wording.js';
import type { ModelContents } from '../../files/model-file.js';
import { shapeOf } from '../../shape.js';
import { DataType, MODEL, MOST_BYTES, type ModelProto } from '../messages.js';
import { encode, lengthOf, type Sparse } from '../wire.js';
import { GraphWriter, ML_DOMAIN } from './graph.js';
import { writeInputs } from './inputs.js';
import { writeOperations } from './operations.js';

/** These are the oldest that have layer normalization, so that most runtimes open the file. */
const [IR_VERSION, OPSET, ML_OPSET] = [8, 17, 2];

/** A mean of so many deviations leaves float32 steps of about a thousandth of one. */
const MOST_OFFSET = 1e4;

function writeAnswers(
  g: GraphWriter,
  outputs: string,
  count: number,
  { classes, targetScaling: scaling }: Preprocessing,
): void {
  g.scope = 'answer';
  if (!classes) {
    const values = scaling
      ? g.node('Add', [g.node('Mul', [outputs, g.floats(scaling.scale)]), g.floats(scaling.mean)])
      : outputs;
    g.output('prediction', values, DataType.float, [count]);
    return;
  }
  // A single output is the logit of the second class, against 0 for the first.
  const logits = count === 1 ? g.node('Pad', [outputs, g.integers([0, 1, 0, 0])]) : outputs;
  g.output('probabilities', g.node('Softmax', [logits]), DataType.float, [classes.length]);
  const areWhole = classes.every(Number.isSafeInteger);
  const names = areWhole ? g.integers(classes as number[]) : g.strings(classes.map(String));
  const labels = g.node('Gather', [names, g.node('ArgMax', [logits], { axis: 1, keepdims: 0 })]);
  g.output('label', labels, areWhole ? DataType.int64 : DataType.string, []);
}

function encodeOnnx({ architecture, preprocessing, weights }: ModelContents): Uint8Array[] {
  const [g, shape] = [new GraphWriter(), shapeOf(architecture)];
  const { table, classes, targetNames: targets } = preprocessing;
  const input = writeInputs(g, preprocessing, shape.input);
  const names = architecture.layers.map(({ name }) => name);
  writeAnswers(g, writeOperations(g, shape, names, weights, input), shape.outputs, preprocessing);
  const graph = g.finish();
  const about = { features: table?.features.map(({ column }) => table.columns[column]), targets, classes };
  const hasTables = graph.node?.some(({ domain }) => domain === ML_DOMAIN);
  const model: Sparse<ModelProto> = {
    irVersion: IR_VERSION,
    producerName: 'localsgd',
    producerVersion: packageVersion(),
    graph,
    opsetImport: [
      { domain: '', version: OPSET },
      ...(hasTables ? [{ domain: ML_DOMAIN, version: ML_OPSET }] : []),
    ],
    metadata: Object.entries(about).flatMap(([key, value]) =>
      value ? { key, value: JSON.stringify(value) } : [],
    ),
  };
  const chunks = encode(model, MODEL);
  const bytes = lengthOf(chunks);
  if (bytes > MOST_BYTES)
    refuse('TOO_LARGE', `The model takes ${byteSize(bytes)}, and an ONNX file holds at most 2 GiB.`);
  return chunks;
}

/** Warns of columns whose values lie so far from 0, for their spread, that float32 rounds them to a few steps. */
function warnOfRounding({ table, featureScaling: scaling }: Preprocessing, warn: Warn): void {
  const names = table?.features.flatMap((feature) =>
    Array(inputsOf([feature])).fill(table.columns[feature.column]),
  );
  const coarse =
    scaling?.mean.flatMap((mean, at) =>
      Math.abs(mean) > MOST_OFFSET * scaling.scale[at] ? show(names?.[at] ?? at) : [],
    ) ?? [];
  if (coarse.length > 0)
    warn(
      'DATA',
      `The file takes float32, which cannot tell the values of ${listed(coarse, 'and', 4)} apart well, so its answers may differ from predict's. Subtract an offset from them, and train again.`,
    );
}

export async function exportOnnx(model: ModelContents, path: string, warn: Warn): Promise<void> {
  warnOfRounding(model.preprocessing, warn);
  await writeOutput({ path, kind: FileKinds.onnx }, [Buffer.concat(encodeOnnx(model))]);
}
