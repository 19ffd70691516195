import type { Parameter } from '../../model/parameters.js';
import { tensorsNamed } from '../../model/parts.js';
import type { FunctionName } from '../../plan/functions.js';
import { show } from '../../support/wording.js';
import { callersLine, mistake } from '../interface/mistakes.js';
import type { ValueType } from '../program/values.js';
import { apply, dot, exclude, restrict } from './algebra.js';
import { constant, type Expression } from './expression.js';
import { argumentsText, exact } from './members.js';
import type { Tracer } from './tracer.js';

/** The methods of the public `Vector` and `Scalar` that are a function of the backend's, with their counts of arguments. */
const METHODS: Readonly<Record<string, readonly [FunctionName, number]>> = {
  abs: ['abs', 0],
  sign: ['sign', 0],
  sqrt: ['sqrt', 0],
  exp: ['exp', 0],
  log: ['log', 0],
  tanh: ['tanh', 0],
  floor: ['floor', 0],
  round: ['round', 0],
  plus: ['add', 1],
  minus: ['subtract', 1],
  times: ['multiply', 1],
  over: ['divide', 1],
  pow: ['pow', 1],
  min: ['min', 1],
  max: ['max', 1],
  greaterThan: ['greater', 1],
  lessThan: ['less', 1],
  equals: ['equal', 1],
  select: ['select', 2],
};

const COMPARISONS: readonly FunctionName[] = ['greater', 'less', 'equal'];

/** What tensor libraries call some of them. */
const OTHER_NAMES = {
  add: 'plus',
  sub: 'minus',
  subtract: 'minus',
  mul: 'times',
  multiply: 'times',
  scale: 'times',
  div: 'over',
  divide: 'over',
  neg: 'times(-1)',
  square: 'pow(2)',
  clamp: 'min and max',
};

/** A public `Vector` or `Scalar`. */
export class Handle {
  readonly #tracer: Tracer;
  readonly #expression: Expression;

  constructor(tracer: Tracer, expression: Expression) {
    this.#tracer = tracer;
    this.#expression = expression;
  }

  static {
    for (const [method, [name, count]] of Object.entries(METHODS)) {
      Object.defineProperty(Handle.prototype, method, {
        value(this: Handle, ...others: unknown[]): Handle {
          const own = this.#use(method);
          if (others.length !== count) throw mistake(`${method} takes ${argumentsText(count)}.`);
          const operands = others.map((other) => Handle.read(this.#tracer, other, method));
          const result = apply(this.#tracer, name, [own, ...operands]);
          // Only a trial notes calls, and the line costs a stack trace.
          if (this.#tracer.calls && result.type === 'scalar' && COMPARISONS.includes(name))
            this.#tracer.unusedComparisons.set(result, callersLine());
          return new Handle(this.#tracer, result);
        },
      });
    }
    const methods = Handle.prototype as unknown as Record<string, unknown>;
    for (const method of ['reciprocal', 'dot', 'norm', 'only', 'without'])
      methods[method] = exact(method, methods[method]);
    for (const [method, ours] of Object.entries(OTHER_NAMES)) {
      methods[method] = (): never => {
        throw mistake(`A handle has no ${method}. Use ${ours}.`);
      };
    }
  }

  get type(): ValueType {
    return this.#expression.type;
  }

  /** Checks an argument that the algorithm gave to `call`. A number counts as a scalar. */
  static read(tracer: Tracer, given: unknown, call: string, type?: ValueType): Expression {
    const isHandle = given instanceof Handle;
    if (isHandle) given.#tracer.note();
    if (isHandle && given.#tracer !== tracer) throw mistake(`${call} was given a handle of another run.`);
    if (isHandle) tracer.unusedComparisons.delete(given.#expression);
    if (typeof given === 'number') tracer.note(given);
    const found = isHandle
      ? given.#expression
      : typeof given === 'number' && !Number.isNaN(given) && constant(given);
    if (found && found.type === (type ?? found.type)) return found;
    const wanted = type === 'vector' ? 'a vector' : `a ${type ? '' : 'vector, a '}scalar or a number`;
    const got = isHandle
      ? `a ${given.#expression.type}`
      : given instanceof Promise
        ? 'a promise'
        : show(given);
    throw mistake(`${call} needs ${wanted}; got ${got}.`);
  }

  reciprocal(): Handle {
    return new Handle(this.#tracer, apply(this.#tracer, 'divide', [constant(1), this.#use('reciprocal')]));
  }

  dot(other: unknown): Handle {
    const tracer = this.#tracer;
    return new Handle(
      tracer,
      dot(tracer, this.#use('dot', 'vector'), Handle.read(tracer, other, 'dot', 'vector')),
    );
  }

  norm(): Handle {
    const [tracer, own] = [this.#tracer, this.#use('norm', 'vector')];
    return new Handle(tracer, apply(tracer, 'sqrt', [dot(tracer, own, own)]));
  }

  only(part: unknown): Handle {
    return new Handle(
      this.#tracer,
      restrict(this.#tracer, this.#use('only', 'vector'), this.#tensorsOf(part)),
    );
  }

  without(part: unknown): Handle {
    return new Handle(
      this.#tracer,
      exclude(this.#tracer, this.#use('without', 'vector'), this.#tensorsOf(part)),
    );
  }

  /** `a + b` or `a > 0` would otherwise go on with NaN or false. */
  [Symbol.toPrimitive](): never {
    throw mistake(
      `A ${this.#expression.type} is a handle, and no number. Compute with its methods, such as plus, and choose with greaterThan(…).select(yes, no), or else await read(scalar).`,
    );
  }

  toJSON(): never {
    throw mistake('A handle cannot be kept in memory, which holds only JSON. Declare state for it.');
  }

  #use(method: string, type?: ValueType): Expression {
    this.#tracer.note(method);
    this.#tracer.unusedComparisons.delete(this.#expression);
    if (type && this.#expression.type !== type)
      throw mistake(`${method} is for a vector, and this is a scalar.`);
    return this.#expression;
  }

  #tensorsOf(part: unknown): Parameter[] {
    const names = [part].flat().map(String);
    this.#tracer.note(...names);
    return tensorsNamed(this.#tracer.settings.shape, names, (problem) => {
      throw mistake(`This part ${problem}`);
    });
  }
}
