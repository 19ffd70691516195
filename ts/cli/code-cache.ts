// Runs the command's bundle from V8's code cache, which spares a small run a fifth of its time.
// scripts/bundle/command.js builds on this file, and scripts/cache-code.js has the cache made.
import { createRequire } from 'node:module';

const require = createRequire(import.meta.url);
// An import of these modules would run each of their lazy getters, which slows the start.
const { readFileSync, renameSync, writeFileSync }: typeof import('node:fs') = require('node:fs');
const { Script }: typeof import('node:vm') = require('node:vm');
const { fileURLToPath }: typeof import('node:url') = require('node:url');

/** Without a cache, the script is compiled as it runs. */
function readCache(path: string): Buffer | undefined {
  try {
    return readFileSync(path);
  } catch {
    return undefined;
  }
}

/**
 * The script is missing only if a bundler has moved this code. The usual error printing is in that script, so it
 * is done here.
 */
function readScript(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (problem) {
    if ((problem as NodeJS.ErrnoException).code !== 'ENOENT') throw problem;
    console.error(
      `error: ${path} is missing. The command cannot be bundled: add --external:localsgd to esbuild's command, and run the installed one.`,
    );
    return process.exit(1);
  }
}

/** Runs the script at `url`, a function of (exports, require, importModule, moduleUrl), and returns its exports. */
export function runScript(url: URL): Record<string, unknown> {
  const filename = fileURLToPath(url);
  // V8 would accept a cache from another Node that has the same V8 with other patches.
  const cachePath = `${filename}.${process.version}-${process.platform}-${process.arch}.cache`;
  const script = new Script(readScript(filename), { filename, cachedData: readCache(cachePath) });
  if (process.env.LOCALSGD_CACHE_CODE) {
    process.on('exit', () => {
      writeFileSync(`${cachePath}.partial`, script.createCachedData());
      renameSync(`${cachePath}.partial`, cachePath);
    });
  }
  const exported = {};
  script.runInThisContext()(exported, require, (id: string) => import(id), import.meta.url);
  return exported;
}
