import { accessSync, constants, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import test from 'ava';
import { chromium } from 'playwright-core';
import { command } from '../support/command.js';

/** These flags keep Chromium off the network. */
const QUIET = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];

function isProgram(path) {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

const executablePath =
  process.env.LOCALSGD_TEST_CHROMIUM ??
  (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((folder) => ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(folder, name)))
    .find(isProgram);

let launched;

export async function closeBrowser() {
  await (await launched)?.close();
}

/** Skipped without Chromium, except in CI, where that is a failure. */
export function browserTest(title, body) {
  if (executablePath) test(title, body);
  else if (process.env.CI === 'true') test(title, (t) => t.fail('Chromium is not on the PATH.'));
  else test.skip(`${title} (needs Chromium on the PATH, or in LOCALSGD_TEST_CHROMIUM)`, body);
}

/** Opens a report, hands it to `use`, and then asserts that it logged nothing and asked for nothing. */
export async function withReport(t, path, use, options = {}) {
  launched ??= chromium.launch({ executablePath, args: QUIET });
  const page = await (await launched).newPage({ viewport: { width: 1280, height: 900 }, ...options });
  page.setDefaultTimeout(120_000);
  const url = pathToFileURL(path).href;
  const trouble = [];
  page.on('console', (message) => trouble.push(message.text()));
  page.on('pageerror', (problem) => trouble.push(problem.stack));
  page.on('request', (request) => request.url() === url || trouble.push(`a request for ${request.url()}`));
  try {
    await page.goto(url);
    t.deepEqual(trouble, []);
    await use(page);
    t.deepEqual(trouble, []);
  } finally {
    await page.close();
  }
}

export function card(page, title) {
  return page.locator(`section[aria-label="${title}"]`);
}

export function press(page, name) {
  return page.getByRole('button', { name, exact: true }).click();
}

/** What the chart library was given to draw: [x values, y values] by label. */
export function plotted(page, title) {
  return card(page, title)
    .locator('.drawing')
    .evaluate(({ plot }) =>
      Object.fromEntries(plot.series.slice(1).map(({ label }, index) => [label, plot.data[index + 1]])),
    );
}

/** The bytes of the file that a card's PNG or CSV button saves. */
export async function saved(page, title, kind) {
  const [download] = await Promise.all([page.waitForEvent('download'), press(card(page, title), kind)]);
  return readFileSync(await download.path());
}

export function readMetrics(...folder) {
  const lines = readFileSync(join(...folder, 'metrics.jsonl'), 'utf8').trimEnd();
  return lines.split('\n').map((line) => JSON.parse(line));
}

/** The data in a report, read without a browser. */
export function contentOf(...path) {
  return JSON.parse(/id="content">(.*?)<\/script>/s.exec(readFileSync(join(...path), 'utf8'))[1]);
}

export async function succeed(t, cwd, words) {
  const ended = await command(cwd, words);
  t.is(ended.code, 0, ended.stderr);
  return ended;
}
