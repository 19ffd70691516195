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
