// Handles: what an algorithm computes with. A handle stands for a value that the backend will hold. It never changes,
// lasts for one round, and belongs to the server or to each node of a cohort.

/** Layers by name, `output`, `norms`, or tensors by role: `weights` or `buffers`. One tensor is `fc1.bias`. */
export type Part = string | readonly string[];

/** The functions of one argument. On a vector, they work on each element. */
interface Elementwise<Self> {
  abs(): Self;
  /** −1, 0 or 1. */
  sign(): Self;
  /** 1 divided by this. */
  reciprocal(): Self;
  sqrt(): Self;
  exp(): Self;
  log(): Self;
  tanh(): Self;
  floor(): Self;
  /** To the nearest whole number; ties go to the even one. */
  round(): Self;
}

type Binary = 'plus' | 'minus' | 'times' | 'over' | 'pow' | 'min' | 'max';
/** These give 1 where they hold, and 0 elsewhere. */
type Comparison = 'greaterThan' | 'lessThan' | 'equals';

type VectorArithmetic = {
  readonly [Name in Binary | Comparison]: (other: Vector | Scalar | number) => Vector;
};

/** A vector of the model's size, in float32. A sum of multiples of vectors is rounded once. */
export interface Vector extends Elementwise<Vector>, VectorArithmetic {
  readonly type: 'vector';
  /** Takes each element from `yes` where this vector is not 0, and from `no` elsewhere. */
  select(yes: Vector | Scalar | number, no: Vector | Scalar | number): Vector;
  /** The dot product. Buffers do not count. */
  dot(other: Vector): Scalar;
  /** The Euclidean norm. Buffers do not count. */
  norm(): Scalar;
  /** This vector with zeros outside a part of the model. Sending it costs only that part. */
  only(part: Part): Vector;
  /** This vector with zeros in a part of the model. */
  without(part: Part): Vector;
}

type ScalarArithmetic = {
  readonly [Name in Binary | Comparison]: { (other: Scalar | number): Scalar; (other: Vector): Vector };
};

/** One number, in float64. */
export interface Scalar extends Elementwise<Scalar>, ScalarArithmetic {
  readonly type: 'scalar';
  /** Gives `yes` if this scalar is not 0, and otherwise `no`. It stands in for an `if`. */
  select(yes: Scalar | number, no: Scalar | number): Scalar;
  select(yes: Vector | Scalar | number, no: Vector | Scalar | number): Vector;
}
