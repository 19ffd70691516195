import { readModelFile } from '../model/files/model-file.js';
import { Model } from '../predict/model.js';
import { readNodeModel } from '../run/persistence/node-model.js';
import { requireKnownKeys, requirePath } from '../support/arguments.js';

export interface LoadModelOptions {
  /** Opens this node's own model, from a run's folder. A string is the node's name, and a number counts from 0. */
  readonly node?: number | string;
}

/**
 * Opens a model file, or a model in a run's folder.
 *
 * @example await loadModel('run', { node: 'cleveland' })
 */
export async function loadModel(path: string, options: LoadModelOptions = {}): Promise<Model> {
  requirePath("A model's path", path);
  requireKnownKeys('loadModel', options, ['node']);
  const { node } = options;
  return new Model(await (node === undefined ? readModelFile(path) : readNodeModel(path, node)));
}
