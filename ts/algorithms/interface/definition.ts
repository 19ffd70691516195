// What an algorithm is: plain data and two functions. A user's module may hold another copy of this package, so
// nothing here depends on a class or a symbol.
import type { Options, Values } from '../../config/option.js';
import { isRecord } from '../../support/numbers.js';
import { didYouMean, listed, show } from '../../support/wording.js';
import type { Part, Scalar, Vector } from './handles.js';
import { lineThatCalled, mistake } from './mistakes.js';
import type { Round, RunSettings, Start } from './round.js';

export const PROTOCOLS = ['gossip', 'server', 'mesh', 'none'] as const;
export type ProtocolName = (typeof PROTOCOLS)[number];

const KINDS = ['vector', 'model', 'scalar'] as const;
/** A `vector` and a `scalar` start at 0, and a `model` is a vector that starts as the initial weights. */
type StateKind = (typeof KINDS)[number];

export interface StateDetails {
  readonly kind: StateKind;
  /** The vector is 0 outside this part of the model, and costs only that part to send. */
  readonly part?: Part;
  /** Makes the state a list of so many: a number, or the name of one of the algorithm's options. */
  readonly count?: number | string;
  /** Those who hear a node keep a copy of this state. So it need not be sent, and may change only by what is. */
  readonly copied?: boolean;
}

export type States = Readonly<Record<string, StateKind | StateDetails>>;

type HandleOf<State> = State extends 'scalar' | { readonly kind: 'scalar' } ? Scalar : Vector;

type Handles<Of extends States> = {
  -readonly [Name in keyof Of]: Of[Name] extends { readonly count: unknown }
    ? HandleOf<Of[Name]>[]
    : HandleOf<Of[Name]>;
};

interface Declarations {
  /** One word. The algorithm's own options go under it, as in `ditto.lambda`. */
  readonly name: string;
  /** A line for the summary and the help, such as the paper that it is from. */
  readonly about?: string;
  /** Whom nodes send to: the `server` (the default), a `gossip` group, their neighbours in a `mesh`, or `none`. */
  readonly protocol?: ProtocolName;
  /** On a mesh, a node's weights say how it divides what it sends, as in push-sum, and not how it weighs what it hears. */
  readonly pushes?: boolean;
  /** Other defaults for the run's options, by dotted key. */
  readonly defaults?: Readonly<Record<string, unknown>>;
  /** Names for further learners on each node. Each has its own batches and optimizer state. */
  readonly learners?: readonly string[];
  /** The state of the nodes that is their own model. It is scored and saved. Without a server, that is `weights`. */
  readonly scored?: string;
}

/** What `defineAlgorithm` takes. */
export interface AlgorithmDefinition<
  Own extends Options,
  Uses extends keyof RunSettings,
  OfServer extends States,
  OfNodes extends States,
  Memory,
> extends Declarations {
  readonly options?: Own;
  /** The run's options that the algorithm reads from `settings`. */
  readonly uses?: readonly Uses[];
  /** What the server keeps between rounds, beside `weights`. */
  readonly server?: OfServer;
  /** What each node keeps between rounds. Without a server, that is beside `weights`. */
  readonly nodes?: OfNodes;
  readonly scored?: NoInfer<keyof OfNodes & string>;
  /** What the algorithm remembers in JavaScript between rounds, at its first value. It must fit in JSON. */
  readonly memory?: Memory;
  /** Gives state other starting values. */
  start?(start: Start<NoInfer<TypesOf<Own, Uses, OfServer, OfNodes, Memory>>>): void;
  /** Describes one round. It must depend on nothing but what it is given. */
  round(round: Round<NoInfer<TypesOf<Own, Uses, OfServer, OfNodes, Memory>>>): void | Promise<void>;
}

interface TypesOf<
  Own extends Options,
  Uses extends keyof RunSettings,
  OfServer extends States,
  OfNodes extends States,
  Memory,
> {
  readonly options: Values<Own>;
  readonly settings: Pick<RunSettings, Uses>;
  readonly server: Handles<OfServer>;
  readonly nodes: Handles<OfNodes>;
  readonly memory: Memory;
}

/** An algorithm, as the option `algorithm` takes it. */
export interface Algorithm<Name extends string = string, Own extends Options = Options> extends Declarations {
  readonly name: Name;
  readonly protocol: ProtocolName;
  readonly defaults: Readonly<Record<string, unknown>>;
  readonly options: Own;
  readonly uses: readonly (keyof RunSettings)[];
  readonly server: States;
  readonly nodes: States;
  readonly learners: readonly string[];
  readonly memory?: unknown;
  start?(start: Start): void;
  round(round: Round): void | Promise<void>;
  /** The file and the line of the definition, for messages. */
  readonly definedAt?: string;
}

export const SETTING_KEYS: readonly (keyof RunSettings)[] = [
  'local.steps',
  'local.optimizer',
  'local.momentum',
  'local.nesterov',
  'local.weightDecay',
  'local.proximal',
  'local.keepState',
  'server.learningRate',
  'server.momentum',
  'server.weightDecay',
  'server.beta1',
  'server.beta2',
  'server.epsilon',
  'sync.participants',
  'sync.compress',
  'sync.rate',
];

const KEYS =
  'name about protocol pushes defaults options uses server nodes learners scored memory start round definedAt'.split(
    ' ',
  );
const WORD = /^[A-Za-z][A-Za-z\d]*$/;

/** The members of the server and of a cohort, and the names under which a checkpoint holds the run's own state. */
const TAKEN = {
  server: 'weights step onlyAverages firstMoment secondMoment lastAggregate then'.split(' '),
  nodes: [
    'weights members size share rows steps learningRate train trainWithLoss loss gradient send sum mean aggregate',
    'min max mix pick each random noise firstMoment secondMoment error localLayers timesChosen then',
  ].flatMap((words) => words.split(' ')),
};

export function detailsOf(state: States[string]): StateDetails {
  return typeof state === 'string' ? { kind: state } : state;
}

function requireKeys(owner: string, given: object, known: readonly string[]): void {
  const unknown = Object.keys(given).find((key) => !known.includes(key));
  if (unknown !== undefined)
    throw mistake(`${owner} has no field ${show(unknown)}.${didYouMean(unknown, known)}`);
}

function checkStates(holder: 'server' | 'nodes', algorithm: Algorithm): void {
  for (const [name, state] of Object.entries(algorithm[holder])) {
    const owner = `The state ${holder}.${name}`;
    if (!WORD.test(name)) throw mistake(`${owner} must be named by letters and digits.`);
    if (TAKEN[holder].includes(name) || name in Object.prototype)
      throw mistake(`${owner} cannot be declared, since that name is taken. Choose another.`);
    const details = detailsOf(state);
    if (!isRecord(details) || !KINDS.includes(details.kind))
      throw mistake(`${owner} must be ${listed(KINDS.map(show), 'or')}; got ${show(state)}.`);
    requireKeys(owner, details, ['kind', 'part', 'count', ...(holder === 'nodes' ? ['copied'] : [])]);
    if (typeof details.count === 'string' && !Object.hasOwn(algorithm.options, details.count))
      throw mistake(`${owner} takes its count from ${show(details.count)}, which is none of its options.`);
    if (details.part !== undefined && details.kind !== 'vector')
      throw mistake(`${owner} is a ${details.kind}, and only a vector can have a part.`);
  }
}

function check(algorithm: Algorithm): void {
  const { name, protocol, options, uses, server, nodes, learners, scored, start, round } = algorithm;
  const expect = (holds: boolean, key: keyof Algorithm, what: string): void => {
    if (!holds) throw mistake(`An algorithm's ${key} must be ${what}; got ${show(algorithm[key])}.`);
  };
  requireKeys('An algorithm', algorithm, KEYS);
  expect(typeof name === 'string' && /^[A-Za-z][\w-]*$/.test(name), 'name', 'one word, such as "mine"');
  expect(typeof (algorithm.about ?? '') === 'string', 'about', 'a text');
  expect(PROTOCOLS.includes(protocol), 'protocol', listed(PROTOCOLS, 'or'));
  expect(!algorithm.pushes || protocol === 'mesh', 'pushes', 'left out, except on a mesh');
  expect(typeof round === 'function', 'round', 'a function');
  expect(start === undefined || typeof start === 'function', 'start', 'a function');
  for (const key of ['defaults', 'options', 'server', 'nodes'] as const)
    expect(isRecord(algorithm[key]), key, 'an object');
  expect(algorithm.memory === undefined || isRecord(algorithm.memory), 'memory', 'an object');
  for (const [key, declared] of Object.entries(options)) {
    if (!WORD.test(key) || typeof declared?.type?.parse !== 'function' || typeof declared.help !== 'string')
      throw mistake(
        `The option ${show(key)} needs a name of letters and digits, a type and a help text, as in mu: option(types.float(), { help: '…', default: 1 }).`,
      );
  }
  expect(
    Array.isArray(uses) && uses.every((key) => SETTING_KEYS.includes(key)),
    'uses',
    `a list of some of ${listed(SETTING_KEYS, 'and', Infinity)}`,
  );
  expect(
    Array.isArray(learners) &&
      learners.every((each) => typeof each === 'string' && WORD.test(each)) &&
      new Set(learners).size === learners.length,
    'learners',
    'a list of different names',
  );
  expect(protocol === 'server' || Object.keys(server).length === 0, 'server', `left out under ${protocol}`);
  checkStates('server', algorithm);
  checkStates('nodes', algorithm);
  const own = scored !== undefined && Object.hasOwn(nodes, scored) ? detailsOf(nodes[scored]) : undefined;
  expect(
    scored === undefined || (own?.kind === 'model' && own.count === undefined),
    'scored',
    "the name of a state of its nodes that is one 'model'",
  );
}

/** Checks a definition, which may have been checked before, and fills in what it leaves out. */
export function algorithmOf(definition: unknown, definedAt?: () => string | undefined): Algorithm {
  if (!isRecord(definition)) throw mistake(`An algorithm must be an object; got ${show(definition)}.`);
  const given = Object.entries(definition).filter(([, value]) => value !== undefined);
  const algorithm = {
    ...{ protocol: 'server', defaults: {}, options: {}, uses: [], server: {}, nodes: {}, learners: [] },
    ...Object.fromEntries(given),
  } as unknown as Algorithm;
  if (definedAt) Object.defineProperty(algorithm, 'definedAt', { get: definedAt, enumerable: true });
  check(algorithm);
  return Object.freeze(algorithm);
}

/**
 * Defines an algorithm by its options, its state and its round.
 *
 * @example
 * export default defineAlgorithm({
 *   name: 'mine',
 *   round({ server, sample }) {
 *     const cohort = sample();
 *     const trained = cohort.train({ from: server.weights });
 *     server.weights = cohort.mean(cohort.send(trained));
 *   },
 * });
 */
export function defineAlgorithm<
  Own extends Options = Record<never, never>,
  const Uses extends keyof RunSettings = never,
  const OfServer extends States = Record<never, never>,
  const OfNodes extends States = Record<never, never>,
  Memory extends object | undefined = undefined,
  const Name extends string = string,
>(
  definition: AlgorithmDefinition<Own, Uses, OfServer, OfNodes, Memory> & { readonly name: Name },
): Algorithm<Name, Own> {
  return algorithmOf(definition, lineThatCalled(defineAlgorithm)) as Algorithm<Name, Own>;
}
