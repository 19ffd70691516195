// Goes through an ONNX graph's nodes, and drafts the layers that compute one row of its output.
import { refuseData } from '../../../data/rows/errors.js';
import { product } from '../../../data/rows/image.js';
import { sum } from '../../../support/numbers.js';
import { show } from '../../../support/wording.js';
import type { Shape } from '../../architecture.js';
import { LayerProblem } from '../../layers/kind.js';
import { type Dims, requireDims } from './dims.js';
import { Draft } from './draft.js';
import { nameOf, type OnnxFile } from './file.js';
import type { Layer } from './layer.js';
import { layersUpTo, unlikeTensors } from './listing.js';
import { Call, type Operand, type Operator } from './operators/call.js';
import { OPERATORS } from './operators/index.js';
import type { Roles } from './roles/roles.js';
import { isKnown, type Rows, type Value } from './values.js';

export interface Converted {
  readonly draft: Draft;
  readonly output: Layer;
}

/** Says in an error where a problem lies. */
function at<Result>({ path }: OnnxFile, place: string, run: () => Result): Result {
  try {
    return run();
  } catch (problem) {
    if (!(problem instanceof LayerProblem)) throw problem;
    return refuseData(`In ${path}, the ${place} ${problem.message}.`);
  }
}

function convertOnce(
  file: OnnxFile,
  roles: Roles,
  dims: Dims,
  shape: Shape,
  batchSize: number,
  unfused: ReadonlySet<string>,
): Converted {
  const stored = sum([...file.initializers.values()].map((value) => product(value.dims)));
  const draft = at(file, `input ${show(file.input.name)}`, () => {
    requireDims(dims);
    return new Draft(file.path, shape, batchSize, stored, unfused);
  });
  const input: Rows = { layer: draft.input, dims, batch: batchSize > 1 ? { axis: 0, lead: 1 } : undefined };
  const values = new Map<string, Operand>([...roles.values, [file.input.name, input]]);
  for (const node of file.nodes) {
    // This is an Identity that names a tensor of its own.
    if (values.has(node.output[0])) continue;
    draft.name = node.name;
    at(file, nameOf(node), () => {
      const operands = node.input.map((name, index) => {
        if (name && !values.has(name))
          throw new LayerProblem(
            `reads ${show(name)}, a further output of a node, which localsgd does not compute`,
          );
        return roles.restored.get(node)?.get(index) ?? values.get(name);
      });
      const result = (OPERATORS.get(node.opType) as Operator)(new Call(draft, node, file.opset, operands));
      const outputs = 'outputs' in result ? result.outputs : [result];
      for (const [index, value] of outputs.entries())
        if (node.output[index]) values.set(node.output[index], value);
    });
  }
  const output = values.get(file.output) as Value | undefined;
  if (!output || Array.isArray(output) || isKnown(output) || (batchSize > 1 && !output.batch))
    refuseData(
      `In ${file.path}, the output ${show(file.output)} is no tensor that is computed from each row.`,
    );
  return { draft, output: output.layer };
}

/**
 * @param dims The input's shape for a batch of one row.
 * @param shape The same values as the model's first layers take them.
 */
export function convert(
  file: OnnxFile,
  roles: Roles,
  dims: Dims,
  shape: Shape,
  batchSize: number,
): Converted {
  for (const unfused = new Set<string>(); ; ) {
    const converted = convertOnce(file, roles, dims, shape, batchSize, unfused);
    const unlike = [...unlikeTensors(layersUpTo(converted.output, converted.draft.input))];
    if (unlike.length === 0) return converted;
    const stuck = unlike.find((name) => unfused.has(name));
    if (stuck !== undefined)
      refuseData(
        `In ${file.path}, ${show(stuck)} is a convolution's weight or a running statistic, and is also used in another way. Give each use a tensor of its own.`,
      );
    for (const name of unlike) unfused.add(name);
  }
}
