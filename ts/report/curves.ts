// Turns evaluations into columns, and thins long ones to keep the page small.
import { evenlySpaced, isRecord, sum } from '../support/numbers.js';
import {
  type Column,
  CURVE_SCORES,
  type Curves,
  HELD_OUT_PARTS,
  isXField,
  type Values,
  X_FIELDS,
} from './content.js';

export const MOST_NODE_CURVES = 32;
/**
 * The most numbers in all of a page's curves. Each takes at most 25 characters, which leaves 600 kB of the
 * page's 2 MB.
 */
const MOST_NUMBERS = 56_000;

export function extremeOf(values: Values, pick: (a: number, b: number) => number): number | null {
  return values.reduce((best, value) => (value === null ? best : pick(best ?? value, value)), null);
}

/** Takes the lines of metrics.jsonl one at a time, so that the scores of many nodes are never all in memory. */
export class CurveBuilder {
  readonly curves: Curves = {};
  /** How many nodes the last line scored. */
  scoredNodes = 0;
  private count = 0;
  private readonly refuse: (problem: string) => never;

  constructor(refuse: (problem: string) => never) {
    this.refuse = refuse;
  }

  add(line: unknown): void {
    if (!isRecord(line) || typeof line.round !== 'number') this.refuse('it is no evaluation with a round');
    const before = this.curves.round?.values.at(-1) ?? -1;
    if (line.round <= before) this.refuse(`round ${line.round} follows round ${before}`);
    this.put(line, [...X_FIELDS, ...CURVE_SCORES, 'disagreement', 'epsilon', 'shortRounds'], '');
    this.putHeldOut(line, '');
    if (line.baseline !== undefined) {
      this.put(line.baseline, CURVE_SCORES, 'baseline.');
      this.putHeldOut(line.baseline, 'baseline.');
    }
    if (line.nodes !== undefined) this.putNodes(line.nodes);
    this.count++;
  }

  finish(): Curves {
    for (const { values, low, high } of Object.values(this.curves))
      for (const list of [values, low, high]) while (list && list.length < this.count) list.push(null);
    return this.curves;
  }

  private numberIn(source: unknown, field: string): number | undefined {
    const value = isRecord(source) ? (source[field] ?? undefined) : Number.NaN;
    return value === undefined || Number.isFinite(value)
      ? (value as number | undefined)
      : this.refuse(`${field} is not a number`);
  }

  private append(name: string, part: keyof Column, value: number | null): void {
    if (!this.curves[name]?.[part]) this.curves[name] = { ...this.curves[name], [part]: [] };
    const list = this.curves[name][part] as Values;
    while (list.length < this.count) list.push(null);
    list[this.count] = value;
  }

  private put(source: unknown, fields: readonly string[], prefix: string): void {
    for (const field of fields) {
      const value = this.numberIn(source, field);
      if (value !== undefined) this.append(prefix + field, 'values', value);
    }
  }

  private putHeldOut(source: unknown, prefix: string): void {
    if (isRecord(source) && source.heldOut !== undefined)
      this.put(source.heldOut, HELD_OUT_PARTS, `${prefix}heldOut.`);
  }

  private putNodes(nodes: unknown): void {
    if (!Array.isArray(nodes)) this.refuse('nodes is not a list');
    this.scoredNodes = nodes.length;
    for (const score of CURVE_SCORES) {
      const values = nodes.map((node) => this.numberIn(node, score)).filter((value) => value !== undefined);
      if (values.length === 0) continue;
      this.append(`mean.${score}`, 'values', sum(values) / values.length);
      if (nodes.length <= MOST_NODE_CURVES) continue;
      this.append(`mean.${score}`, 'low', extremeOf(values, Math.min));
      this.append(`mean.${score}`, 'high', extremeOf(values, Math.max));
    }
    for (const index of evenlySpaced(nodes.length, MOST_NODE_CURVES)) {
      const node = this.numberIn(nodes[index], 'node') ?? this.refuse('a node has no number');
      this.put(nodes[index], CURVE_SCORES, `node ${node}.`);
    }
  }
}

export function withoutSingleNodes(curves: Curves): Curves {
  return Object.fromEntries(Object.entries(curves).filter(([name]) => !name.startsWith('node ')));
}

export function withoutColumn(curves: Curves, hidden: string | undefined): Curves {
  return Object.fromEntries(Object.entries(curves).filter(([name]) => name !== hidden));
}

export function lengthOf(curves: Curves): number {
  return curves.round?.values.length ?? 0;
}

/**
 * Thins the curves of one trace to its part of the budget of a page with `traces` traces. Each point that stays
 * is a real evaluation, with the extremes of those skipped before it. Points lie closer at the start, where
 * curves bend most.
 */
export function thinned(curves: Curves, traces: number): Curves {
  const [length, columns] = [lengthOf(curves), Object.values(curves)];
  const budget = MOST_NUMBERS / traces;
  if (length * sum(columns.map(({ low }) => (low ? 3 : 1))) <= budget) return curves;
  const count = Math.min(Math.max(Math.floor(budget / (3 * columns.length)), 2), length);
  const kept = Array.from(
    { length: count },
    (_, at) => at + Math.round((length - count) * (at / Math.max(count - 1, 1)) ** 2),
  );
  const extremes = (values: Values, pick: (a: number, b: number) => number): Values =>
    kept.map((index, at) => extremeOf(values.slice((kept[at - 1] ?? -1) + 1, index + 1), pick));
  return Object.fromEntries(
    Object.entries(curves).map(([name, { values, low = values, high = values }]) => [
      name,
      {
        values: kept.map((index) => values[index]),
        ...(!isXField(name) && {
          low: extremes(low, Math.min),
          high: extremes(high, Math.max),
        }),
      },
    ]),
  );
}
