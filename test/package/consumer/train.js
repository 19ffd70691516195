// Trains through the API, and prints the result with the addons that the process loaded.
import { createRequire } from 'node:module';
import { relative } from 'node:path';
import { train } from 'localsgd';

const require = createRequire(import.meta.url);
for (const subpath of Object.keys(require('localsgd/package.json').exports)) {
  if (!subpath.endsWith('.json')) await import(`localsgd${subpath.slice(1)}`);
}

const warnings = [];
const { summary } = await train(
  { algorithm: 'fedavg', nodes: 5, rounds: 20, seed: 1, data: { train: 'digits', testFraction: 0.2 } },
  { onWarning: ({ message }) => warnings.push(message) },
);
const addons = Object.keys(require.cache)
  .filter((path) => path.endsWith('.node'))
  .map((path) => relative('node_modules/localsgd', path));
console.log(JSON.stringify({ summary, warnings, addons }));
