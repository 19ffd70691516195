// A layer while a graph is read, and the facts that algebra/patterns.ts keeps of it.
import type { Activation, Settings, Shape, TensorKind } from '../../architecture.js';
import type { Span } from './dims.js';
import type { Known } from './known.js';

export type Tensors = Partial<Record<TensorKind, Known>>;

export interface Layer {
  /** Layers are numbered as they are made, so each comes after those that it reads. The input is 0. */
  readonly id: number;
  readonly type: string;
  /** That of the node which it was made for. */
  readonly name: string;
  readonly from: readonly Layer[];
  readonly settings: Settings;
  readonly shape: Shape;
  readonly tensors: Tensors;
  /** The shapes that it needs its tensors in. */
  readonly tensorShapes: Readonly<Partial<Record<TensorKind, Shape>>>;
  activation: Activation;
  /** Gives a layer like this one that also multiplies by a weight or adds a bias, which varies along `span`, if it can. */
  absorb?: (kind: 'weight' | 'bias', tensor: Known, span: Span | undefined) => Layer | undefined;
  /** The step of a known pattern that it computes. */
  fact?: Fact;
  /** Its values in other shapes. */
  readonly twins: Map<string, Layer>;
}

/** A step on the way to (x − mean) / √(variance + epsilon), for each of `groups` equal stretches of a row. */
interface NormFact {
  readonly is: 'mean' | 'centred' | 'squares' | 'variance' | 'deviation' | 'inverseDeviation';
  readonly of: Layer;
  readonly groups: number;
  readonly epsilon?: number;
  /** The weight by which the centred values have been multiplied already, and the shape that it was broadcast to. */
  readonly gain?: { readonly weight: Known; readonly dims: string };
}

/** `erf` is erf(x / √2), and `gate` is `factor` times Φ(x). */
interface GeluFact {
  readonly is: 'erf' | 'gate';
  readonly of: Layer;
  readonly factor: number;
}

/** The layer gives a softmax or a sigmoid of these logits, or its logarithm. */
interface LogitsFact {
  readonly is: 'probabilities' | 'logProbabilities';
  readonly of: Layer;
  /** `part` is a softmax along only some of a row's axes. */
  readonly by: 'softmax' | 'sigmoid' | 'part';
}

export type Fact = NormFact | GeluFact | LogitsFact;
