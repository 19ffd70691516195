// npm's `install` script: builds the addon unless a prebuild works. A failed build is no error,
// since the `js` backend needs none.
import { spawnSync } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { cacheCode } from './cache-code.js';
import { root, tryCompileAddon } from './toolchain.js';

/** Tries in a child process, since a binary for the wrong system may crash the process that loads it. */
function prebuildLoads() {
  const words = ['--input-type=commonjs', '--eval', 'require("node-gyp-build")(".")'];
  return spawnSync(process.execPath, words, { cwd: root }).status === 0;
}

if (existsSync(join(root, 'ts'))) {
  // A clone's prebuilds may be older than its sources, so it builds. The exception is the clone
  // that npm makes of a git URL: npm only packs that one, and runs this script again on the package.
  if (!process.env._PACOTE_NO_PREPARE_) tryCompileAddon();
} else {
  // An earlier build, perhaps for another system, would hide the prebuilds.
  rmSync(join(root, 'build'), { recursive: true, force: true });
  if (process.env.npm_config_build_from_source === 'true' || !prebuildLoads()) tryCompileAddon();
  cacheCode();
}
