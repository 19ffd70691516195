import type { Command } from 'commander';
import { addFlags, withOwnSources } from '../api/config.js';
import { loadLayers } from '../config/load.js';
import { commandOptions, type TrainConfig } from '../options/train-options.js';
import { requireSingleProcess } from './mpi/launched.js';
import { printWarning } from './terminal.js';

/**
 * Adds the training flags to a command. Returns a function that loads the config from all its sources, after
 * parsing.
 */
export function addTrainingFlags(command: Command): (schema?: typeof commandOptions) => Promise<TrainConfig> {
  const flags = addFlags(command, { schema: commandOptions });
  return (schema = commandOptions) => {
    if (command.name() === 'localsgd sweep') requireSingleProcess(command.name());
    return loadLayers(schema, withOwnSources({ flags, onWarning: ({ message }) => printWarning(message) }));
  };
}
