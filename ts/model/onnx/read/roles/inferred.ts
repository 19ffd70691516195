// Infers the role of each initializer from its name and its uses, where the file does not state it.
import type { OnnxFile } from '../file.js';
import type { Known } from '../known.js';
import { CONSTANT_NAME, type Role, type Roles, type Use, usesOf, withRole } from './roles.js';

const PARAMETER_NAME = /(^|[._])(weight|bias)$/;
const BUFFER_NAME = /(^|[._])(mean|std|stddev|var|variance|mu|sigma|mask|eps|epsilon|pe)($|[._])/i;

/** The older exporter stores equal tensors once, and names each of the others by an Identity. */
function withCopies({ nodes, initializers, producer }: OnnxFile): Map<string, Known> {
  const all = new Map(initializers);
  for (const { opType, input, output, name } of producer === 'pytorch' ? nodes : []) {
    const original = all.get(input[0]);
    if (original && opType === 'Identity' && !name.startsWith('/')) all.set(output[0], original);
  }
  return all;
}

export function inferRoles(file: OnnxFile): Roles {
  const { producer } = file;
  const values = withCopies(file);
  const [uses, guessed] = [usesOf(file, values), new Set<string>()];
  // Every initializer of PyTorch's is a parameter or a buffer. Other programs store their constants so too.
  const isModule = producer === 'pytorch';
  const roleOf = (name: string, { values: { length } }: Known): Role => {
    const has = (use: Use): boolean => uses.get(name)?.has(use) ?? false;
    const isInStateDict = isModule && !isMadeUp(name);
    if (has('statistic')) return 'buffer';
    if (CONSTANT_NAME.test(name) && !has('product')) return 'constant';
    // A frozen batch norm spells its arithmetic out, and its weight and its bias are buffers too.
    const isFrozenNorm =
      uses.get(name.replace(/(weight|bias)$/, 'running_mean'))?.has('other') && PARAMETER_NAME.test(name);
    if (has('setting') || isFrozenNorm) {
      if (isInStateDict) guessed.add(name);
      return isInStateDict ? 'buffer' : 'constant';
    }
    const isWeight = has('product') || has('affine');
    if (PARAMETER_NAME.test(name) || producer === 'localsgd' || (isWeight && !isInStateDict))
      return 'parameter';
    if (length === 1 && !isModule) return 'constant';
    if (!isMadeUp(name)) guessed.add(name);
    if (isWeight || !(has('scaling') || BUFFER_NAME.test(name))) return 'parameter';
    return isInStateDict ? 'buffer' : 'constant';
  };
  for (const [name, value] of values)
    if (!value.isInteger) values.set(name, withRole(name, value, roleOf(name, value)));
  return { values, guessed, restored: new Map() };
}

function isMadeUp(name: string): boolean {
  return /^(onnx::.*|\d+)$/.test(name);
}
