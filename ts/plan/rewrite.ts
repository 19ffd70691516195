// Inspects and rewrites a stage of any kind, going by what its entry in the table declares.
import type { Field, SlotMapper } from './fields.js';
import { type Cohort, listed, Mode, nodeAt, type Operand, valueAt } from './operands.js';
import { definitionOf, type Stage } from './stages.js';

/** A stage whose items are the nodes of a cohort. */
export type NodeStage = Extract<Stage, { readonly cohort: Cohort }>;

/** Returns a copy of a stage in which every slot is replaced. */
export function mapSlots<Given extends Stage>(stage: Given, map: SlotMapper): Given {
  return definitionOf(stage).mapSlots(stage, map, undefined) as Given;
}

/** Returns the slots that a stage reads and does not write. */
export function readOnlySlots(stage: Stage): number[] {
  const slots: number[] = [];
  mapSlots(stage, (slot, { access }) => {
    if (access === 'read') slots.push(slot);
    return slot;
  });
  return slots;
}

/** Visits the per-node fields of a stage, except those that are NONE. */
function forEachOperand(
  stage: NodeStage,
  visit: (operand: Operand, name: string, field: Field<unknown>) => void,
): void {
  const { fields } = definitionOf(stage);
  for (const name in fields) {
    const operand = stage[name as keyof NodeStage] as unknown as Operand;
    if (fields[name].isPerNode && operand.mode !== Mode.none) visit(operand, name, fields[name]);
  }
}

function written(stage: NodeStage, ofScalars: boolean): Operand[] {
  const operands: Operand[] = [];
  forEachOperand(stage, (operand, _, { use, holdsScalars = false }) => {
    if (use && use.access !== 'read' && holdsScalars === ofScalars) operands.push(operand);
  });
  return operands;
}

/** Returns the operands that name the slots which each node writes. */
export function writtenOperands(stage: NodeStage): Operand[] {
  return written(stage, false);
}

/** Returns the operands that name the scalars which each node writes. */
export function writtenScalars(stage: NodeStage): Operand[] {
  return written(stage, true);
}

/** Returns the part of a stage that concerns the nodes at some positions of its cohort. */
export function selectNodes<Given extends NodeStage>(stage: Given, positions: readonly number[]): Given {
  const nodes = positions.map((position) => nodeAt(stage.cohort, position));
  const isServer = stage.cohort.nodes.mode === Mode.none && nodes.length > 0;
  const cohort = isServer ? stage.cohort : { count: nodes.length, nodes: listed(nodes) };
  const part: Record<string, unknown> = { ...stage, cohort };
  forEachOperand(stage, (operand, name) => {
    part[name] = listed(positions.map((position, i) => valueAt(operand, position, nodes[i])));
  });
  return part as Given;
}
