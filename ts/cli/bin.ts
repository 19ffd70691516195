#!/usr/bin/env node
import { main } from './main.js';
import { noteOutputProblem } from './terminal.js';

process.stdout.on('error', noteOutputProblem);
// A failure of standard error cannot be reported, except by the exit code. A closed pipe is no failure.
process.stderr.on('error', (problem: NodeJS.ErrnoException) => {
  if (problem.code !== 'EPIPE') process.exitCode ||= 1;
});
const exitCode = await main(process.argv.slice(2));
process.exitCode ||= exitCode;
