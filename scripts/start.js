// `npm start`: builds what is missing, then runs the command with the given flags, or a demo.
import { build, compileTypeScript, installDependencies, tryCompileAddon } from './toolchain.js';

const DEMO = '--data digits -n 20 --topology ring --groups all -bs 16 -lr 0.1';

build(installDependencies, compileTypeScript, tryCompileAddon);
if (process.argv.length === 2) {
  console.error(`Demo: localsgd ${DEMO}\n`);
  process.argv.push(...DEMO.split(' '));
}
// npm moves to the package's folder, but paths in the flags mean the user's.
process.chdir(process.env.INIT_CWD ?? '.');
await import('../dist/cli/bin.cjs');
