// The members of the objects that an algorithm is given.
import { mistake } from '../interface/mistakes.js';

export function argumentsText(count: number): string {
  return ['no argument', 'one argument', 'two arguments'][count];
}

/**
 * A method that refuses more arguments than its `length`. JavaScript would drop them, and so `mean(sent, weights)` would
 * run as another algorithm. Anything else passes as it is.
 */
export function exact<Member>(name: string, member: Member): Member {
  if (typeof member !== 'function') return member;
  return function (this: unknown, ...given: unknown[]): unknown {
    if (given.length > member.length)
      throw mistake(
        `${name} takes ${argumentsText(member.length)}${member.length > 0 ? ' at most' : ''}; got ${given.length}.`,
      );
    return member.apply(this, given);
  } as Member;
}

/** A property that is worked out when it is read. V8 is slow to make objects with getters, and a round makes several. */
export class Lazy {
  readonly read: () => unknown;

  constructor(read: () => unknown) {
    this.read = read;
  }
}

/** An object whose unknown keys are a mistake, where they would be `undefined` and then NaN. */
export function strict<Known extends object>(known: Known, problem: (key: string) => string): Known {
  return new Proxy(known, {
    get(_, key) {
      const member = known[key as keyof Known];
      if (member instanceof Lazy) return member.read();
      if (typeof key === 'symbol' || key in known || key === 'then' || key === 'toJSON') return member;
      throw mistake(problem(key));
    },
  });
}
