// The functions of the stages `calculate` and `map`. native/kernels/functions.h defines them again.

/** A plan names a function by its index in this list. */
export const FUNCTIONS = [
  'copy',
  'negate',
  'abs',
  'sign',
  'sqrt',
  'exp',
  'log',
  'tanh',
  'floor',
  'round',
  'add',
  'subtract',
  'multiply',
  'divide',
  'pow',
  'min',
  'max',
  'greater',
  'less',
  'equal',
  'select',
] as const;

export type FunctionName = (typeof FUNCTIONS)[number];

/** How many arguments each function takes. */
export const ARITY: Readonly<Record<FunctionName, 1 | 2 | 3>> = {
  copy: 1,
  negate: 1,
  abs: 1,
  sign: 1,
  sqrt: 1,
  exp: 1,
  log: 1,
  tanh: 1,
  floor: 1,
  round: 1,
  add: 2,
  subtract: 2,
  multiply: 2,
  divide: 2,
  pow: 2,
  min: 2,
  max: 2,
  greater: 2,
  less: 2,
  equal: 2,
  select: 3,
};

function roundToEven(value: number): number {
  const upward = Math.round(value);
  return upward - value === 0.5 && upward % 2 !== 0 ? upward - 1 : upward;
}

/** Arguments beyond the function's arity are ignored. `min`, `max` and `sign` pass NaN on. */
export function applyFunction(name: FunctionName, a: number, b: number = 0, c: number = 0): number {
  switch (name) {
    case 'copy':
      return a;
    case 'negate':
      return -a;
    case 'abs':
      return Math.abs(a);
    case 'sign':
      return a === 0 ? 0 : Math.sign(a);
    case 'sqrt':
      return Math.sqrt(a);
    case 'exp':
      return Math.exp(a);
    case 'log':
      return Math.log(a);
    case 'tanh':
      return Math.tanh(a);
    case 'floor':
      return Math.floor(a);
    case 'round':
      return roundToEven(a);
    case 'add':
      return a + b;
    case 'subtract':
      return a - b;
    case 'multiply':
      return a * b;
    case 'divide':
      return a / b;
    case 'pow':
      return a ** b;
    case 'min':
      return Math.min(a, b);
    case 'max':
      return Math.max(a, b);
    case 'greater':
      return Number(a > b);
    case 'less':
      return Number(a < b);
    case 'equal':
      return Number(a === b);
    case 'select':
      return a !== 0 ? b : c;
  }
}
