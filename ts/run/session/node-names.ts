// Finds the node that a user means.
import { distance } from 'fastest-levenshtein';
import type { Label } from '../../data/rows/examples.js';
import { refuseArgument, requireWhole } from '../../support/arguments.js';
import { parseDecimal } from '../../support/numbers.js';
import { counted, grouped, listed, show } from '../../support/wording.js';

const MOST_SHOWN = 6;

/** Each node's name, by its number. The files of an earlier release know only some of a large run's names. */
export type NodeNames = readonly (Label | undefined)[];

function nearest(text: string, names: readonly string[]): string[] {
  return names
    .map((name) => ({ name, edits: distance(text.toLowerCase(), name.toLowerCase()) }))
    .sort((a, b) => a.edits - b.edits)
    .slice(0, MOST_SHOWN)
    .map(({ name }) => name);
}

function refuseUnknown(text: string, nodes: number, names: readonly string[]): never {
  const unknown = `The run has no node ${show(text)}.`;
  if (names.length === 0)
    refuseArgument(`${unknown} Its nodes have no names, and are numbered from 0 to ${nodes - 1}.`);
  const near = listed(nearest(text, names).map(show));
  if (names.length < nodes)
    refuseArgument(
      `The run's files name only ${grouped(names.length)} of its ${counted(nodes, 'node')}, and none of those is ${show(text)}. The nearest names are ${near}.`,
    );
  refuseArgument(
    nodes <= MOST_SHOWN
      ? `${unknown} Its nodes are named ${near}.`
      : `${unknown} Of its ${grouped(nodes)} names, the nearest are ${near}.`,
  );
}

/**
 * The number of a node. A number stands for itself, and a text is a name. Digits that name no node are a number
 * too, unless some name reads as one: among the sites 1 to 4, "0" is a mistake, and must not give site 1.
 */
export function findNode(node: number | string, nodes: number, names: NodeNames = []): number {
  if (typeof node !== 'string') {
    requireWhole('node', node, 0, nodes - 1);
    return node;
  }
  // A table's cells were normalized as they were read.
  for (const form of [node, node.trim().normalize()]) {
    const found = names.findIndex((name) => name !== undefined && String(name) === form);
    if (found >= 0) return found;
  }
  const known = names.filter((name) => name !== undefined).map(String);
  const areWords = known.every((name) => Number.isNaN(parseDecimal(name)));
  if (areWords && /^\d+$/.test(node) && Number(node) < nodes) return Number(node);
  return refuseUnknown(node, nodes, known);
}
