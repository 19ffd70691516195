// What reports and tables say of attackers, of the updates that were chosen, and of ε.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { readJson, scratch } from '../support/command.js';
import {
  browserTest,
  card,
  closeBrowser,
  csvOf,
  plotted,
  readMetrics,
  saved,
  succeed,
  textsOf,
  withReport,
} from './support.js';

test.after.always(closeBrowser);

const SMALL = '--data digits -n 8 --algorithm fedavg --rounds 6 -lr 0.01';
const CHOSEN = 'How often each node was chosen';

browserTest('a report marks the attackers, and shows how often each node was chosen', async (t) => {
  const cwd = scratch(t);
  await succeed(t, cwd, `${SMALL} --aggregator multikrum:2 --attack signflip --attackers 2 --seed 1 -o run`);
  const { timesChosen } = readJson(cwd, 'run/summary.json');
  t.deepEqual(timesChosen, [6, 6, 6, 6, 6, 6, 0, 0]);
  await withReport(t, join(cwd, 'run/report.html'), async (page) => {
    t.regex(await page.locator('body').innerText(), /2 of 8.*nodes 6 and 7/s);
    t.deepEqual(csvOf(String(await saved(page, CHOSEN, 'CSV'))), [
      ['node', 'attacks', 'timesChosen'],
      ...timesChosen.map((times, node) => [node, Number(node > 5), times]),
    ]);
    t.is(await card(page, CHOSEN).getByLabel('node 7 (attacking): 0 times').count(), 1);
  });
  await succeed(t, cwd, 'report run --figure chosen -o chosen.svg');
  t.true(textsOf(readFileSync(join(cwd, 'chosen.svg'), 'utf8')).includes('attacker'));
});

browserTest('a report plots ε, and says whether it is simulated', async (t) => {
  const cwd = scratch(t);
  for (const [run, words, note] of [
    ['secret', '', /ε covers the model file alone/],
    ['seeded', ' --seed 1', /ε is simulated/],
  ]) {
    const { stdout } = await succeed(t, cwd, `${SMALL} --dp-epsilon 4 -o ${run}${words}`);
    t.is(/simulated/.test(stdout), run === 'seeded');
    await withReport(t, join(cwd, run, 'report.html'), async (page) => {
      t.regex(await page.locator('body').innerText(), note);
      const [[, values]] = Object.values(await plotted(page, 'Privacy spent'));
      t.deepEqual(
        values.map((each) => each.toFixed(2)),
        readMetrics(cwd, run).map(({ epsilon }) => epsilon.toFixed(2)),
      );
    });
  }
});
