import { requirePath } from '../../support/arguments.js';
import { FileKinds } from '../../support/file-kinds.js';
import { writeOutput } from '../../support/output.js';
import { formatMetadata } from './model-file.js';
import { encodeSafetensors } from './safetensors.js';

/** To the rest of a run, a custom model is one layer of this name. */
export const CUSTOM_LAYER = 'custom';

/** What training makes of a custom model. Only its owner knows how to predict with it. */
export class CustomWeights {
  readonly type = 'custom';
  readonly #weights: Float32Array;

  /** @internal */
  constructor(weights: Float32Array) {
    this.#weights = weights;
  }

  /** A copy. */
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
    const shape = [1, this.#weights.length];
    const tensor = { name: `${CUSTOM_LAYER}.weight`, dtype: 'F32' as const, shape, chunks: [this.#weights] };
    return encodeSafetensors([tensor], formatMetadata('custom model', 1));
  }
}
