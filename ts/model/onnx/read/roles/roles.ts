// A module's parameters and buffers, as against the graph's constants. ONNX has no such notion.
import type { NodeProto } from '../../messages.js';
import type { OnnxFile } from '../file.js';
import { Known } from '../known.js';

export interface Roles {
  /** The initializers and their copies, each with its source if it is a parameter or a buffer. */
  readonly values: ReadonlyMap<string, Known>;
  /** The inputs of some nodes, by index, which stand for another tensor than the one that they name. */
  readonly restored: ReadonlyMap<NodeProto, ReadonlyMap<number, Known>>;
  /** The names of the module's parameters, if the file lists them. */
  readonly parameters?: readonly string[];
  /** The initializers whose role is a guess. */
  readonly guessed: ReadonlySet<string>;
}

export type Role = 'parameter' | 'buffer' | 'constant';
/**
 * How a node takes an initializer. `affine` is a norm's tensor or a product's bias, and `scaling` is arithmetic on rows
 * that no weight has touched yet.
 */
export type Use = 'product' | 'affine' | 'statistic' | 'setting' | 'scaling' | 'other';

const VIEWS = /^(Identity|Transpose|Reshape|Squeeze|Unsqueeze|Flatten|Cast|CastLike|Expand)$/;
const PRODUCTS = /^(Conv|Gemm|MatMul|PRelu)$/;
/** The names that exporters and optimizers give to the results of a graph's own constants. */
export const CONSTANT_NAME = /^(val_\d+|\/.*)$|Constant/;

export function withRole(name: string, { dims, values }: Known, role: Role): Known {
  const tensor = { name, dims, values, trains: role === 'parameter' };
  return new Known(dims, false, values, role === 'constant' ? undefined : { tensor, isTransposed: false });
}

/** For each initializer, the ways in which nodes take it or a view of it. */
export function usesOf(
  { nodes, input }: OnnxFile,
  initializers: ReadonlyMap<string, Known>,
): Map<string, Set<Use>> {
  const uses = new Map([...initializers.keys()].map((name) => [name, new Set<Use>()]));
  const [viewed, raw, sums] = [new Map(uses), new Set([input.name]), new Set<string>()];
  for (const {
    opType,
    input: inputs,
    output: [output],
  } of nodes) {
    const isNorm = opType.endsWith('Normalization');
    const isRaw = inputs.some((name) => raw.has(name)) && !isNorm && !PRODUCTS.test(opType);
    const useAt = (index: number): Use => {
      if (PRODUCTS.test(opType)) return 'product';
      if (opType === 'Add' && sums.has(inputs[1 - index])) return 'affine';
      if (isNorm && index > 0) return index > 2 ? 'statistic' : 'affine';
      if (index > 0 && /^(Pow|Clip|Dropout|Pad)$/.test(opType)) return 'setting';
      return isRaw && /^(Sub|Div|Mul)$/.test(opType) ? 'scaling' : 'other';
    };
    const own = viewed.get(inputs[0]);
    if (own && VIEWS.test(opType) && !viewed.has(output)) viewed.set(output, own);
    else for (const [index, name] of inputs.entries()) viewed.get(name)?.add(useAt(index));
    if (isRaw && opType !== 'Shape' && !inputs.some((name) => sums.has(name))) raw.add(output);
    if (opType === 'MatMul' || (opType === 'Conv' && !inputs[2])) sums.add(output);
  }
  return uses;
}
