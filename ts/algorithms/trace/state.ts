// The server and a cohort as an algorithm sees them: objects whose properties are their methods and their state.
import { didYouMean, show } from '../../support/wording.js';
import { mistake } from '../interface/mistakes.js';
import type { Roster } from '../program/roster.js';
import type { State } from '../program/states.js';
import { restrict, splice } from './algebra.js';
import { bringTo, type Expression, expressionOf, privateTo, storedValue } from './expression.js';
import { Handle } from './handle.js';
import { exact, Lazy } from './members.js';
import type { Tracer } from './tracer.js';

export function readState(tracer: Tracer, state: State, roster: Roster | undefined): Expression {
  const value = tracer.load(state, roster);
  const expression =
    (tracer.reads.get(value) as Expression | undefined) ??
    expressionOf(value, { ...privateTo(roster), isSent: state.isCopied }, state.part);
  tracer.reads.set(value, expression);
  return expression;
}

export function writeState(
  tracer: Tracer,
  state: State,
  roster: Roster | undefined,
  given: Expression,
): void {
  const expression = state.part ? restrict(tracer, given, state.part) : given;
  const view = tracer.store(state, roster, storedValue(tracer, expression));
  // A node that has been sent the value has the state too.
  if (!roster) tracer.reads.set(view, expression);
}

/** A copy stays true only if the same nodes hear every change to it. */
function requireCopiesHold(
  tracer: Tracer,
  { name }: State,
  roster: Roster,
  { isSent, roster: holders }: Expression,
): void {
  const { protocol, dropout, meshes, placeOf } = tracer.settings.sync;
  if (holders && !isSent)
    throw mistake(
      `Others keep a copy of ${name}, so it can change only by what is sent. Add the result of send to it.`,
    );
  if (protocol === 'server' || tracer.purpose === 'start') return;
  const obstacle =
    (protocol !== 'mesh' && `the protocol ${protocol}`) ||
    (dropout > 0 && placeOf('sync.dropout')) ||
    (meshes.length > 1 && placeOf('sync.topology')) ||
    (tracer.ledger.meshes !== meshes && 'useGraph') ||
    (roster.capacity < tracer.settings.shardSizes.length && 'a cohort of only some nodes');
  if (obstacle)
    throw mistake(
      `Neighbours keep a copy of ${name}, so every node must hear the same ones in every round. That cannot go with ${obstacle}.`,
    );
}

function assign(tracer: Tracer, state: State, roster: Roster | undefined, given: unknown): void {
  const { shape, sync } = tracer.settings;
  let expression = Handle.read(tracer, given, `The state ${state.name}`, state.type);
  if (roster) bringTo(tracer, roster, [expression]);
  else if (expression.roster) throw notOnServer(expression, `server.${state.name}`);
  if (roster && state.isCopied) requireCopiesHold(tracer, state, roster, expression);
  const isModel = state.name === 'weights' || (roster && state.name === sync.scored);
  if (isModel) tracer.honour('a model');
  // The standard rules only average, which leaves frozen weights as they are.
  if (isModel && sync.hasFrozen && !sync.isStandardRule) {
    const frozen = shape.parameters.tensors.filter(({ rate, role }) => rate === 0 && role === 'weight');
    expression = splice(tracer, frozen, readState(tracer, state, roster), expression);
  }
  writeState(tracer, state, roster, expression);
}

export function notOnServer({ type, isSent }: Expression, use: string): Error {
  return mistake(
    isSent
      ? `${use} needs one ${type}, and this is one for each node. Take their sum or mean.`
      : `${use} needs a ${type} of the server's, and this one is on the nodes. Send it, and take the sum or mean of what arrives.`,
  );
}

/** An array whose elements are read and assigned like any state. */
function listOver(
  tracer: Tracer,
  name: string,
  list: readonly State[],
  roster: Roster | undefined,
): unknown[] {
  const stateAt = (key: string | symbol): State => {
    tracer.note(String(key));
    const state =
      typeof key === 'string' && Object.hasOwn(list, key) && key !== 'length' && list[Number(key)];
    if (state) return state;
    throw mistake(`${name} is a list of ${list.length}, counted from 0, and has no ${show(String(key))}.`);
  };
  return new Proxy([...list], {
    get: (array, key) =>
      typeof key === 'symbol' || key === 'length' || key === 'then' || key in Array.prototype
        ? Reflect.get(array, key)
        : new Handle(tracer, readState(tracer, stateAt(key), roster)),
    set(_, key, given) {
      assign(tracer, stateAt(key), roster, given);
      return true;
    },
  });
}

/** @param onAssigned It is called after each assignment. */
export function withState<Methods extends object>(
  tracer: Tracer,
  methods: Methods,
  roster: Roster | undefined,
  onAssigned?: (state: State) => void,
): Methods {
  const holder = roster ? 'nodes' : 'server';
  const { [holder]: states, lists } = tracer.states;
  const stateOf = (name: string): State => {
    const state = states.get(name);
    if (state) return state;
    if (name === 'weights')
      throw mistake(
        "Under a server, nodes have no weights of their own. Train from server.weights, or declare state such as nodes: { own: 'model' }.",
      );
    const near = didYouMean(name, [
      'weights',
      ...Object.keys(tracer.settings.sync.rule[holder]),
      ...Object.keys(methods),
    ]);
    throw mistake(
      `${roster ? 'A cohort' : 'The server'} has no ${show(name)}.${near} State must be declared, as in ${holder}: { ${name}: 'vector' }.`,
    );
  };
  return new Proxy(methods, {
    get(_, name) {
      // Awaiting an object looks for its `then`.
      if (typeof name === 'symbol' || name === 'then') return undefined;
      tracer.note(name);
      const member = methods[name as keyof Methods];
      if (Object.hasOwn(methods, name)) return member instanceof Lazy ? member.read() : exact(name, member);
      const list = lists.get(`${holder}.${name}`);
      if (list) return listOver(tracer, name, list, roster);
      return new Handle(tracer, readState(tracer, stateOf(name), roster));
    },
    set(_, name, given) {
      tracer.note(`${String(name)} =`);
      if (Object.hasOwn(methods, name))
        throw mistake(`${String(name)} is no state, and cannot be assigned to.`);
      const list = lists.get(`${holder}.${String(name)}`);
      if (list) {
        if (!Array.isArray(given) || given.length !== list.length)
          throw mistake(`${String(name)} is a list of ${list.length}, and needs an array of as many.`);
        for (const [index, each] of [...given].entries()) assign(tracer, list[index], roster, each);
        return true;
      }
      const state = stateOf(String(name));
      assign(tracer, state, roster, given);
      onAssigned?.(state);
      return true;
    },
  });
}
