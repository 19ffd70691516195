#!/usr/bin/env node
import { main } from './main.js';
import { noteOutputProblem } from './terminal.js';

process.stdout.on('error', noteOutputProblem);
// There is nowhere left to say so. A reader that has gone must not end a run.
process.stderr.on('error', (problem: NodeJS.ErrnoException) => {
  if (problem.code !== 'EPIPE') process.exitCode ||= 1;
});
const exitCode = await main(process.argv.slice(2));
process.exitCode ||= exitCode;
