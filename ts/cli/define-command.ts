import type { Command } from 'commander';

/** Adds a command's flags, and returns what to run once they are parsed; that gives the exit code. */
export type DefineCommand = (command: Command) => () => Promise<number>;
