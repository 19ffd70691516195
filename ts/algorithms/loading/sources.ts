// The files of a user's module: itself, and the local files that it imports, transitively.
import { createHash } from 'node:crypto';
import { readFileSync, realpathSync, statSync } from 'node:fs';
import { sep } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { packageFile, requireOf } from '../../support/package.js';

export interface Source {
  /** Its real path, by which Node knows it. */
  readonly path: string;
  readonly text: string;
  readonly hash: string;
  /** When it last changed, in milliseconds since 1970. */
  readonly changedAt: number;
}

/**
 * A local specifier after `from`, `import` or `require`. It matches in comments and strings too, which can only
 * add a file to the fingerprint.
 */
const LOCAL_IMPORT =
  /\b(?:from|import|require)(?:[\s(]|\/\*[^*]*\*\/|\/\/.*\n)*(['"`])((?:[./#]|file:|[A-Za-z]:).*?)\1/g;

function sha256(contents: string | Buffer): string {
  return createHash('sha256').update(contents).digest('hex');
}

function read(path: string): Source {
  const bytes = readFileSync(path);
  return { path, text: bytes.toString(), hash: sha256(bytes), changedAt: statSync(path).ctimeMs };
}

/** Undefined if the specifier names no file, or one of a package. */
function resolveLocal(specifier: string, importer: string): string | undefined {
  if (specifier.includes('node_modules')) return undefined;
  const { resolve } = requireOf(importer);
  // `require` takes a specifier as a path, and `import` as a URL.
  for (const written of [() => specifier, () => fileURLToPath(new URL(specifier, pathToFileURL(importer)))]) {
    try {
      const path = resolve(written());
      return path.startsWith(packageFile('dist') + sep) ? undefined : path;
    } catch {
      if (specifier.startsWith('#')) break;
    }
  }
  return undefined;
}

/** The module comes first, and the order of the rest depends only on their contents. */
export function sourcesOf(module: string): Source[] {
  const paths = new Set([realpathSync(module)]);
  const sources: Source[] = [];
  for (const path of paths) {
    const source = read(path);
    sources.push(source);
    for (const [, , specifier] of source.text.matchAll(LOCAL_IMPORT)) {
      const imported = resolveLocal(specifier, path);
      if (imported) paths.add(imported);
    }
  }
  return sources;
}

/** It leaves out the paths, so a module may move. */
export function fingerprintOfSources(sources: readonly Source[]): string {
  return sha256(sources.map(({ hash }) => hash).join());
}
