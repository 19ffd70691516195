// `node conform.js CONFIG …`: trains each on `cpu`. All in one process, since an emulated one is slow to start.
import { createRequire } from 'node:module';
import { basename, relative } from 'node:path';
import { train } from 'localsgd';
import { loadConfig } from 'localsgd/config';

const runs = {};
for (const file of process.argv.slice(2)) {
  const config = await loadConfig({ file, values: { backend: 'cpu', output: false }, env: {}, rcFiles: [] });
  const { summary, model } = await train(config);
  runs[basename(file, '.json')] = { summary, weights: [...model.weights] };
}
const addons = Object.keys(createRequire(import.meta.url).cache)
  .filter((path) => path.endsWith('.node'))
  .map((path) => relative('node_modules/localsgd', path));
const glibc = process.report.getReport().header.glibcVersionRuntime;
console.log(JSON.stringify({ runs, addons, glibc, isLts: Boolean(process.release.lts) }));
