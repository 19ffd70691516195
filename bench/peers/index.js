import { spawnSync } from 'node:child_process';
import { basename, delimiter, dirname } from 'node:path';
import { beside, scratch, script } from '../contest.js';

/** Which BLAS is faster depends on the processor and the job, so a peer runs under each Python given. */
const PYTHONS = (process.env.PYTHON ?? 'python3').split(delimiter);
const ONLY_AVX2 = {
  MKL_ENABLE_INSTRUCTIONS: 'AVX2',
  OPENBLAS_CORETYPE: 'Haswell',
  ATEN_CPU_CAPABILITY: 'avx2',
  ONEDNN_MAX_CPU_ISA: 'AVX2',
};
const PYTHON_PEERS = {
  eager: ['PyTorch, eager', 'torch_eager.py', 'torch'],
  batched: ['PyTorch, batched', 'torch_batched.py', 'torch'],
  batchedAvx2: ['PyTorch, batched, on AVX2', 'torch_batched.py', 'torch', ONLY_AVX2],
  networks: ['PyTorch', 'torch_networks.py', 'torch'],
  networksAvx2: ['PyTorch', 'torch_networks.py', 'torch', ONLY_AVX2],
  exporter: ['PyTorch', 'torch_export.py', 'torchvision, onnxscript'],
  torchvision: ['PyTorch', 'torch_networks.py', 'torchvision'],
  experiment: ['the usual PyTorch loop', 'torch_experiment.py', 'torch'],
  jax: ['JAX', 'jax_scan.py', 'jax'],
  numba: ['numba with BLAS', 'numba_blas.py', 'numba, scipy'],
  average: ['torch.mv', 'torch_average.py', 'torch'],
  robustNumpy: ['NumPy', 'robust.py', 'numpy', { ROBUST_LIBRARY: 'numpy' }],
  robustTorch: ['PyTorch', 'robust.py', 'torch', { ROBUST_LIBRARY: 'torch' }],
};
/** Compiled code is kept between trials, as it would be between a user's runs. */
const CACHES = {
  NUMBA_CACHE_DIR: scratch,
  JAX_COMPILATION_CACHE_DIR: scratch,
  JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS: '0',
};
const found = new Map();

const environmentOf = (python) => basename(dirname(dirname(python)));

function waysToRun(key) {
  if (key === 'tfjs')
    return [script('TensorFlow.js, wasm', process.execPath, [beside('peers/tfjs_wasm.js')])];
  const [name, file, modules, env] = PYTHON_PEERS[key];
  const able = PYTHONS.filter((python) => spawnSync(python, ['-c', `import ${modules}`]).status === 0);
  if (able.length === 0)
    console.log(
      `${name} is MISSING: ${PYTHONS.join(' and ')} cannot import ${modules}. See bench/peers/environment.yml; PYTHON names another.\n`,
    );
  return able.map((python) =>
    script(
      able.length > 1 ? `${name} (${environmentOf(python)})` : name,
      python,
      ['-B', beside(`peers/${file}`)],
      {
        device: 'cpu',
        env: { ...CACHES, ...env },
      },
    ),
  );
}

/** Those that can run here; the others are reported once. */
export function peers(...keys) {
  for (const key of keys) if (!found.has(key)) found.set(key, waysToRun(key));
  return keys.flatMap((key) => found.get(key).map((way) => ({ ...way, key })));
}
