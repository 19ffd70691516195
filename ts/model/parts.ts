// The names by which options and algorithms pick out some of a model's tensors.
import { didYouMean, listed, show } from '../support/wording.js';
import type { Parameter, ParameterTable } from './parameters.js';
import { type ModelShape, outputOperation } from './shape.js';

const NORMS = ['batchNorm', 'groupNorm', 'layerNorm'];

function layerOf({ name }: Parameter): string {
  return name.replace(/\.[^.]*$/, '');
}

function byWord({
  operations,
  parameters: { tensors, buffers },
}: ModelShape): Map<string, readonly Parameter[]> {
  const output = outputOperation({ operations });
  return new Map([
    ['output', Object.values(output?.tensors ?? {})],
    ['norms', operations.flatMap((each) => (NORMS.includes(each.kind) ? Object.values(each.tensors) : []))],
    ['weights', tensors.filter(({ role }) => role === 'weight')],
    ['buffers', buffers],
  ]);
}

/**
 * The tensors of some layers, in the table's order. A name is that of a layer or a tensor, the start of such names up
 * to a dot, or else `output`, `norms`, `weights` or `buffers`.
 *
 * @param refuse Gets the end of a sentence about the names, such as `names "fc9", but …`.
 */
export function tensorsNamed(
  shape: ModelShape,
  names: readonly string[],
  refuse: (problem: string) => never,
): Parameter[] {
  const tensors = shape.parameters.stored;
  const words = byWord(shape);
  const found = names.flatMap((name) => {
    const named = tensors.filter((tensor) => `${tensor.name}.`.startsWith(`${name}.`));
    const known = named.length > 0 ? named : words.get(name);
    if (known) return known;
    const choices = [...new Set([...words.keys(), ...tensors.map(layerOf)])];
    return refuse(
      `names ${show(name)}, but the model has no such layer with weights.${didYouMean(name, choices)} Use ${listed(choices, 'or')}.`,
    );
  });
  return tensors.filter((tensor) => found.some(({ name }) => name === tensor.name));
}

/** The shortest names for some tensors: a layer's own, where all of its tensors are among them. */
export function namesOfTensors({ stored: tensors }: ParameterTable, some: readonly Parameter[]): string[] {
  const chosen = new Set(some.map(({ name }) => name));
  const cut = new Set(tensors.filter(({ name }) => !chosen.has(name)).map(layerOf));
  return [...new Set(some.map((tensor) => (cut.has(layerOf(tensor)) ? tensor.name : layerOf(tensor))))];
}
