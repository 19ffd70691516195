// Sweeps over users' algorithms and over algorithms' own options.
import { existsSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { succeed } from '../report/support.js';
import { assertRefused, command, commandJson, readJson } from '../support/command.js';
import { edit, moduleText, project } from '../support/own-algorithm.js';

const SWEEP = 'sweep -n 3 --rounds 2 -o s';
const foldersOf = ({ combinations }) => combinations.map(({ folder }) => folder).sort();

test('an own option applies only to the rows that have it', async (t) => {
  const cwd = project(t);
  const grid = '--grid mine.mu 0.1 1 --grid algorithm fedavg ./mine.js ditto --opts ditto.lambda 2';
  const result = await commandJson(t, cwd, `${SWEEP} ${grid} --json`);
  t.deepEqual(foldersOf(result), [
    'algorithm=ditto',
    'algorithm=fedavg',
    'algorithm=mine,mine.mu=0.1',
    'algorithm=mine,mine.mu=1',
  ]);
  t.is(readJson(cwd, 's/algorithm=mine,mine.mu=1/seed-1/config.json').resolved.mine.mu, 1);
  t.is(readJson(cwd, 's/algorithm=ditto/seed-1/config.json').resolved.ditto.lambda, 2);
  t.false(readFileSync(join(cwd, 's/sweep.csv'), 'utf8').includes(cwd));
  t.regex(result.command, /--opts ditto\.lambda 2 .*--grid algorithm fedavg \S+mine\.js ditto/);

  await assertRefused(t, cwd, `${SWEEP} --grid algorithm mine.js --grid mine.muu 1`, /one is mine\.mu\./);
  await assertRefused(t, cwd, `${SWEEP} --algorithm fedavg --grid ditto.lambda 1 2`, /it is for ditto/);
});

test('two modules of one name keep their own options, defaults and labels', async (t) => {
  const fields = `options: { mu: option(types.float(), { help: '', default: 2 }), nu: option(types.integer(), { help: '' }) },
    defaults: { 'data.partition': 'sorted' }`;
  const cwd = project(t, { 'mine.js': moduleText(), 'b/mine.js': moduleText({ fields }) });
  const { combinations } = await commandJson(
    t,
    cwd,
    `${SWEEP} --grid algorithm mine.js b/mine.js --opts mine.nu 3 --json`,
  );
  const runs = combinations.map(({ options, folder }) => {
    const { mine, data } = readJson(cwd, 's', folder, 'seed-1/config.json').resolved;
    return [options.algorithm, [mine, data.partition]];
  });
  t.deepEqual(Object.fromEntries(runs), {
    'mine:mine.js': [{ mu: 0.5 }, 'iid'],
    'mine:b/mine.js': [{ mu: 2, nu: 3 }, 'sorted'],
  });
});

for (const [where, choose] of [
  ['in the grid', '--grid algorithm'],
  ['for all rows', '--algorithm'],
]) {
  test(`a table never mixes two versions of a module ${where}`, async (t) => {
    const cwd = project(t);
    await succeed(t, cwd, `${SWEEP} ${choose} mine.js --grid mine.mu 1 2`);
    renameSync(join(cwd, 'mine.js'), join(cwd, 'moved.js'));
    const sweep = `${SWEEP} ${choose} moved.js --grid mine.mu`;
    t.regex((await succeed(t, cwd, `${sweep} 1`)).stderr, /done before/);
    edit(cwd, 'moved.js');
    for (const mu of [1, 3]) await assertRefused(t, cwd, `${sweep} ${mu}`, /algorithm mine has changed/);
    const { combinations } = await commandJson(t, cwd, `${sweep} 1 --overwrite --json`);
    t.deepEqual(
      combinations.map(({ options }) => options['mine.mu']),
      [1],
    );
  });
}

test('an edit after the checks stops the sweep before any run', async (t) => {
  const head = `import { appendFileSync } from 'node:fs';
    import { isMainThread } from 'node:worker_threads';
    if (isMainThread) setImmediate(() => appendFileSync('mine.js', '// Edited.'));`;
  const cwd = project(t, { 'mine.js': moduleText({ head }) });
  const { code, stderr } = await command(cwd, `${SWEEP} --algorithm mine.js --seeds 2`);
  t.is(code, 2);
  t.regex(stderr, /has changed since the sweep began/);
  t.false(existsSync(join(cwd, 's/base')));
});

test('an option is skipped for an algorithm whose round would ignore it, and refused if all would', async (t) => {
  const cwd = project(t);
  const sweep = 'sweep --data diabetes -n 6 --rounds 2 --json --participants 3';
  const grid = '--grid algorithm fedavg fedbuff ./mine.js --grid sync.compress none fp16';
  const { combinations } = await commandJson(t, cwd, `${sweep} ${grid}`);
  t.deepEqual(combinations.map(({ options }) => Object.values(options).join()).sort(), [
    'fedavg,fp16',
    'fedavg,none',
    'fedbuff,fp16',
    'fedbuff,none',
    'mine',
  ]);
  await assertRefused(
    t,
    cwd,
    `${sweep} --grid algorithm ./mine.js --compress fp16`,
    /would be ignored: mine/,
  );
});

test('a later sweep keeps the labels of modules, and drops the rows of one that was edited', async (t) => {
  const cwd = project(t, { 'v1.js': moduleText(), 'v2.js': moduleText({ head: '// Another.' }) });
  const sweepOf = async (algorithms) => {
    const { stdout, stderr } = await succeed(t, cwd, `${SWEEP} --json --grid algorithm ${algorithms}`);
    return { stderr, folders: foldersOf(JSON.parse(stdout)).map((folder) => folder.split('=')[1]) };
  };
  await sweepOf('v1.js');
  const { folders } = await sweepOf('v2.js');
  t.is(folders.length, 2);
  t.deepEqual((await sweepOf('v1.js v2.js')).folders, folders);
  edit(cwd, 'v2.js');
  await assertRefused(t, cwd, `${SWEEP} --grid algorithm v2.js`, /algorithm mine:v2.js has changed/);
  const last = await sweepOf('fednova');
  t.deepEqual(last.folders, ['fednova', 'mine']);
  t.regex(last.stderr, /v2.js has changed, so the table leaves out/);
});
