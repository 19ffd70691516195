// Reads the module's tensors, with their roles and their names, from the metadata of PyTorch's newer exporter.
import { transposeOf } from '../../../parameters.js';
import { entryOf, type NodeProto, TORCH_CALL } from '../../messages.js';
import type { OnnxFile } from '../file.js';
import { Known } from '../known.js';
import { CONSTANT_NAME, type Role, type Roles, usesOf, withRole } from './roles.js';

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
  roles: ReadonlyMap<string, Role>,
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
      const isMerged = roles.has(input[index]);
      return isVector || isMerged
        ? [[index, withRole(name, isVector ? stored.withDims([values.length]) : stored, role).withDims(dims)]]
        : [];
    }),
  );
}

/** Gives nothing if the file has no such metadata. */
export function statedRoles(file: OnnxFile): Roles | undefined {
  const { graph, nodes, initializers } = file;
  const signature = entryOf(graph.metadata, 'pkg.torch.export.ExportedProgram.graph_signature');
  if (!signature?.includes(' target=')) return undefined;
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
    restored: new Map(nodes.map((node) => [node, restoredInputs(node, initializers, placeholders, roles)])),
    parameters: [...roles.keys()].filter((name) => roles.get(name) === 'parameter'),
    guessed: new Set(),
  };
}
