import { main } from './main.js';
import { noteOutputProblem } from './terminal.js';

/** Node's own exit code for a program whose top-level await never settles. */
const STALLED = 13;

function noteStall(): void {
  process.exitCode ||= STALLED;
}

/** Runs the command on this process's arguments, and sets its exit code. bin.cts calls it. */
export async function startCommand(): Promise<void> {
  process.stdout.on('error', noteOutputProblem);
  // A failure of standard error cannot be reported, except by the exit code. A closed pipe is no failure.
  process.stderr.on('error', (problem: NodeJS.ErrnoException) => {
    if (problem.code !== 'EPIPE') process.exitCode ||= 1;
  });
  process.once('beforeExit', noteStall);
  const exitCode = await main(process.argv.slice(2));
  process.off('beforeExit', noteStall);
  process.exitCode ||= exitCode;
}
