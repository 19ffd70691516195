// Node imports a file once for each process. This imports what is in a module's files now.
import { pathToFileURL } from 'node:url';
import { packageFile, requireBuiltIn, requireOf } from '../../support/package.js';
import { mistake } from '../interface/mistakes.js';
import { fingerprintOfSources, type Source } from './sources.js';

/** Another value of this parameter in a URL makes it another module to Node. */
const VERSION = 'localsgd-version';

/** A resolve hook that hands a module's version on to the local files that it imports. */
function hookSource(): string {
  const own = `${pathToFileURL(packageFile('dist')).href}/`;
  return `export async function resolve(specifier, context, next) {
  const resolved = await next(specifier, context);
  const version = /[?&]${VERSION}=(\\w+)/.exec(context.parentURL ?? '')?.[1];
  const isLocal = /^([./#]|file:)/.test(specifier) && !specifier.includes('node_modules');
  if (!version || !isLocal || !resolved.url.startsWith('file:') || resolved.url.startsWith(${JSON.stringify(own)}))
    return resolved;
  const url = new URL(resolved.url);
  url.searchParams.set('${VERSION}', version);
  return { ...resolved, url: url.href };
}`;
}

/** The hash that each file had when it was first imported. */
const firstHashes = new Map<string, string>();
let hasHook = false;

/** The program itself may have imported the file, so any change since the process began counts. */
function mayBeStale({ path, hash, changedAt }: Source): boolean {
  return (firstHashes.get(path) ?? hash) !== hash || changedAt >= Date.now() - 1000 * process.uptime();
}

/** A hook costs a thread, so it is added only once a file has changed. */
function addHook(): void {
  const { register } = requireBuiltIn<Partial<typeof import('node:module')>>('node:module');
  if (!register)
    throw mistake(
      "The algorithm's files have changed since this process began, and Node can import them again only from version 20.6. Start the program again.",
      '',
    );
  register(`data:text/javascript,${encodeURIComponent(hookSource())}`);
  hasHook = true;
}

export function importFresh(sources: readonly Source[]): Promise<Record<string, unknown>> {
  const url = pathToFileURL(sources[0].path);
  if (sources.some(mayBeStale)) {
    url.searchParams.set(VERSION, fingerprintOfSources(sources));
    if (sources.length > 1 && !hasHook) addHook();
    const { cache } = requireOf(sources[0].path);
    for (const { path } of sources) delete cache[path];
  }
  for (const { path, hash } of sources) if (!firstHashes.has(path)) firstHashes.set(path, hash);
  return import(url.href);
}
