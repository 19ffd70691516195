// The list of ONNX's operators that we read.
import { refuseData } from '../../../../data/rows/errors.js';
import { counted, listed, show } from '../../../../support/wording.js';
import type { NodeProto } from '../../messages.js';
import type { OnnxFile } from '../file.js';
import type { Operator } from './call.js';
import { CONSTANT_OPERATORS, SHAPE_OPERATORS } from './constants.js';
import { LAYOUT_OPERATORS } from './layout.js';
import { LOGIC_OPERATORS } from './logic.js';
import { MATH_OPERATORS } from './math.js';
import { NORM_OPERATORS } from './norms.js';
import { WINDOW_OPERATORS } from './windows.js';

export const OPERATORS: ReadonlyMap<string, Operator> = new Map(
  Object.entries({
    ...WINDOW_OPERATORS,
    ...NORM_OPERATORS,
    ...MATH_OPERATORS,
    ...LOGIC_OPERATORS,
    ...LAYOUT_OPERATORS,
    ...SHAPE_OPERATORS,
    ...CONSTANT_OPERATORS,
  }),
);

const MOST_NAMED_NODES = 20;

/** Refuses a file with operators that we lack, in one message that names them all. */
export function requireOperators({ path, nodes, input }: OnnxFile): void {
  const computed = new Set([input.name]);
  const lacking = new Map<string, NodeProto[]>();
  for (const node of nodes) {
    const { opType, domain } = node;
    const type = ['', 'ai.onnx'].includes(domain) ? opType : `${domain}.${opType}`;
    const inputs = type === 'CastLike' ? node.input.slice(0, 1) : node.input;
    const readsRows = !Object.hasOwn(SHAPE_OPERATORS, type) && inputs.some((name) => computed.has(name));
    if (readsRows) for (const name of node.output.filter(Boolean)) computed.add(name);
    if (OPERATORS.has(type) && !(readsRows && Object.hasOwn(CONSTANT_OPERATORS, type))) continue;
    if (!lacking.get(type)?.push(node)) lacking.set(type, [node]);
  }
  if (lacking.size === 0) return;
  const items = [...lacking].map(([type, own]) => {
    const names = listed(
      own.map(({ name, output }) => show(name || output[0])),
      'and',
      MOST_NAMED_NODES,
    );
    return `${show(type).slice(1, -1)}${OPERATORS.has(type) ? ' on anything but constants' : ''} (at ${names})`;
  });
  refuseData(
    `${path} has ${counted(items.length, 'operation')} that localsgd lacks: ${listed(items, 'and', 200)}.`,
  );
}
