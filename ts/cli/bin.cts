#!/usr/bin/env node
// The command's entry. It runs the bundle of scripts/bundle/command.js from the V8 code cache that
// scripts/cache-code.js has made. It is CommonJS, so that a small run need not wait for Node's loader of ES modules.

/** The usual error printing is in the script, which a bundler leaves behind. */
function refuseBundle(): never {
  console.error(
    "error: the command's files are missing. It cannot be bundled: add --external:localsgd to esbuild's command, and run the installed one.",
  );
  return process.exit(1);
}

// A bundle that is an ES module has no folder, and cannot require.
if (typeof __dirname !== 'string') refuseBundle();

const { readFileSync, renameSync, writeFileSync }: typeof import('node:fs') = require('node:fs');
const { join }: typeof import('node:path') = require('node:path');
const { pathToFileURL }: typeof import('node:url') = require('node:url');
const { Script }: typeof import('node:vm') = require('node:vm');

/** Without a cache, the script is compiled as it runs. */
function readCache(path: string): Buffer | undefined {
  try {
    return readFileSync(path);
  } catch {
    return undefined;
  }
}

function readScript(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (problem) {
    if ((problem as NodeJS.ErrnoException).code !== 'ENOENT') throw problem;
    return refuseBundle();
  }
}

/** Runs a script that is a function of (exports, require, importModule, moduleUrl), and fills `exports`. */
function runScript(filename: string, exports: object): void {
  // V8 would accept a cache from another Node that has the same V8 with other patches.
  const cachePath = `${filename}.${process.version}-${process.platform}-${process.arch}.cache`;
  const script = new Script(readScript(filename), { filename, cachedData: readCache(cachePath) });
  if (process.env.LOCALSGD_CACHE_CODE) {
    process.on('exit', () => {
      writeFileSync(`${cachePath}.partial`, script.createCachedData());
      renameSync(`${cachePath}.partial`, cachePath);
    });
  }
  const url = pathToFileURL(filename).href;
  const importModule = (id: string): Promise<unknown> =>
    import(id.startsWith('.') ? new URL(id, url).href : id);
  script.runInThisContext()(exports, require, importModule, url);
}

// The other chunks of the bundle take what they share with the script from this module's exports.
runScript(join(__dirname, '../command/usual.script'), module.exports);
module.exports.startCommand();
