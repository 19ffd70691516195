// What a cohort sends, and what those who hear it make of that.
import { compressorName } from '../../plan/compressors.js';
import type { ReductionKind } from '../../plan/plan.js';
import { show } from '../../support/wording.js';
import { mistake } from '../interface/mistakes.js';
import { type Known, knownBy, ONE, oncePerRound } from '../program/known.js';
import { Location } from '../program/location.js';
import { compressOp } from '../program/ops/arithmetic.js';
import { mixOp } from '../program/ops/mix.js';
import {
  coefficientsOf,
  groupSumOp,
  serverReduceOp,
  serverSumOp,
  type Weighing,
} from '../program/ops/sums.js';
import type { Roster } from '../program/roster.js';
import { apply, exclude, restrict } from './algebra.js';
import { fieldsOf, finiteOf, wholeOf } from './arguments.js';
import {
  bringTo,
  type Expression,
  encodingFor,
  expressionOf,
  knownOn,
  ownValueOf,
  placeOf,
  privateTo,
  SCALAR_BYTES,
  storedValue,
} from './expression.js';
import { Handle } from './handle.js';
import { readState, writeState } from './state.js';
import type { Tracer } from './tracer.js';

function requireListeners(tracer: Tracer, roster: Roster, call: string): void {
  tracer.requireRound(call);
  const { protocol } = tracer.settings.sync;
  if (protocol === 'none') throw mistake(`${call} needs a protocol, and this algorithm's is none.`);
  if (protocol === 'gossip' && !roster.hasGroups)
    throw mistake(
      `Under gossip, only a group's members hear each other. Call ${call} on the cohort that groups() gives.`,
    );
}

function requireSent(expression: Expression, roster: Roster, call: string): void {
  if (placeOf([expression], roster).isSent) return;
  throw mistake(
    `${call} needs a ${expression.type} that has been sent, and this one is still on its node. Pass it through send.`,
  );
}

export function send(tracer: Tracer, roster: Roster, given: unknown, how: unknown): Expression {
  requireListeners(tracer, roster, 'send');
  const { sync } = tracer.settings;
  const { compress = false, bytes: stated } = fieldsOf('send', how, ['compress', 'bytes']);
  if (stated !== undefined && compress)
    throw mistake('send takes compress or bytes, since a compressor knows its own size.');
  const ownBytes =
    stated === undefined ? undefined : wholeOf("send's bytes", stated, 0, Number.MAX_SAFE_INTEGER);
  const name =
    typeof compress === 'boolean' ? (compress ? sync.encoding.name : 'none') : compressorName.parse(compress);
  if (!name)
    throw mistake(`compress must be true, false, or ${compressorName.expects}; got ${show(compress)}.`);
  tracer.note(compress, ownBytes);
  const message = Handle.read(tracer, given, 'send');
  if (message.type === 'scalar' && compress)
    throw mistake('Only a vector can be compressed, and this is a scalar.');
  bringTo(tracer, roster, [message]);
  const place = { ...privateTo(roster), isSent: true };
  // The planner knows it, but the receiver learns it no less.
  if (message.type === 'scalar') {
    tracer.ledger.addUpload(roster, ownBytes ?? SCALAR_BYTES);
    return message.known
      ? knownOn(roster, message.known)
      : expressionOf(ownValueOf(tracer, message, roster), place);
  }

  const error = compress === true ? tracer.states.error : undefined;
  if (compress === true) tracer.honour('sync.compress', 'sync.errorFeedback');
  const { compressor, bytes } = encodingFor(
    tracer,
    message,
    name,
    sync.protocol === 'mesh' || error !== undefined,
  );
  tracer.ledger.addUpload(roster, ownBytes ?? bytes);
  // Only a further learner can have moved the local layers of a message.
  const shared =
    compressor || sync.rule.learners.length > 0 ? exclude(tracer, message, sync.localTensors) : message;
  if (!compressor) return expressionOf(ownValueOf(tracer, shared, roster), place, message.support);
  if (error && tracer.countOf('error feedback') > 0)
    throw mistake(
      `${sync.placeOf('sync.errorFeedback')} carries over the error of one message, and this is the round's second.`,
    );
  const carried = error && readState(tracer, error, roster);
  // The error outside the message's part waits for a message that has it.
  const { support } = message;
  const owed = carried
    ? apply(tracer, 'add', [shared, support ? restrict(tracer, carried, support) : carried])
    : shared;
  const [input, draw] = [storedValue(tracer, owed), tracer.countOf('compress')];
  const decoded = tracer.add('vector', roster, (output) => compressOp(input, compressor, draw, output));
  const arrived = expressionOf(decoded, place, message.support);
  if (error && carried) {
    const all = support ? apply(tracer, 'add', [shared, carried]) : owed;
    writeState(tracer, error, roster, apply(tracer, 'subtract', [all, arrived]));
  }
  return arrived;
}

/** The planner joins what it knows by itself: for the whole roster, or for each gossip group. */
function joinKnown(kind: ReductionKind, roster: Roster, weighing: Weighing): Expression {
  const join = (round: number, begin: number, end: number): number =>
    coefficientsOf(weighing, roster, round, begin, end).reduce((a, b) =>
      kind === 'sum' ? a + b : Math[kind](a, b),
    );
  const depth = weighing.coefficient.depth + 5;
  if (!roster.hasGroups)
    return knownOn(
      undefined,
      oncePerRound((round) => join(round, 0, roster.in(round).count), depth),
    );
  const byNode = new Map<number, number>();
  const fill = oncePerRound((round) => {
    const { groupEnds } = roster.in(round);
    for (let group = 0, begin = 0; group < groupEnds.length; begin = groupEnds[group++]) {
      const joined = join(round, begin, groupEnds[group]);
      for (let at = begin; at < groupEnds[group]; at++) byNode.set(roster.nodeAt(at), joined);
    }
    return 0;
  }, depth);
  const at: Known['at'] = (round, node) => {
    fill.at(round, node);
    return byNode.get(node) as number;
  };
  return knownOn(roster, knownBy(at, false, depth));
}

export type Joining = ReductionKind | 'mean' | 'aggregate';

/** Joins the nodes' values without asking whether they were sent. */
export function joinAny(tracer: Tracer, roster: Roster, how: Joining, given: Expression): Expression {
  const { sync, shardSizes } = tracer.settings;
  const isMean = how === 'mean' || how === 'aggregate';
  const kind = isMean ? 'sum' : how;
  const shares = isMean ? sync.shares : undefined;
  const { type, known, terms, support } = given;
  if (roster.capacity === 0 && !roster.hasGroups) {
    if (how !== 'sum') throw mistake(`This cohort has no nodes, so it has no ${how}.`);
    return type === 'vector'
      ? { ...knownOn(undefined, ONE), type, known: undefined }
      : knownOn(
          undefined,
          knownBy(() => 0),
        );
  }
  if (known) return joinKnown(kind, roster, { coefficient: known, shares });

  const isCustom = how === 'aggregate' && sync.hasOwnAggregate;
  if (isCustom && tracer.countOf('aggregate') > 0)
    throw mistake(
      `${sync.placeOf('sync.aggregate')} is called once in a round, and this is the round's second aggregate.`,
    );
  // A node's own factor joins its coefficient in the sum, which saves a pass over its vector.
  const isFolded =
    type === 'vector' && terms.length === 1 && terms[0].value.roster !== undefined && !isCustom;
  const input = isFolded ? terms[0].value.current : storedValue(tracer, given);
  const weighing = { coefficient: isFolded ? terms[0].coefficient : ONE, shares };
  if (roster.hasGroups) {
    const own = input.roster && input.source.kind !== 'groupSum' ? input : tracer.copy(input, roster);
    const joined = tracer.add(type, roster, (output) => groupSumOp(kind, own, weighing, output));
    return expressionOf(joined, { ...privateTo(roster), isSent: true }, support);
  }
  const own = tracer.copy(input, roster, type === 'vector' ? { location: new Location('lent') } : undefined);
  const joined = tracer.add(type, undefined, (output) =>
    type === 'vector'
      ? serverSumOp(own, weighing, { nodes: shardSizes.length, isCustom }, output)
      : serverReduceOp(kind, own, weighing, output),
  );
  return {
    ...expressionOf(joined, privateTo(undefined), support),
    isPlainMean: isMean && weighing.coefficient === ONE,
  };
}

/** Checks what an algorithm gives to a call that joins it. */
export function heard(tracer: Tracer, roster: Roster, how: Joining, given: unknown): Expression {
  const type = how === 'aggregate' ? 'vector' : how === 'min' || how === 'max' ? 'scalar' : undefined;
  const expression = Handle.read(tracer, given, how, type);
  requireSent(expression, roster, how);
  if (!expression.known) requireListeners(tracer, roster, how);
  if (!expression.known && tracer.settings.sync.protocol === 'mesh')
    throw mistake(
      `A mesh has no server to take a ${how}. Use mix, on a complete graph if every node needs the mean.`,
    );
  if (how === 'mean' || how === 'aggregate') tracer.honour('sync.weighting');
  return expression;
}

export function mix(tracer: Tracer, roster: Roster, given: unknown, how: unknown): Expression {
  tracer.requireRound('mix');
  const { sync } = tracer.settings;
  if (sync.protocol !== 'mesh')
    throw mistake(`mix needs protocol: 'mesh', and this algorithm's is ${sync.protocol}.`);
  const fields = fieldsOf('mix', how, ['rate', 'onto']);
  const message = Handle.read(tracer, given, 'mix');
  requireSent(message, roster, 'mix');
  const base = fields.onto === undefined ? undefined : Handle.read(tracer, fields.onto, 'onto', message.type);
  if (base) placeOf([base], roster);
  const rate = finiteOf("mix's rate", fields.rate ?? sync.rate);
  const { meshes } = tracer.ledger;
  tracer.note(fields.rate);
  if (fields.rate === undefined) tracer.honour('sync.rate');
  if (meshes === sync.meshes) tracer.honour('sync.topology', 'sync.matrix');
  const sent = ownValueOf(tracer, message, roster);
  const details = {
    meshes,
    shares: sync.shares,
    rate,
    sent,
    onto: base ? ownValueOf(tracer, base, roster) : sent,
  };
  const mixed = tracer.add(message.type, roster, (output) => mixOp(details, output));
  return expressionOf(mixed, privateTo(roster), base ? undefined : message.support);
}
