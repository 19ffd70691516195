import { readdirSync, readFileSync } from 'node:fs';
import { join, sep } from 'node:path';
import test from 'ava';
import { root } from '../support/command.js';
import { ORDER, violationsIn } from './imports.js';

const paths = readdirSync(join(root, 'ts'), { recursive: true })
  .map((path) => path.replaceAll(sep, '/'))
  .filter((path) => path.endsWith('.ts'));

test('imports run one way, and configs and layers stay where they belong', (t) => {
  t.deepEqual(
    paths.flatMap((path) => violationsIn(path, readFileSync(join(root, 'ts', path), 'utf8'))),
    [],
  );
  t.deepEqual(
    ORDER.filter((entry) => !paths.some((path) => path.startsWith(entry))),
    [],
  );
});

for (const [path, text, complaint] of [
  ['data/prepare.ts', "import type { Spec } from '../options/spec.js';", /imports options\/spec.ts/],
  ['data/rows/table.ts', "await import('../formats/json.js');", /imports data\/formats\/json.ts/],
  ['config/load.ts', "export { train } from '../index.js';", /imports index.ts/],
  ['run/session/loop.ts', "import { Config } from '../../config/config.js';", /sees a config/],
  ['run/persistence/run-files.ts', 'function filesOf(config: TrainConfig) {}', /sees a config/],
  ['run/session/work.ts', 'const [first] = job.shape.layers;', /reads a model's layers/],
  ['cli/settings.ts', 'function line({ architecture: { type, layers } }: Job) {}', /reads a model's layers/],
  ['backend/js/executor.ts', 'const isLinear = this.layout.layers.length === 1;', /reads a model's layers/],
  ['sweep/check.ts', 'const depth = job.shape.layers.length;', /reads a model's layers/],
  ['cluster/cluster.ts', 'const { layers, loss } = spec.shape;', /reads a model's layers/],
  [
    'algorithms/built-in/sgp.ts',
    "import { same } from '../../plan/operands.js';",
    /a user's algorithm cannot/,
  ],
  ['extras/new.ts', '', /no folder of ORDER/],
]) {
  test(`the check refuses ${path}: ${text}`, (t) => t.regex(violationsIn(path, text).join(), complaint));
}
