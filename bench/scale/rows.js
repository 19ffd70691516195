// Stores: their memory, their speed, a slow disk, and ranks. Memory and reads come from /proc, so it needs Linux.
import { execFileSync, spawn } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Trainer } from 'localsgd';
import { OPEN_MPI_DEFAULTS } from '../../dist/cli/mpi/launch.js';
import { loadMpi } from '../../dist/cluster/mpi/addon.js';
import { byteSize, grouped } from '../../dist/support/wording.js';
import { median, printTable } from '../support.js';
import { writeCsv, writeImages, writeLibsvm, writeNumbers } from './files.js';

const ROWS = 3_000_000;
const [BIN, TRIAL] = ['../../dist/cli/bin.cjs', 'trial.js'].map((path) =>
  fileURLToPath(new URL(path, import.meta.url)),
);
const JOB = {
  algorithm: 'fedavg',
  nodes: 1000,
  seed: 1,
  backend: 'cpu',
  local: { learningRate: 0.05 },
  eval: { every: 0 },
};
const NETWORK = { hidden: [64], activation: 'relu' };
/** A round trains each node on this many rows. */
const ROUND_ROWS = 10 * 32 * JOB.nodes;

const percent = (share) => `${Math.round(100 * share)}%`;
const megabytes = (bytes) => `${grouped(bytes / 1e6)} MB`;
const seconds = (time) => `${time.toFixed(time < 10 ? 2 : 0)} s`;

/** Runs a program, and samples its private memory: what is anonymous, and its page tables. */
function measured([program, ...words]) {
  const began = performance.now();
  const child = spawn(program, words, {
    env: { ...OPEN_MPI_DEFAULTS, ...process.env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const result = { peak: 0, stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'])
    child[name].on('data', (text) => {
      result[name] += text;
    });
  const watch = setInterval(() => {
    const status = readFileSync(`/proc/${child.pid}/status`, 'utf8');
    const sizes = Array.from(
      status.matchAll(/(?:RssAnon|RssShmem|VmPTE):\s+(\d+)/g),
      ([, size]) => 1024 * size,
    );
    result.peak = Math.max(
      result.peak,
      sizes.reduce((a, b) => a + b, 0),
    );
  }, 10);
  child.on('exit', () => clearInterval(watch));
  return new Promise((resolve, reject) =>
    child.on('close', (code, signal) =>
      code === 0
        ? resolve({ ...result, seconds: (performance.now() - began) / 1000 })
        : reject(new Error(`${words.join(' ')} ended with ${code ?? signal}: ${result.stderr}`)),
    ),
  );
}

/** Prepares a store in place of its source. */
async function prepare(source, store) {
  const result = await measured([
    process.execPath,
    BIN,
    'prepare',
    '--data',
    String(source),
    '--output',
    store,
  ]);
  for (const path of [source].flat()) rmSync(path);
  return result;
}

async function numberStore(folder) {
  const store = join(folder, 'numbers');
  if (!existsSync(store)) await prepare(writeNumbers(join(folder, 'rows.npy'), ROWS), store);
  return store;
}

async function trial(options, before = []) {
  const result = await measured([...before, process.execPath, TRIAL, JSON.stringify({ ...JOB, ...options })]);
  const lines = result.stdout.match(/\{.*?\}/g).map((line) => JSON.parse(line));
  return { ...result, ...lines[0], lines };
}

/** Each run makes about one pass over its rows, holds a fifth of them out, and is saved. */
export async function memory(folder) {
  const table = [
    ['source', 'rows', 'store', 'prepare', 'its memory', 'run', 'its memory', 'training begins'],
  ];
  for (const [name, write, rows] of [
    ['.npy', writeNumbers, ROWS],
    ['CSV', writeCsv, ROWS / 2],
    ['.npy', writeNumbers, 10 * ROWS],
  ]) {
    const store = join(folder, 'sized');
    const made = await prepare(write(join(folder, `rows${name.replace('CSV', '.csv')}`), rows), store);
    const data = { train: store, standardize: true, testFraction: 0.2 };
    const runs = [];
    // The first run is left out. Each has another seed, and so other rows to fit the scaling to.
    for (let seed = 1; seed <= (rows > ROWS ? 2 : 6); seed++)
      runs.push(
        await trial({
          data,
          seed,
          rounds: Math.round(rows / ROUND_ROWS),
          output: join(folder, 'run'),
          overwrite: true,
        }),
      );
    const usual = (key) => median(runs.slice(1).map((run) => run[key]));
    const size = byteSize(statSync(join(store, 'train-rows.npy')).size);
    const peak = Math.max(...runs.map((run) => run.peak));
    table.push([
      name,
      grouped(rows),
      size,
      seconds(made.seconds),
      megabytes(made.peak),
      seconds(usual('seconds')),
      megabytes(peak),
      seconds(usual('beganAt')),
    ]);
    rmSync(store, { recursive: true });
  }
  printTable(table);
}

/** Both trainers live in one process and take turns, so that a busy moment of the machine falls on both. */
async function compare(options) {
  const trainers = [];
  for (const map of [true, false])
    trainers.push(await Trainer.create({ ...JOB, ...options, data: { ...options.data, map } }));
  const turns = [];
  for (let turn = 0, rounds = 1; turn < 18; turn++) {
    const times = [];
    for (const trainer of trainers) {
      const began = performance.now();
      await trainer.step(rounds, { evaluate: false });
      times.push((performance.now() - began) / 1000 / rounds);
    }
    turns.push(times);
    rounds = Math.ceil(0.15 / times[1]);
  }
  const [mapped, held] = await Promise.all(
    trainers.map(async (trainer) => Buffer.from((await trainer.model()).weights.buffer)),
  );
  if (!mapped.equals(held)) throw new Error('The weights differ.');
  for (const trainer of trainers) await trainer.close();
  const warm = turns.slice(3);
  const roundRows = (ROUND_ROWS * (options.sync?.participants ?? JOB.nodes)) / JOB.nodes;
  return [
    grouped(roundRows / median(warm.map(([, time]) => time))),
    percent(median(warm.map(([own, time]) => time / own))),
  ];
}

export async function speed(folder) {
  const numbers = { train: await numberStore(folder), standardize: true };
  const [images, sparse] = ['images', 'sparse'].map((name) => ({ train: join(folder, name) }));
  await prepare(writeImages(folder, 1_500_000), images.train);
  await prepare(writeLibsvm(join(folder, 'rows.svm'), 2_000_000), sparse.train);
  const some = (participants) => ({ sync: { participants } });
  const workloads = {
    '99 floats, standardized: logistic': { data: numbers },
    '99 floats, standardized: 16 hidden': { data: numbers, model: { ...NETWORK, hidden: [16] } },
    '99 floats, standardized: 64 hidden': { data: numbers, model: NETWORK },
    '99 floats, standardized: 200-200': {
      data: numbers,
      model: { ...NETWORK, hidden: [200, 200] },
      ...some(100),
    },
    '784 bytes: softmax': { data: images },
    '784 bytes: 200-200': { data: images, model: { ...NETWORK, hidden: [200, 200] }, ...some(100) },
    '784 bytes: lenet': { data: images, model: { type: 'lenet' }, ...some(20) },
    '40 non-zeros: logistic': { data: sparse },
    '40 non-zeros: 64 hidden': { data: sparse, model: NETWORK, ...some(100) },
  };
  const table = [['rows and model', 'rows a second in memory', 'mapped']];
  for (const [name, options] of Object.entries(workloads)) table.push([name, ...(await compare(options))]);
  printTable(table);
  for (const { train } of [images, sparse]) rmSync(train, { recursive: true });
}

/** A control group below this process's own, or nothing if the machine allows none. */
function memoryGroup(bytes) {
  const own = readFileSync('/proc/self/cgroup', 'utf8');
  const [first, second] = [/^\d+:memory:(.*)$/m, /^0::(.*)$/m].map((line) => line.exec(own)?.[1]);
  const group = join(
    '/sys/fs/cgroup',
    first === undefined ? second : `memory${first}`,
    `localsgd-${process.pid}`,
  );
  try {
    mkdirSync(group);
    writeFileSync(join(group, first === undefined ? 'memory.max' : 'memory.limit_in_bytes'), String(bytes));
    return group;
  } catch {
    if (existsSync(group)) rmdirSync(group);
    return undefined;
  }
}

export async function disk(folder) {
  const store = await numberStore(folder);
  const file = join(store, 'train-rows.npy');
  const options = { data: { train: store, standardize: true }, model: NETWORK, rounds: 5 };
  const forget = () => execFileSync('dd', [`if=${file}`, 'iflag=nocache', 'count=0', 'status=none']);
  await trial(options);
  const runs = { 'in the page cache': await trial(options) };
  forget();
  runs['a cold cache'] = await trial(options);
  const group = memoryGroup(Math.round(statSync(file).size / 4));
  try {
    forget();
    const enter = ['sh', '-c', 'echo $$ >"$0/cgroup.procs" && exec "$@"', group];
    if (group) runs['memory capped at a quarter'] = await trial(options, enter);
    else console.log('This machine lets no control group cap the memory.');
  } finally {
    if (group) rmdirSync(group);
  }
  const [warm] = Object.values(runs);
  if (Object.values(runs).some(({ weights }) => weights !== warm.weights))
    throw new Error('The weights differ.');
  const rows = Object.entries(runs).map(([name, run]) => [
    name,
    seconds(run.beganAt),
    grouped(run.rate),
    `${((100 * run.rate) / warm.rate).toPrecision(3)}%`,
    seconds(run.seconds),
  ]);
  printTable([['the store', 'training begins', 'rows a second', 'of the first', 'whole run'], ...rows]);
}

export async function ranks(folder) {
  const { launcher, problem } = loadMpi();
  if (!launcher) return console.log(`Ranks are left out: ${problem}.\n`);
  const store = await numberStore(folder);
  const { size } = statSync(join(store, 'train-rows.npy'));
  const table = [['4 ranks', "each engine's rows", 'read to fit the scaling', 'weights']];
  for (const standardize of [false, true]) {
    const options = { data: { train: store, standardize, testFraction: 0.2 }, rounds: 5 };
    const alone = await trial(options);
    const { lines } = await trial({ ...options, nprocs: 4 }, [launcher, '-n', '4']);
    // Means take one pass, and deviations another. What else is read, such as the code, counts too.
    const shares = (shareOf) => lines.map((line) => percent(shareOf(line))).join(' ');
    const isSame = lines.every(({ weights }) => weights === alone.weights);
    table.push([
      standardize ? 'standardized' : 'as they are',
      shares(({ listedRows }) => listedRows / ROWS),
      shares(({ readBytes }) => readBytes / size / (standardize ? 2 : 1)),
      isSame ? "one process's" : 'DIFFER',
    ]);
  }
  printTable(table);
}
