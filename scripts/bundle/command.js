// Joins the modules that every run of the command loads into one file, since finding and linking a
// hundred of them takes Node longer than a small run does. Dependencies stay where they are.
import { writeFileSync } from 'node:fs';
import { isAbsolute, join, relative, sep } from 'node:path';
import { transformSync } from 'esbuild';
import { rollup } from 'rollup';
import { dist, leaveDependencies } from './shared.js';

const FOLDER = 'command';
/** The modules that a typical run loads. They and their imports form the chunk that gets a code cache. */
const USUAL = [
  'cli/start.js',
  'cli/commands/train.js',
  'data/formats/csv/csv-table.js',
  'report/read/run.js',
  'report/of-run.js',
  'report/html.js',
];

/** Keeps each module's import.meta.url as it was before bundling, so that it still finds its files. */
const keepPlaces = {
  name: 'keep-places',
  resolveImportMeta: (property, { moduleId }) =>
    property === 'url' && isAbsolute(moduleId)
      ? `new URL('../${relative(dist, moduleId).replaceAll(sep, '/')}', import.meta.url).href`
      : null,
};

/**
 * These are loaded with require. An import would run every lazy getter of a built-in module, and scan the source
 * of a CommonJS one.
 */
const REQUIRED = /^(node:.*|commander|fastest-levenshtein)$/;

const requireInPlace = {
  name: 'require-in-place',
  resolveDynamicImport: (id) => (REQUIRED.test(id) ? false : null),
  resolveId: (id, importer) => (REQUIRED.test(id) && !importer.startsWith('\0') ? `\0${id}` : null),
  load: (id) =>
    id.startsWith('\0')
      ? {
          code: `import { createRequire } from 'node:module'; export default createRequire(import.meta.url)('${id.slice(1)}');`,
          syntheticNamedExports: true,
        }
      : null,
};

const bundle = await rollup({
  input: join(dist, 'cli/start.js'),
  plugins: [keepPlaces, requireInPlace, leaveDependencies],
  treeshake: { moduleSideEffects: 'no-external' },
});
const { output } = await bundle.write({
  dir: dist,
  entryFileNames: `${FOLDER}/[name].js`,
  chunkFileNames: `${FOLDER}/[name].js`,
  manualChunks: { usual: USUAL.map((path) => join(dist, path)) },
  hoistTransitiveImports: false,
  minifyInternalExports: false,
});

// Only a script can have a code cache. So the usual modules become one, and a stub takes their place.
const stub = join(dist, FOLDER, 'usual.js');
const asScript = {
  name: 'as-script',
  resolveId: (id) => (id === stub ? null : false),
  resolveImportMeta: () => 'moduleUrl',
  renderDynamicImport: () => ({ left: 'importModule(', right: ')' }),
  renderChunk(code) {
    // Every start reads the whole script, of which comments and indentation are a third.
    const lean = transformSync(code, { minifyWhitespace: true, lineLimit: 200 }).code;
    // One character beyond Latin-1 would double the size of V8's copy, and slow its reading.
    return lean.replace(/[^\0-\x7f]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
  },
};
await (await rollup({ input: stub, plugins: [asScript], treeshake: false })).write({
  file: join(dist, FOLDER, 'usual.script'),
  format: 'cjs',
  banner: '(function (exports, require, importModule, moduleUrl) {',
  footer: '})',
});
const names = output.find(({ name }) => name === 'usual').exports.join(', ');
writeFileSync(
  stub,
  `import { createRequire } from 'node:module';
export const { ${names} } = createRequire(import.meta.url)('../cli/bin.cjs');
`,
);
