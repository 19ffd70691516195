// An ONNX file as a model to train. It is read before the data, to which it is then fitted.

import { refuseData } from '../../../data/rows/errors.js';
import { product, shapeText, storedSizes } from '../../../data/rows/image.js';
import type { DataSpec } from '../../../data/spec.js';
import { LocalSgdError, refuse } from '../../../support/errors.js';
import type { Warn } from '../../../support/warnings.js';
import { counted, listed, rounded, show } from '../../../support/wording.js';
import type { Architecture, Loss, Shape } from '../../architecture.js';
import { constantsOf, setStoredValues } from '../../parameters.js';
import type { ModelShape } from '../../shape.js';
import type { ModelData } from '../../spec.js';
import { type Converted, convert } from './convert.js';
import { type Dims, withoutOnes } from './dims.js';
import { areProbabilities, logitsOf, type Range, rangeOf } from './ending.js';
import { type OnnxFile, readOnnxFile } from './file.js';
import type { Layer } from './layer.js';
import { layersUpTo, listLayers } from './listing.js';
import { requireOperators } from './operators/index.js';
import { inferRoles } from './roles/inferred.js';
import { statedRoles } from './roles/stated.js';
import { roleWarnings } from './roles/warnings.js';

/** A graph with a free batch size is worked out for both of these. Its layers must come out the same. */
const TRIAL_BATCHES = [2, 3];
const MOST_COLOURS = 4;

/** The input's sizes for one row, and its batch size, which is 0 if that is free. */
function inputOf({ path, input }: OnnxFile, given: Shape | undefined): { dims: Dims; batchSize: number } {
  const sizes = input.type?.tensor?.shape?.dim.map(({ size }) => Math.max(size, 0)) ?? [];
  if (sizes.length === 0) refuseData(`In ${path}, the input ${show(input.name)} has no shape.`);
  // A single axis of fixed size is one row with no batch.
  if (sizes.length === 1 && sizes[0] > 0) return { dims: sizes, batchSize: 1 };
  const [batchSize, ...row] = sizes;
  if (!row.includes(0)) return { dims: [1, ...row], batchSize };
  if (given?.length !== row.length || row.some((size, axis) => size > 0 && size !== given[axis]))
    refuse(
      'INVALID_OPTION',
      `${path} takes rows of ${shapeText(row).replace(/\b0\b/g, '?')}. Give the open sizes with --shape, or export it with only the batch size free.`,
    );
  return { dims: [1, ...given], batchSize };
}

function misfit(message: string): never {
  refuse('INVALID_OPTION', message);
}

export class ImportedNetwork {
  readonly path: string;
  /** A row's shape, as the graph has it. */
  private readonly row: Dims;
  private readonly converted: Converted;
  /** Whether a layer takes the row as an image, and not only its flat values. */
  private readonly takesImages: boolean;
  private readonly range: Range;
  private readonly warnings: readonly string[];

  constructor(file: OnnxFile, givenShape: Shape | undefined) {
    const { path } = file;
    requireOperators(file);
    const [roles, { dims, batchSize }] = [statedRoles(file) ?? inferRoles(file), inputOf(file, givenShape)];
    const row = dims.length > 1 ? dims.slice(1) : dims;
    const shape = [2, 3].includes(row.length) ? row : [product(row)];
    const all = (batchSize > 0 ? [batchSize] : TRIAL_BATCHES).map((size) =>
      convert(file, roles, dims, shape, size),
    );
    const lists = all.map(({ draft, output }) => listLayers(path, output, draft.input));
    if (new Set(lists.map(({ layers }) => JSON.stringify(layers))).size > 1)
      refuseData(`In ${path}, a row's outputs depend on the size of its batch, and they must not.`);
    const trained = [...lists[0].tensors.values()].filter(({ trains }) => trains).map(({ name }) => name);
    if (trained.length === 0) refuseData(`${path} has no weights to train among its initializers.`);
    const [{ draft, output }] = all;
    const readsImage = ({ type, from }: Layer): boolean =>
      from.includes(draft.input) && type !== 'tensor' && type !== 'flatten';
    this.path = path;
    this.row = row;
    this.converted = all[0];
    this.takesImages = shape.length > 1 && layersUpTo(output, draft.input).some(readsImage);
    this.range = rangeOf(output, draft.input);
    this.warnings = roleWarnings(file, roles, trained);
  }

  /** The data options, with what the network says of its rows and its targets. */
  askOf(spec: DataSpec): DataSpec {
    const { path, row, takesImages } = this;
    const { output } = this.converted;
    const keepsTargets = this.range.some(Number.isFinite);
    const asked = { ...spec, takesImages, keepsTargets, modelOutputs: product(output.shape) };
    if (spec.shape || !(takesImages || (row.length === 3 && row[0] <= MOST_COLOURS))) return asked;
    const error: DataSpec['origins']['error'] = (key, problem) =>
      key === 'data.shape'
        ? new LocalSgdError('INVALID_OPTION', `The input of ${path} ${problem}`)
        : spec.origins.error(key, problem);
    return { ...asked, shape: row, origins: { ...spec.origins, error } };
  }

  fitTo(
    data: ModelData,
    warn: Warn,
  ): { architecture: Architecture; weightsFor: (shape: ModelShape) => Float32Array } {
    const { draft, output } = this.converted;
    const [input, loss] = [this.inputFor(data), this.lossFor(data)];
    for (const warning of this.warnings) warn('OPTION', warning);
    if (loss !== 'squared') this.warnOfEnding(loss, warn);
    const last = loss === 'squared' ? output : logitsOf(draft, output, this.range);
    const { layers, tensors } = listLayers(this.path, draft.flat(last), input);
    const weightsFor = ({ parameters }: ModelShape): Float32Array => {
      const weights = constantsOf(parameters);
      for (const tensor of parameters.stored)
        setStoredValues(tensor, tensors.get(tensor.name)?.values ?? [], weights);
      return weights;
    };
    return { architecture: { type: 'onnx', loss, input: input.shape, layers }, weightsFor };
  }

  private warnOfEnding(loss: Loss, warn: Warn): void {
    const [{ path, range }, { fact }] = [this, this.converted.output];
    if (loss === 'softmax' && fact && 'by' in fact && fact.by === 'sigmoid')
      warn(
        'OPTION',
        `${path} ends in a sigmoid for each class. A row has one class, so a softmax takes their place.`,
      );
    else if (range[0] >= 0 && range[1] < Infinity && !areProbabilities(range))
      warn(
        'OPTION',
        `The outputs of ${path} lie between 0 and ${rounded(range[1])}, and are taken as logits. If they are probabilities, end the module in their logarithm.`,
      );
  }

  private inputFor({ featureCount, image, preprocessing: { table } }: ModelData): Layer {
    const { path, row, takesImages } = this;
    const { draft } = this.converted;
    const takes = `${path} takes rows of ${row.length > 1 ? shapeText(row) : counted(product(row), 'value')}`;
    if (featureCount !== product(row)) {
      const texts =
        table?.features.flatMap(({ kind, column }) =>
          kind === 'category' ? show(table.columns[column]) : [],
        ) ?? [];
      const note = texts.length > 0 ? `, with one for each category of ${listed(texts, 'and', 4)}` : '';
      misfit(`${takes}, but the data has ${counted(featureCount, 'feature')}${note}.`);
    }
    const fits = String(image?.shape) === String(row);
    if (fits && (takesImages || image?.channelsLast)) return draft.input;
    // A flat input is the row as it is stored.
    const isAsStored =
      !image ||
      withoutOnes(row).length < 2 ||
      String(withoutOnes(storedSizes(image))) === String(withoutOnes(row));
    if (takesImages || !isAsStored)
      misfit(`${takes}, but those of the data are ${image ? shapeText(image.shape) : 'flat'}.`);
    return draft.flat(draft.input);
  }

  private lossFor({ preprocessing: { classes, targetNames } }: ModelData): Loss {
    const outputs = product(this.converted.output.shape);
    const has = `${this.path} has ${counted(outputs, 'output')}`;
    if (!classes)
      return outputs === targetNames.length
        ? 'squared'
        : misfit(
            `${has}, but the data has ${counted(targetNames.length, 'target')}. Choose them with --target.`,
          );
    if (classes.length === 2 && outputs === 1) return 'logistic';
    if (classes.length === outputs) return 'softmax';
    const cure =
      outputs === 1
        ? 'If they are amounts, pass --task regression.'
        : 'Give its last layer an output for each.';
    return misfit(
      `${has}, but ${show(targetNames[0])} has ${counted(classes.length, 'class', 'classes')}. ${cure}`,
    );
  }
}

/** @param shape A row's shape, for a file that leaves it open. */
export async function readNetwork(path: string, shape?: Shape): Promise<ImportedNetwork> {
  return new ImportedNetwork(await readOnnxFile(path), shape);
}
