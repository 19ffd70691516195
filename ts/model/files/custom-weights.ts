import { requirePath } from '../../support/arguments.js';
import { FileKinds } from '../../support/file-kinds.js';
import { writeOutput } from '../../support/output.js';
import { flatShape } from '../shape.js';
import { formatMetadata } from './format.js';
import { tensorsIn } from './model-file.js';
import { encodeSafetensors } from './safetensors.js';

/** The trained weights of a custom model. It has no `predict`, since only your code knows the forward pass. */
export class CustomWeights {
  readonly type = 'custom';
  readonly #weights: Float32Array;

  /** @internal */
  constructor(weights: Float32Array) {
    this.#weights = weights;
  }

  /** A copy of the weights, laid out like `initialWeights`. */
  get weights(): Float32Array {
    return this.#weights.slice();
  }

  /** Writes a safetensors file with the one tensor `custom.weight`, which `model.init` can start from. */
  async save(path: string): Promise<void> {
    requirePath("A model's path", path);
    await writeOutput({ path, kind: FileKinds.model }, this.encode());
  }

  /** @internal */
  encode(): Iterable<Uint8Array> {
    const { parameters } = flatShape(this.#weights.length);
    return encodeSafetensors(tensorsIn(this.#weights, parameters), formatMetadata('custom model', 1));
  }
}
