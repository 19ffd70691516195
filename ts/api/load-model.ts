import { readModelFile } from '../model/files/model-file.js';
import { Model } from '../predict/model.js';
import { readNodeModel } from '../run/persistence/node-model.js';
import { requirePath } from '../support/arguments.js';

/** Opens a model file, or a model in a run's folder. */
export async function loadModel(path: string): Promise<Model> {
  requirePath("A model's path", path);
  return new Model(await readModelFile(path));
}

/**
 * Opens a node's own model, from a run's folder.
 *
 * @param node A string is the node's name, and a number counts from 0.
 * @example await loadNodeModel('run', 'cleveland')
 */
export async function loadNodeModel(folder: string, node: number | string): Promise<Model> {
  requirePath("A run's folder", folder);
  return new Model(await readNodeModel(folder, node));
}
