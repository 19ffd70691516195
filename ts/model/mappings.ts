// The functions of the operation `map`, each with up to two settings. native/kernels/shared/mapping.h has them too.
import { normalTail } from '../support/normal.js';

type OfValue = (x: number, a: number, b: number) => number;

export const MAP_FUNCTIONS = [
  'affine',
  'clip',
  'power',
  'exp',
  'log',
  'erf',
  'abs',
  'elu',
  'softplus',
  'step',
  'detach',
] as const;
export type MapFunction = (typeof MAP_FUNCTIONS)[number];

export const MAPPINGS: Readonly<Record<MapFunction, { readonly value: OfValue; readonly slope: OfValue }>> = {
  affine: { value: (x, a, b) => a * x + b, slope: (_, a) => a },
  // As in PyTorch's ReLU6, no error passes at a bound itself.
  clip: { value: (x, a, b) => Math.min(Math.max(x, a), b), slope: (x, a, b) => Number(x > a && x < b) },
  power: { value: (x, a) => x ** a, slope: (x, a) => a * x ** (a - 1) },
  exp: { value: Math.exp, slope: Math.exp },
  log: { value: Math.log, slope: (x) => 1 / x },
  erf: {
    value: (x) => 1 - 2 * normalTail(Math.SQRT2 * x),
    slope: (x) => (2 * Math.exp(-x * x)) / Math.sqrt(Math.PI),
  },
  abs: { value: Math.abs, slope: Math.sign },
  elu: { value: (x, a) => (x > 0 ? x : a * Math.expm1(x)), slope: (x, a) => (x > 0 ? 1 : a * Math.exp(x)) },
  softplus: {
    value: (x) => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x))),
    slope: (x) => 1 / (1 + Math.exp(-x)),
  },
  step: { value: (x) => Number(x > 0), slope: () => 0 },
  detach: { value: (x) => x, slope: () => 0 },
};
