// Joins the library's modules into a few, since Node takes far longer to find and link hundreds of small files than
// to read their code. The entries share their chunks, so each class exists once.
import { join } from 'node:path';
import { transformSync } from 'esbuild';
import { rollup } from 'rollup';
import { dist, leaveDependencies } from './shared.js';

/** These stay where they are: package.js finds the package by its own path, and it imports the other two. */
const UNMOVED = ['package', 'build-id', 'errors'].map((name) => join(dist, `support/${name}.js`));
const EXPORTS = ['index', 'api/config', 'api/algorithms', 'api/layers', 'api/data', 'api/cluster'];
/** MPI starts once in a process, so tests and benchmarks must join through the library's own copy of `join`. */
const ENTRIES = [...EXPORTS, 'sweep/worker', 'cluster/mpi/join'];

/** Every start scans this code. Comments are a quarter of it, and one character beyond Latin-1 would double its size. */
const lean = { name: 'lean', renderChunk: (code) => transformSync(code, { charset: 'ascii' }).code };

const bundle = await rollup({
  input: ENTRIES.map((path) => join(dist, `${path}.js`)),
  external: UNMOVED,
  plugins: [leaveDependencies, lean],
  treeshake: { moduleSideEffects: 'no-external' },
});
await bundle.write({
  dir: dist,
  entryFileNames: 'library/[name].js',
  chunkFileNames: 'library/[name]-[hash].js',
  hoistTransitiveImports: false,
  minifyInternalExports: false,
});
