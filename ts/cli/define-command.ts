import type { Command } from 'commander';

/** Adds a subcommand's flags, and returns the action to run once they are parsed. The action returns the exit code. */
export type DefineCommand = (command: Command) => () => Promise<number>;
