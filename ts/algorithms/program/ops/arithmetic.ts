// The operations that work on each node's own values, or on the server's.

import type { FunctionName } from '../../../plan/functions.js';
import type { Compressor } from '../../../plan/plan.js';
import { type RandomKey, threefry } from '../../../random/generator.js';
import { keyOfRound } from '../../../random/secret.js';
import { inStretches } from '../../../support/slices.js';
import type { Known } from '../known.js';
import { nodeIn } from '../location.js';
import { NODES_AT_ONCE, type Op, steadyWith, type Value } from '../values.js';

export interface Term {
  readonly value: Value;
  readonly coefficient: Known;
}

export function combineOp(terms: readonly Term[], output: Value): Op {
  const inputs = terms.map(({ value }) => value);
  const [sources, targets] = [new Int32Array(terms.length), new Int32Array(1)];
  const coefficients = new Float64Array(terms.length);
  // A sum is made on the rank of its first term that belongs to a node.
  const needsClaim =
    output.roster && inputs.every(({ roster, source }) => !roster || source.kind === 'groupSum');
  return {
    kind: 'combine',
    roster: output.roster,
    inputs,
    outputs: [output],
    inPlace: inputs,
    variantIn: steadyWith(...terms.map(({ coefficient }) => coefficient)),
    plan({ plan, isSharded }, round, window) {
      if (needsClaim && isSharded) plan.claim(window.cohort, output.location.operand(window));
      plan.combineStage();
      return inStretches(window.cohort.count, NODES_AT_ONCE, (begin, end) => {
        for (let position = begin; position < end; position++) {
          for (let i = 0; i < inputs.length; i++) {
            const { location } = inputs[i];
            const { coefficient } = terms[i];
            sources[i] = location.at(window, position);
            coefficients[i] =
              location.factor * (coefficient.constant ?? coefficient.at(round, nodeIn(window, position)));
          }
          targets[0] = output.location.at(window, position);
          plan.combine(sources, coefficients, targets);
        }
        return undefined;
      });
    },
  };
}

/** A function of scalars, or of each element of vectors and scalars. */
export function functionOp(name: FunctionName, inputs: readonly Value[], output: Value): Op {
  return {
    roster: output.roster,
    inputs,
    outputs: [output],
    inPlace: inputs,
    variantIn: steadyWith(),
    plan({ plan }, _, window) {
      const target = output.location.operand(window);
      const args = inputs.map(({ type, location }) => ({
        isScalar: type === 'scalar',
        at: location.operand(window),
      }));
      if (output.type === 'vector') plan.map(window.cohort, name, target, args);
      else
        plan.calculate(
          window.cohort,
          name,
          target,
          args.map(({ at }) => at),
        );
    },
  };
}

/** Hands the backend a number that the planner knows. */
export function assignOp(known: Known, output: Value): Op {
  return {
    roster: output.roster,
    inputs: [],
    outputs: [output],
    variantIn: steadyWith(known),
    plan({ plan }, round, window) {
      for (let first = 0, end = 0; first < window.cohort.count; first = end) {
        const start = output.location.at(window, first);
        const values: number[] = [];
        for (; end < window.cohort.count && output.location.at(window, end) === start + end - first; end++)
          values.push(known.at(round, nodeIn(window, end)));
        plan.assign(start, values);
      }
    },
  };
}

export function dotOp(a: Value, b: Value, output: Value): Op {
  return {
    roster: output.roster,
    inputs: [a, b],
    outputs: [output],
    variantIn: steadyWith(),
    plan({ plan }, _, window) {
      const [first, second, target] = [a, b, output].map(({ location }) => location.operand(window));
      plan.dot(window.cohort, first, second, target);
    },
  };
}

/** A vector of the server's that has one value in each tensor. */
export function fillOp(values: readonly number[], output: Value): Op {
  return {
    roster: undefined,
    inputs: [],
    outputs: [output],
    variantIn: steadyWith(),
    plan: ({ plan }) => plan.fill(output.location.first, values),
  };
}

/** @param draw It tells apart the draws of one round. */
export function noiseOp(kind: 'normal' | 'uniform', key: RandomKey, draw: number, output: Value): Op {
  return {
    roster: output.roster,
    inputs: [],
    outputs: [output],
    plan: ({ plan }, round, window) =>
      plan.noise(window.cohort, kind, threefry(key, round, draw), output.location.operand(window)),
  };
}

/** A round may draw this only once. */
export function secretNoiseOp(key: Uint8Array, output: Value): Op {
  return {
    roster: undefined,
    inputs: [],
    outputs: [output],
    plan: ({ plan }, round) => plan.secretNoise(keyOfRound(key, 'noise', round), output.location.first),
  };
}

/** The stage takes a single number for its draws. So a round's later messages use those of rounds that are far off. */
const DRAW_STRIDE = 829_348_951;

export function compressOp(input: Value, compressor: Compressor, draw: number, output: Value): Op {
  return {
    roster: output.roster,
    inputs: [input],
    outputs: [output],
    inPlace: [input],
    plan({ plan }, round, window) {
      const [sources, targets] = [input.location.operand(window), output.location.operand(window)];
      plan.compress(window.cohort, sources, targets, compressor, (round + draw * DRAW_STRIDE) % 2 ** 31);
    },
  };
}
