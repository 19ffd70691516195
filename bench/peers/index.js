import { spawnSync } from 'node:child_process';
import { beside, scratch, script } from '../contest.js';

const PYTHON = process.env.PYTHON ?? 'python3';
const ONLY_AVX2 = {
  MKL_ENABLE_INSTRUCTIONS: 'AVX2',
  ATEN_CPU_CAPABILITY: 'avx2',
  ONEDNN_MAX_CPU_ISA: 'AVX2',
};
const PYTHON_PEERS = {
  eager: ['PyTorch, eager', 'torch_eager.py', 'torch'],
  batched: ['PyTorch, batched', 'torch_batched.py', 'torch'],
  batchedAvx2: ['PyTorch, batched, on AVX2', 'torch_batched.py', 'torch', ONLY_AVX2],
  jax: ['JAX', 'jax_scan.py', 'jax'],
  numba: ['numba with BLAS', 'numba_blas.py', 'numba, scipy'],
  average: ['torch.mv', 'torch_average.py', 'torch'],
};
/** Compiled code is kept between trials, as it would be between a user's runs. */
const CACHES = {
  NUMBA_CACHE_DIR: scratch,
  JAX_COMPILATION_CACHE_DIR: scratch,
  JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS: '0',
};
const found = new Map();

function peer(key) {
  if (key === 'tfjs') return script('TensorFlow.js, wasm', process.execPath, [beside('peers/tfjs_wasm.js')]);
  const [name, file, modules, env] = PYTHON_PEERS[key];
  if (spawnSync(PYTHON, ['-c', `import ${modules}`]).status === 0)
    return script(name, PYTHON, ['-B', beside(`peers/${file}`)], {
      device: 'cpu',
      env: { ...CACHES, ...env },
    });
  console.log(
    `${name} is MISSING: ${PYTHON} cannot import ${modules}. See bench/peers/environment.yml; PYTHON names another.\n`,
  );
  return undefined;
}

/** Those that can run here; the others are reported once. */
export function peers(...keys) {
  for (const key of keys) if (!found.has(key)) found.set(key, peer(key));
  return keys.flatMap((key) => (found.get(key) ? [{ ...found.get(key), isPeer: true }] : []));
}
