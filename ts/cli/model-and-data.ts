// What `evaluate`, `predict` and `export` share: a saved model, and rows read as it needs them.

import type { Command } from 'commander';
import { addFlags, defineOptions, loadConfig } from '../api/config.js';
import { readSource } from '../data/dataset/sources.js';
import { allRows, imagesForModel, labelledRows, rolesForModel } from '../data/preprocess/evaluation-rows.js';
import { cellRulesOf } from '../data/preprocess/preprocessing.js';
import type { Examples } from '../data/rows/examples.js';
import { product } from '../data/rows/image.js';
import { type ModelContents, readModelFile } from '../model/files/model-file.js';
import { READING_OPTIONS, sourceOption } from '../options/data-options.js';
import { LocalSgdError } from '../support/errors.js';
import { absolutePath } from '../support/files.js';
import { show } from '../support/wording.js';
import { downloadDisplay } from './downloads.js';
import { warn } from './terminal.js';

/** Adds the model's argument and flag to a command. Returns a function that loads it, after parsing. */
export function addModel(command: Command): () => Promise<ModelContents> {
  command
    .argument('<model>', "A run's folder, or a model file")
    .option('--node <name>', "Use this node's own model, from a run's folder: its name, or else its number");
  return async () => {
    const [path, { node }] = [absolutePath(command.args[0]), command.opts<{ node?: string }>()];
    if (node === undefined) return readModelFile(path);
    const { readNodeModel } = await import('../run/persistence/node-model.js');
    return readNodeModel(path, node);
  };
}

/** Adds the arguments and flags to a command. Returns a function that loads the model and the rows, after parsing. */
export function addModelAndData(
  command: Command,
  needsTargets: boolean,
): () => Promise<{ model: ModelContents; examples: Examples }> {
  const schema = defineOptions(READING_OPTIONS);
  const readModel = addModel(command);
  command.argument('<data...>', 'As for --data, or several files; of a data set with test rows, those');
  const flags = addFlags(command, {
    schema,
    omit: ['--config', '--conf', ...(needsTargets ? [] : ['--label-map'])],
  });

  return async () => {
    const { missingValues, labelMap, ...reading } = (await loadConfig({ schema, flags })).values.data;
    const model = await readModel();
    const { preprocessing } = model;
    const given = command.args.slice(1);
    const source = sourceOption.parse(given.length > 1 ? given : given[0]);
    if (source === undefined)
      throw new LocalSgdError(
        'INVALID_OPTION',
        `The data must be a file, a folder or a built-in name; got ${show(given.join(' '))}.`,
      );
    const { train, test } = await readSource(source, {
      ...reading,
      ...cellRulesOf(preprocessing, missingValues),
      ...imagesForModel(preprocessing),
      prefersTest: true,
      onDownload: downloadDisplay(),
      warn,
      needsTargets,
      roles: rolesForModel(preprocessing, product(model.architecture.input), needsTargets, warn),
    });
    const rows = test ?? train;
    return {
      model,
      examples: needsTargets
        ? labelledRows(rows, { ...preprocessing, labelMap: { ...preprocessing.labelMap, ...labelMap } }, warn)
        : allRows(rows, preprocessing, warn),
    };
  };
}
