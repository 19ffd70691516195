// How fast, and in how much memory, large files load. `npm run bench:data`; see docs/results/performance.md.
import { execFileSync } from 'node:child_process';
import { closeSync, mkdtempSync, openSync, rmSync, statSync, writeSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Draws, keyFor, Purpose } from '../../dist/random/generator.js';

const PYTHON = process.env.LOCALSGD_TEST_PYTHON ?? 'python3';
const TRIALS = Number(process.argv[2] ?? 3);
const [ROWS, COLUMNS] = [1_000_000, 20];
const PANDAS = `
import json, sys, time, pandas
if sys.argv[2] == "pyarrow": import pyarrow.csv
wall, cpu = time.perf_counter(), time.process_time()
pandas.read_csv(sys.argv[1], engine=sys.argv[2], dtype="float32")
print(json.dumps({"seconds": time.perf_counter() - wall, "cpuSeconds": time.process_time() - cpu}))
`;

const folder = mkdtempSync(join(tmpdir(), 'localsgd-bench-'));
const draws = new Draws(keyFor(1, Purpose.synthetic), 0);
const megabytes = (bytes) => `${Math.round(bytes / 1e6)} MB`;
const timed = ({ seconds, cpuSeconds }) => `${seconds.toFixed(2)} s (CPU ${cpuSeconds.toFixed(2)} s)`;

function write(name, head, count, lineOf) {
  const file = openSync(join(folder, name), 'w');
  writeSync(file, head);
  for (let done = 0; done < count; done += 100) writeSync(file, Array.from({ length: 100 }, lineOf).join(''));
  closeSync(file);
  return join(folder, name);
}

function writeTable(name, rows, format, columns = COLUMNS) {
  // Cells come from a pool, since formatting 20 million numbers would take longer than the benchmark.
  const pool = Array.from({ length: 100_003 + 2 * columns }, () => format(draws.normal()));
  const names = Array.from({ length: columns }, (_, column) => `c${column}`);
  return write(name, `${names}\n`, rows, () => {
    const start = draws.below(pool.length - columns);
    return `${pool.slice(start, start + columns)}\n`;
  });
}

function trial(program, ...words) {
  return JSON.parse(execFileSync(program, words, { encoding: 'utf8' }));
}

const ours = (options) =>
  trial(process.execPath, fileURLToPath(new URL('trial.js', import.meta.url)), JSON.stringify(options));
const load = (path) => ours({ nodes: 10, rounds: 0, seed: 1, eval: { nodes: 0 }, data: { train: path } });

/** The fastest trial of each, and the largest peak. They take turns, so that noise falls on all alike. */
function race(...runners) {
  const rounds = Array.from({ length: TRIALS }, () => runners.map((run) => run()));
  return runners.map((_, index) => {
    const own = rounds.map((results) => results[index]).sort((a, b) => a.seconds - b.seconds);
    return { ...own[0], peakBytes: Math.max(...own.map(({ peakBytes }) => peakBytes)) };
  });
}

function benchTable(title, format) {
  const [large, small] = [writeTable('large.csv', ROWS, format), writeTable('small.csv', ROWS / 10, format)];
  const pandas = (engine) => () => trial(PYTHON, '-c', PANDAS, large, engine);
  const [full, tenth, c, arrow] = race(
    () => load(large),
    () => load(small),
    pandas('c'),
    pandas('pyarrow'),
  );
  const against = (peer) =>
    `${timed(peer)}; localsgd takes ${(full.seconds / peer.seconds).toFixed(2)}× as long`;
  console.log(`\nCSV, 1,000,000 × ${COLUMNS}, ${title}, ${megabytes(statSync(large).size)}`);
  console.log(`  localsgd, to the end of round 0   ${timed(full)}`);
  console.log(`  pandas.read_csv                   ${against(c)}`);
  console.log(`  the same with engine="pyarrow"    ${against(arrow)}`);
  console.log(
    `  peak memory                       ${megabytes(full.peakBytes)}; 3 × the float32 matrix + 150 MB is ${megabytes(12 * ROWS * COLUMNS + 150e6)}`,
  );
  console.log(
    `  a tenth of the rows               ${timed(tenth)}; all take ${(full.seconds / tenth.seconds).toFixed(1)}× as long`,
  );
}

/** Time and memory should grow no faster than the table, whichever way it grows. */
function benchGrowth() {
  console.log('\nCSV with 6 decimals, as it grows tenfold');
  for (const shapes of [
    [
      [ROWS, COLUMNS],
      [10 * ROWS, COLUMNS],
      [ROWS, 10 * COLUMNS],
    ],
    [
      [100, 40_000],
      [1000, 40_000],
      [100, 400_000],
    ],
  ]) {
    let first;
    for (const [rows, columns] of shapes) {
      const path = writeTable('grown.csv', rows, (value) => value.toFixed(6), columns);
      const [result] = race(() => load(path));
      first ??= result;
      const ratios = `${(result.seconds / first.seconds).toFixed(1)}× the time, ${(result.peakBytes / first.peakBytes).toFixed(1)}× the memory`;
      const shape = `${rows.toLocaleString('en')} × ${columns.toLocaleString('en')}`;
      console.log(
        `  ${shape.padEnd(18)} ${timed(result)}, ${megabytes(result.peakBytes)}${result === first ? '' : `; ${ratios}`}`,
      );
    }
  }
}

function benchSparse() {
  const path = write('sparse.svm', '', 20_000, () => {
    const label = draws.below(2);
    // One index in each fiftieth of the range; the first gives the label away.
    const indices = Array.from({ length: 50 }, (_, part) =>
      part === 0 ? 1 + label : 20_000 * part + 1 + draws.below(20_000),
    );
    return `${2 * label - 1} ${indices.map((index) => `${index}:${(0.5 + draws.uniform()).toFixed(3)}`).join(' ')}\n`;
  });
  console.log('\nLIBSVM, 20,000 × 1,000,000 with 50 non-zeros a row; 10 nodes, 100 rounds');
  for (const backend of ['cpu', 'js']) {
    const result = ours({
      nodes: 10,
      seed: 1,
      backend,
      local: { batchSize: 32, learningRate: 0.1 },
      data: { train: path, testFraction: 0.2 },
    });
    const { features, testAccuracy } = result.summary;
    console.log(
      `  ${backend.padEnd(4)} ${timed(result)}, peak memory ${megabytes(result.peakBytes)}, ${features} features, test accuracy ${testAccuracy}`,
    );
  }
}

try {
  const version = execFileSync(PYTHON, ['-c', 'import pandas, pyarrow; print(pandas.__version__)'], {
    encoding: 'utf8',
  });
  console.log(
    `${cpus()[0].model}, ${cpus().length} cores; Node ${process.versions.node}, pandas ${version.trim()}; best of ${TRIALS}`,
  );
  benchTable('6 decimals', (value) => value.toFixed(6));
  benchTable('every digit of a double', String);
  benchGrowth();
  benchSparse();
} finally {
  rmSync(folder, { recursive: true });
}
