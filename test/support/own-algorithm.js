// A user's project that holds algorithms of its own.
import { appendFileSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { root, scratch } from './command.js';

/** The text of a module with FedProx under the option `mu`. `fields` go last in the definition, so they win. */
export function moduleText({ head = '', fields = '' } = {}) {
  return `import { defineAlgorithm, option, types } from 'localsgd/algorithms';
${head}
export default defineAlgorithm({
  name: 'mine',
  options: { mu: option(types.float({ min: 0 }), { help: 'The pull', default: 0.5 }) },
  round({ server, sample, options }) {
    const cohort = sample();
    server.weights = cohort.mean(cohort.send(cohort.train({ from: server.weights, proximal: options.mu })));
  },
  ${fields}
});
`;
}

/** A folder of ES modules in which localsgd is installed. */
export function project(t, files = { 'mine.js': moduleText() }) {
  const folder = scratch(t, { 'package.json': '{"type":"module"}', ...files });
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(root, join(folder, 'node_modules/localsgd'), 'junction');
  return folder;
}

export function edit(...path) {
  appendFileSync(join(...path), '// Edited.\n');
}
