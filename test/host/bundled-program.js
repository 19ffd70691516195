// A user's program, for a bundler. It prints what each use of the package gives, or its error.
import { train, weightedAverage } from 'localsgd';
import { joinCluster } from 'localsgd/cluster';
import { loadConfig } from 'localsgd/config';
import { readTable } from 'localsgd/data';

const JOB = { nodes: 3, rounds: 2, seed: 1 };

async function trained(options) {
  const warnings = [];
  const { summary, model } = await train(
    { ...JOB, ...options },
    { onWarning: ({ code }) => warnings.push(code) },
  );
  return { loss: summary.trainLoss, weight: model.weights[0], warnings };
}

const fromFile = (path) => () => trained({ backend: 'js', data: { train: path, testFraction: 0 } });
const configured = (path) => async () => (await loadConfig({ file: path })).get('nodes');

const USES = {
  addon: () => trained({ backend: 'cpu', data: { train: 'synthetic:1,1' } }),
  auto: () => trained({ data: { train: 'synthetic:1,1' } }),
  kernel: () => [...weightedAverage([Float32Array.of(1), Float32Array.of(3)])],
  bundledData: async () => (await readTable('digits')).length,
  csv: fromFile('pandas.csv'),
  npz: fromFile('xy.npz'),
  yaml: configured('job.yaml'),
  json: configured('job.json'),
  js: () => trained({ backend: 'js', data: { train: 'synthetic:1,1' } }),
  parquet: fromFile('pandas-zstd.parquet'),
  jsonLines: fromFile('pandas.jsonl'),
  toml: configured('job.toml'),
  ini: configured('job.ini'),
  cluster: async () => (await joinCluster()).size,
};

async function main() {
  const results = {};
  for (const [name, use] of Object.entries(USES)) {
    try {
      results[name] = await use();
    } catch ({ code, message }) {
      results[name] = { code, message };
    }
  }
  console.log(JSON.stringify(results));
}

main();
