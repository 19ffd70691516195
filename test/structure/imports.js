// The rules of docs/internals/architecture.md on which part of the source may know of which. Biome finds circles of files.
import { posix } from 'node:path';

/** A module may import from its own entry and from earlier ones. It belongs to the longest entry that it lies under. */
export const ORDER = [
  ...['support', 'tensorboard', 'random', 'config', 'plan'],
  ...[
    'data/rows',
    'data/scan',
    'data/mapped',
    'data/formats',
    'data/store',
    'data/dataset',
    'data/partition',
    'data/spec.ts',
    'data/preprocess',
    'data',
  ],
  ...['model', 'backend', 'predict'],
  ...['robustness', 'privacy', 'interface', 'built-in', 'graphs', 'round', 'program', 'trace'].map(
    (folder) => `algorithms/${folder}`,
  ),
  ...['algorithms', 'options', 'kernels'],
  ...['cluster/mpi', 'cluster/placement', 'cluster/schedule', 'cluster'],
  ...['run/session', 'run/persistence', 'run/setup', 'run'],
  ...['report', 'sweep', 'api', 'index.ts', 'cli'],
];

/** Below this entry, only the option library and the option table know what a config is. */
const FIRST_WITH_CONFIG = 'run/setup';
const OWNERS_OF_CONFIG = /^(config|options)\//;

/** The model, its options, and the parts of the backends that compute layers or lay them out. */
const OWNERS_OF_LAYERS =
  /^model\/|^options\/model-options|^backend\/(addon|native-(layout|graph)|js\/(layout|stack|graph\/|ops\/))/;

const [BUILT_IN, INTERFACE] = ['algorithms/built-in/', 'algorithms/interface/index.ts'];

function placeOf(path) {
  const entries = ORDER.filter((entry) => path === entry || path.startsWith(`${entry}/`));
  return ORDER.indexOf(entries.sort((a, b) => b.length - a.length)[0]);
}

/** Types and lazy imports count too. */
function importsOf(path, text) {
  return Array.from(text.matchAll(/(?:from|import)\s*\(?\s*'(\.[^']*)\.js'/g), ([, target]) =>
    posix.join(path, '..', `${target}.ts`),
  );
}

/** What is wrong with a module, given by its path under ts/ and its text. */
export function violationsIn(path, text) {
  const place = placeOf(path);
  if (place < 0) return [`${path} lies in no folder of ORDER`];
  const imports = importsOf(path, text);
  const seesConfig = imports.includes('config/config.ts') || /\bTrainConfig\b/.test(text);
  const code = text.replace(/\/\*.*?\*\/|\/\/[^\n]*|'[^'\n]*'/gs, '');
  // In these folders the word also means the layers of a config. Elsewhere, only a message's words may precede it.
  const readsLayers = /^(config|sweep|api)\//.test(path)
    ? /\b(shape|architecture)\b[^;]*\blayers\b|\blayers\b[^;]*\b(shape|architecture)\b/i
    : /(?<![\w}] )\b(layers|operations)\b/;
  return [
    ...imports
      .filter((target) => placeOf(target) > place)
      .map((target) => `${path} imports ${target}, above it`),
    ...imports
      .filter((target) => path.startsWith(BUILT_IN) && !target.startsWith(BUILT_IN) && target !== INTERFACE)
      .map((target) => `${path} imports ${target}, which a user's algorithm cannot`),
    seesConfig &&
      place < ORDER.indexOf(FIRST_WITH_CONFIG) &&
      !OWNERS_OF_CONFIG.test(path) &&
      `${path} sees a config, where it should take its piece of the spec`,
    readsLayers.test(code) &&
      !OWNERS_OF_LAYERS.test(path) &&
      `${path} reads a model's layers, where it should go by the parameter table`,
  ].filter(Boolean);
}
