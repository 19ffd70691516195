import type { Cohort } from './cohort.js';
import type { Scalar, Vector } from './handles.js';

/** The run's options that an algorithm can read, once it has listed them in `uses`. */
export interface RunSettings {
  readonly 'local.steps': number;
  readonly 'local.optimizer': 'sgd' | 'adamw';
  readonly 'local.momentum': number;
  readonly 'local.nesterov': boolean;
  readonly 'local.weightDecay': number;
  readonly 'local.proximal': number;
  readonly 'local.keepState': boolean;
  readonly 'server.learningRate': number;
  readonly 'server.momentum': number;
  readonly 'server.weightDecay': number;
  readonly 'server.beta1': number;
  readonly 'server.beta2': number;
  readonly 'server.epsilon': number;
  readonly 'sync.participants': number;
  readonly 'sync.compress': string;
  readonly 'sync.rate': number;
}

export interface ServerMethods {
  /** The run's model. */
  weights: Vector;
  /** Takes one step of the run's `server` optimizer on `weights`. By default that subtracts the gradient. */
  step(gradient: Vector): void;
  /** Whether no option asks for more than the mean of the nodes' weights, so that no updates need be formed. */
  readonly onlyAverages: boolean;
}

/** The server, whose properties are also its state: read them, and assign to them. */
export type Server<State = unknown> = ServerMethods & State;

/** For each node, its neighbours with their weights. The node keeps what they lack of 1. */
export type Neighbours = (node: number) => Iterable<readonly [neighbour: number, weight: number]>;

/** The types that follow from an algorithm's declarations. */
export interface Declared {
  readonly options?: unknown;
  readonly settings?: unknown;
  readonly server?: unknown;
  readonly nodes?: unknown;
  readonly memory?: unknown;
}

/** One round. Its methods may be taken apart from it. */
export interface Round<Own extends Declared = Declared> {
  /** The values of the algorithm's own options. */
  readonly options: Own['options'];
  readonly settings: Own['settings'];
  readonly server: Server<Own['server']>;
  /** The algorithm's `memory`, to read and to change. */
  readonly memory: Own['memory'];
  /** The round's number, from 0. */
  readonly number: number;
  /** How many nodes the run has. */
  readonly nodes: number;
  /** How many weights the model has. */
  readonly parameters: number;
  shareOf(node: number): number;
  rowsOf(node: number): number;

  /** Draws `count` nodes, by default `sync.participants`, less those that drop out. If none is left, the round ends. */
  sample(count?: number): Cohort<Own['nodes']>;
  /** All nodes that do not drop out of this round. If none is left, the round ends. */
  everyone(): Cohort<Own['nodes']>;
  /** These nodes, of which none drops out. */
  pick(nodes: Iterable<number>): Cohort<Own['nodes']>;
  /** Under gossip: the members of the groups that are drawn for this round, or of those that are given. */
  groups(members?: Iterable<Iterable<number>>): Cohort<Own['nodes']>;
  /** On a mesh: replaces the run's graph for this round. Call it before anything is sent. */
  useGraph(neighbours: Neighbours): void;

  scalar(value: number): Scalar;
  /** A vector that has this value everywhere. */
  vector(value: number | Scalar): Vector;
  /** A vector of seeded draws on the server: standard normal ones, or uniform ones from [0, 1). */
  noise(kind?: 'normal' | 'uniform'): Vector;
  /** A seeded draw from [0, 1). */
  random(): number;

  /** Waits for the backend, and gives a scalar's value. */
  read(value: Scalar): Promise<number>;
  /** Waits for the backend, and gives each member's value, by node. */
  readEach(values: Scalar): Promise<Map<number, number>>;

  /** The simulated seconds that a node which starts in this round needs to train and to send its update. */
  secondsOf(node: number): number;
  /** Sets how long this round lasts on the simulated clock. */
  takes(seconds: number): void;
  /** Ends the run with an error that names an option and where it was set, followed by `problem`. */
  refuse(option: string, problem: string): never;
}

/** What an algorithm's `start` is given: a round that has all nodes, and in which nothing trains or is sent. */
export interface Start<Own extends Declared = Declared>
  extends Pick<
    Round<Own>,
    'options' | 'settings' | 'server' | 'nodes' | 'parameters' | 'scalar' | 'vector' | 'noise' | 'refuse'
  > {
  readonly all: Cohort<Own['nodes']>;
}
