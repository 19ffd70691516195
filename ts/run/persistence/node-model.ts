// A node's own model, from a run's folder: the model file describes it, and the checkpoint holds its weights.
import { stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { allFinite } from '../../backend/js/vectors.js';
import { refuseData } from '../../data/rows/errors.js';
import { modelChecksumOf } from '../../model/files/model-checksum.js';
import { type ModelContents, readModelFile } from '../../model/files/model-file.js';
import { shapeOf } from '../../model/shape.js';
import { refuseArgument } from '../../support/arguments.js';
import { refuse } from '../../support/errors.js';
import { readFailure } from '../../support/files.js';
import { show } from '../../support/wording.js';
import { LOCAL_LAYERS, NO_NODE_MODELS, rowOf, withLocalTensors } from '../session/node-models.js';
import { findNode, type NodeNames } from '../session/node-names.js';
import { Checkpoint } from './checkpoint/checkpoint.js';
import { contradictionIn } from './checkpoint/identity.js';
import { readConfigFile } from './config-file.js';
import { readNodesFile } from './read-nodes-file.js';
import { RunFile, runFilesIn } from './run-files.js';

async function requireRunFolder(path: string): Promise<void> {
  const status = await stat(path).catch((cause) => Promise.reject(readFailure(path, cause)));
  if (!status.isDirectory()) {
    const holdsRun = runFilesIn(dirname(path)).includes(RunFile.checkpoint);
    refuseArgument(
      `${path} is a file, and a node's model is read from a run's folder. Name that folder${holdsRun ? `, ${dirname(path)}` : ''}.`,
    );
  }
  if (!runFilesIn(path).includes(RunFile.checkpoint))
    refuse('READ_FAILED', `${path} has no ${RunFile.checkpoint}, which is where the nodes' models are kept.`);
}

function refuseOtherRun(folder: string, file: RunFile, problem: string): never {
  return refuse(
    'RUN_MISMATCH',
    `In ${folder}, ${file} and ${RunFile.checkpoint} are not of the same run: ${problem}.`,
  );
}

/** Two runs can have models of one description, which only their options tell apart. The config is not needed. */
async function requireSameOptions(folder: string, { state }: Checkpoint): Promise<void> {
  const config = await readConfigFile(join(folder, RunFile.config)).catch(() => undefined);
  const contradiction = config && contradictionIn(config, state.options);
  if (contradiction) refuseOtherRun(folder, RunFile.config, contradiction);
}

/** Earlier releases kept the names only in nodes.json. */
async function namesInNodesFile(folder: string, nodes: number): Promise<NodeNames> {
  const names: (string | undefined)[] = [];
  if (!runFilesIn(folder).includes(RunFile.nodes)) return names;
  for (const { node, name } of (await readNodesFile(join(folder, RunFile.nodes), nodes)).shards)
    names[node] = name;
  return names;
}

async function weightsIn(
  checkpoint: Checkpoint,
  folder: string,
  model: ModelContents,
  given: number | string,
): Promise<Float32Array> {
  const recorded = checkpoint.state.nodeModels;
  const { tensors, count } = shapeOf(model.architecture).parameters;
  await requireSameOptions(folder, checkpoint);
  const models =
    checkpoint.nodeModels ??
    refuseArgument(`The nodes of ${folder} have ${NO_NODE_MODELS}. Leave the node out.`);
  if (checkpoint.shapeOfState(models.tensor).width !== count)
    refuseOtherRun(folder, RunFile.model, 'their models differ in size');
  if (recorded && recorded.modelChecksum !== modelChecksumOf(model))
    refuseOtherRun(folder, RunFile.model, 'they differ in the layers, the data or the starting weights');

  const local = models.localTensors.map(
    (name) =>
      tensors.find((tensor) => tensor.name === name) ??
      refuseOtherRun(folder, RunFile.model, `the model has no tensor ${show(name)}`),
  );
  const nodes = checkpoint.shapeOfState(local.length > 0 ? LOCAL_LAYERS : models.tensor).rows;
  const names = recorded ? await checkpoint.readNodeNames(nodes) : await namesInNodesFile(folder, nodes);
  const node = findNode(given, nodes, names);
  const weights = await checkpoint.readRow(models.tensor, rowOf(models, node), count);
  if (local.length > 0) withLocalTensors(weights, await checkpoint.readRow(LOCAL_LAYERS, node, count), local);
  if (!allFinite(weights))
    refuseData(`In ${checkpoint.path}, the weights of node ${show(given)} are not all finite.`);
  return weights;
}

/** It never falls back on the previous checkpoint, whose models would be those of an earlier round. */
export async function readNodeModel(folder: string, node: number | string): Promise<ModelContents> {
  await requireRunFolder(folder);
  const model = await readModelFile(folder);
  const checkpoint = await Checkpoint.open(join(folder, RunFile.checkpoint));
  try {
    return { ...model, weights: await weightsIn(checkpoint, folder, model, node) };
  } finally {
    await checkpoint.close();
  }
}
