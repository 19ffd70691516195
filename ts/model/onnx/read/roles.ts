// Tells a module's parameters and buffers from the graph's constants, and gives each the name that it has in the
// module. ONNX has no such notion. PyTorch's newer exporter notes it in metadata, and for other files it is inferred.
import { listed, show } from '../../../support/wording.js';
import { transposeOf } from '../../parameters.js';
import { entryOf, type NodeProto, TORCH_CALL } from '../messages.js';
import type { OnnxFile } from './file.js';
import { Known } from './known.js';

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

type Role = 'parameter' | 'buffer' | 'constant';
/** How a node takes an initializer. `affine` is a norm's tensor or a product's bias, and `scaling` is arithmetic on rows that no weight has touched yet. */
type Use = 'product' | 'affine' | 'statistic' | 'setting' | 'scaling' | 'other';

const VIEWS = /^(Identity|Transpose|Reshape|Squeeze|Unsqueeze|Flatten|Cast|CastLike|Expand)$/;
const PRODUCTS = /^(Conv|Gemm|MatMul|PRelu)$/;
/** The names that exporters and optimizers give to the results of a graph's own constants. */
const CONSTANT_NAME = /^(val_\d+|\/.*)$|Constant/;
const PARAMETER_NAME = /(^|[._])(weight|bias)$/;
const BUFFER_NAME = /(^|[._])(mean|std|stddev|var|variance|mu|sigma|mask|eps|epsilon|pe)($|[._])/i;

function withRole(name: string, { dims, values }: Known, role: Role): Known {
  const tensor = { name, dims, values, trains: role === 'parameter' };
  return new Known(dims, false, values, role === 'constant' ? undefined : { tensor, isTransposed: false });
}

/** For each initializer, the ways in which nodes take it or a view of it. */
function usesOf({ nodes, input }: OnnxFile, initializers: ReadonlyMap<string, Known>): Map<string, Set<Use>> {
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

/** The older exporter stores equal tensors once, and names each of the others by an Identity. */
function withCopies({ nodes, initializers, producer }: OnnxFile): Map<string, Known> {
  const all = new Map(initializers);
  for (const { opType, input, output, name } of producer === 'pytorch' ? nodes : []) {
    const original = all.get(input[0]);
    if (original && opType === 'Identity' && !name.startsWith('/')) all.set(output[0], original);
  }
  return all;
}

function inferRoles(file: OnnxFile): Roles {
  const { producer } = file;
  const values = withCopies(file);
  const [uses, guessed] = [usesOf(file, values), new Set<string>()];
  // Every initializer of PyTorch's is a parameter or a buffer. Other programs store their constants so too.
  const isModule = producer === 'pytorch';
  const roleOf = (name: string, { values: { length } }: Known): Role => {
    const has = (use: Use): boolean => uses.get(name)?.has(use) ?? false;
    if (has('statistic')) return 'buffer';
    if (CONSTANT_NAME.test(name) && !has('product')) return 'constant';
    // A frozen batch norm spells its arithmetic out, and its weight and its bias are buffers too.
    const isFrozenNorm =
      uses.get(name.replace(/(weight|bias)$/, 'running_mean'))?.has('other') && PARAMETER_NAME.test(name);
    if (has('setting') || isFrozenNorm) {
      if (isModule && !isMadeUp(name)) guessed.add(name);
      return isModule && !isMadeUp(name) ? 'buffer' : 'constant';
    }
    const isWeight = has('product') || has('affine');
    if (PARAMETER_NAME.test(name) || producer === 'localsgd' || (isWeight && (!isModule || isMadeUp(name))))
      return 'parameter';
    if (length === 1 && !isModule) return 'constant';
    if (!isMadeUp(name)) guessed.add(name);
    if (isWeight || !(has('scaling') || BUFFER_NAME.test(name))) return 'parameter';
    return isModule && !isMadeUp(name) ? 'buffer' : 'constant';
  };
  for (const [name, value] of values)
    if (!value.isInteger) values.set(name, withRole(name, value, roleOf(name, value)));
  return { values, guessed, restored: new Map() };
}

function isMadeUp(name: string): boolean {
  return /^(onnx::.*|\d+)$/.test(name);
}

interface Placeholder {
  readonly name: string;
  readonly role: Role;
}

/** The module's tensors, by the names that the traced program has for them. Each is a line of the signature. */
function placeholdersIn(signature: string): Map<string, Placeholder> {
  const lines = signature.matchAll(
    /^(\w+): (PARAMETER|BUFFER|CONSTANT_TENSOR) target='([^'\n]*)'(?: persistent=(\w+))?/gm,
  );
  return new Map(
    Array.from(lines, ([, placeholder, kind, name, persistent]) => {
      const role =
        kind === 'PARAMETER'
          ? 'parameter'
          : kind === 'BUFFER' && persistent !== 'False'
            ? 'buffer'
            : 'constant';
      return [placeholder, { name, role }];
    }),
  );
}

const RESTORABLE =
  /^(linear|conv[12]d|convolution|\w*batch_norm\w*|(layer|group|instance|rms)_norm|prelu|matmul|mm|mul|add|sub|div)$/;

/**
 * The newer exporter's optimizer merges tensors that start equal, and folds a transposition or a reshape into a copy.
 * A node's metadata still has the call that it came from, with the module's own tensors as its arguments.
 */
function restoredInputs(
  { opType, input, metadata }: NodeProto,
  initializers: ReadonlyMap<string, Known>,
  placeholders: ReadonlyMap<string, Placeholder>,
): Map<number, Known> {
  const [, aten = '', args = ''] =
    /target=torch\.ops\.aten\.(\w+)[^(]*\(args = (.*)/.exec(entryOf(metadata, TORCH_CALL) ?? '') ?? [];
  const given = Array.from(args.matchAll(/%(\w+)/g), ([, name]) => placeholders.get(name) ?? []).flat();
  const indices = [...input.keys()].filter((index) => initializers.get(input[index])?.isInteger === false);
  // These calls become several nodes, of which the sum has the bias.
  const isSplit =
    aten === 'group_norm' ? /^(Mul|Add)$/.test(opType) : aten === 'linear' && /^(MatMul|Add)$/.test(opType);
  const own = isSplit && given.length === 2 ? [given[Number(opType === 'Add')]] : given;
  const fits = RESTORABLE.test(aten) && (isSplit || aten !== 'group_norm') && own.length === indices.length;
  return new Map(
    (fits ? indices : []).flatMap((index, at): [number, Known][] => {
      const [{ name, role }, stored] = [own[at], initializers.get(input[index]) as Known];
      const { dims, values } = stored;
      if (name === input[index]) return [];
      if (aten === 'linear' && opType === 'MatMul' && dims.length === 2) {
        const { source } = withRole(
          name,
          new Known(dims.toReversed(), false, transposeOf(values, dims[0])),
          role,
        );
        return [[index, new Known(dims, false, values, source && { ...source, isTransposed: true })]];
      }
      const isVector = aten === 'group_norm' || aten === 'prelu';
      const isMerged = [...placeholders.values()].some((each) => each.name === input[index]);
      return isVector || isMerged
        ? [[index, withRole(name, isVector ? stored.withDims([values.length]) : stored, role).withDims(dims)]]
        : [];
    }),
  );
}

function readRoles(file: OnnxFile, signature: string): Roles {
  const { graph, nodes, initializers } = file;
  const placeholders = placeholdersIn(signature);
  const roles = new Map([...placeholders.values()].map(({ name, role }) => [name, role]));
  const foldedFrom = new Map(
    graph.valueInfo.map(({ name, metadata }) => [
      name,
      entryOf(metadata, 'pkg.onnxscript.optimizer.folded_from'),
    ]),
  );
  const uses = usesOf(file, initializers);
  // A tensor that the module lacks was made from its weights, or else from constants.
  const roleOf = (name: string): Role => {
    const sources = foldedFrom.get(name)?.split("'");
    const isWeight =
      sources?.some((each) => roles.get(each) === 'parameter') ??
      (uses.get(name)?.has('product') && !CONSTANT_NAME.test(name));
    return roles.get(name) ?? (isWeight ? 'parameter' : 'constant');
  };
  return {
    values: new Map(
      [...initializers].map(([name, value]) => [
        name,
        value.isInteger ? value : withRole(name, value, roleOf(name)),
      ]),
    ),
    restored: new Map(nodes.map((node) => [node, restoredInputs(node, initializers, placeholders)])),
    parameters: [...roles.keys()].filter((name) => roles.get(name) === 'parameter'),
    guessed: new Set(),
  };
}

export function rolesOf(file: OnnxFile): Roles {
  const signature = entryOf(file.graph.metadata, 'pkg.torch.export.ExportedProgram.graph_signature');
  return signature?.includes(' target=') ? readRoles(file, signature) : inferRoles(file);
}

/** What a user must know, where the file will not train as the module does, or may not. */
export function roleWarnings(
  { path, nodes, graph }: OnnxFile,
  { parameters, guessed }: Roles,
  trained: readonly string[],
): string[] {
  const names = (some: readonly string[]): string => listed(some.map(show), 'and', 4);
  const known = new Set(trained);
  const lacking = parameters?.filter((name) => !known.has(name)) ?? [];
  const madeUp = trained.filter((name) => name.startsWith('onnx::'));
  const [taken, kept] = [true, false].map((trains) =>
    [...guessed].filter((name) => known.has(name) === trains),
  );
  const dropped = nodes.filter(
    ({ opType, metadata }) =>
      opType === 'Identity' && /\.Dropout'/.test(entryOf(metadata, 'pkg.torch.onnx.class_hierarchy') ?? ''),
  );
  const effect = 'So it may not train as the module does, and load_state_dict will miss those names.';
  return [
    lacking.length > 0 &&
      `${path} lacks the module's ${names(lacking)}, which the export has folded away unless they are unused or tied to others. ${effect} To keep them, export with optimize=False.`,
    madeUp.length > 0 &&
      `In ${path}, the export has folded some of the module's weights into ${names(madeUp)}. ${effect} To keep them, export with do_constant_folding=False.`,
    guessed.size > 0 &&
      `${path} does not tell parameters from buffers, so ${[taken.length > 0 && `${names(taken)} will be trained`, kept.length > 0 && `${names(kept)} will stay constant`].filter(Boolean).join(', and ')}. If that is wrong, pass --freeze, or export with dynamo=True, which tells.`,
    dropped.length > 0 &&
      `The export of ${path} has left out the module's dropout. To keep it, export in training mode, with only the batch norms in eval mode.`,
    graph.output.length > 1 &&
      `${path} has ${graph.output.length} outputs, and only the first, ${show(graph.output[0].name)}, is trained.`,
  ].filter((text) => text !== false);
}
