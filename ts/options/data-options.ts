// The `data` section of the training options.
import { existsSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { option } from '../config/option.js';
import { type OptionType, types } from '../config/types.js';
import { variant } from '../config/variant.js';
import { augmentationText, parseAugmentation } from '../data/augmentation.js';
import { CapturedArrays } from '../data/dataset/arrays.js';
import { BUNDLED, DOWNLOADED, isBundledSites, isSynthetic } from '../data/dataset/bundled.js';
import { CountedRows, type RowCount } from '../data/dataset/counted-rows.js';
import { Dataset } from '../data/dataset/dataset.js';
import type { DataSource } from '../data/dataset/sources.js';
import { isList } from '../data/formats/records.js';
import { FORMATS } from '../data/formats/registry.js';
import { encodingNamed } from '../data/formats/text.js';
import type { PartitionRule } from '../data/partition/partition.js';
import { EDITION } from '../data/rows/edition.js';
import type { LabelMap } from '../data/rows/labels.js';
import type { ClassWeights, PartitionChoice } from '../data/spec.js';
import { MOST_SHUFFLED } from '../random/shuffle.js';
import { isRecord } from '../support/numbers.js';
import { statusOf } from '../support/output.js';
import { listed } from '../support/wording.js';

const { boolean, choice, float, integer, list, path, string } = types;

const NAMES = [...BUNDLED, ...DOWNLOADED];

/** A copy of `{ x, y }` that serializes as a placeholder, so that rows are never written out with the options. */
function unserializable(arrays: object): DataSource {
  return Object.defineProperty({ ...arrays }, 'toJSON', { value: () => '{ x, y }' }) as DataSource;
}

/** Appends the later items that are not among the earlier ones. */
function union(earlier: readonly string[], later: readonly string[]): readonly string[] {
  const known = new Set(earlier);
  return Object.freeze([...earlier, ...later.filter((item) => !known.has(item))]);
}

/** Only files can be joined. They are told from built-in names by being absolute paths. */
function joinSources(earlier: DataSource, later: DataSource): DataSource | undefined {
  const all = union([earlier].flat() as string[], [later].flat() as string[]);
  return all.length === 1 ? all[0] : all.every((source) => isAbsolute(source)) ? all : undefined;
}

export const sourceOption: OptionType<DataSource> = {
  expects: `${NAMES.join(', ')}, synthetic:ALPHA,BETA (two numbers, 0 or more), a file, a folder, a list of files, a Dataset or { x, y }`,
  parse(raw: unknown, directory?: string): DataSource | undefined {
    if (raw instanceof Dataset) return raw;
    if (isRecord(raw)) return 'x' in raw && 'y' in raw ? unserializable(raw) : undefined;
    if (typeof raw === 'string' && /^synthetic(:|$)/.test(raw)) {
      const spreads = list(float({ min: 0, max: 1e6 })).parse(raw.slice('synthetic:'.length));
      return spreads?.length === 2 ? `synthetic:${spreads}` : undefined;
    }
    const asPath = path().parse(raw, directory);
    // LIBSVM's collection has a file called heart, which must not be passed over for the built-in data.
    const isFile = isBundledSites(raw) && statusOf(asPath as string)?.isFile();
    const whole = NAMES.find((name) => name === raw && !isFile) ?? asPath;
    // A comma separates files, unless it is part of one's name.
    if (whole && (!String(raw).includes(',') || existsSync(whole))) return whole;
    const paths = list(path()).parse(raw, directory);
    return paths && paths.length < 2 ? paths[0] : paths;
  },
};

export const rowsOption: OptionType<DataSource, DataSource | RowCount> = {
  expects: `${sourceOption.expects}; for a custom model, { rows, labels }, with a label for each row or none`,
  parse(raw: unknown, directory?: string): DataSource | undefined {
    if (raw instanceof CountedRows || raw instanceof CapturedArrays) return raw as DataSource;
    if (
      !isRecord(raw) ||
      !Object.keys(raw).every((key) => key === 'rows' || key === 'labels') ||
      raw instanceof Dataset
    )
      return sourceOption.parse(raw, directory);
    const { labels } = raw as RowCount;
    if (labels !== undefined && !isList(labels)) return undefined;
    const rows = integer({ min: 1, max: MOST_SHUFFLED }).parse(raw.rows ?? labels?.length);
    return rows === undefined ? undefined : new CountedRows(rows, labels);
  },
  join: joinSources,
};

/** The entries of an object, or of a text such as "yes=1,no=0". What is no pair gives an empty one. */
function pairsIn(raw: unknown): unknown[][] {
  // A pair is split at the last "=" that does not follow "<", ">" or "=", so that "<=50K.=<=50K" can be written.
  const pairOf = (text: string): unknown[] => /^(.*[^<>=])=(.+)$/s.exec(text)?.slice(1) ?? [];
  return isRecord(raw) ? Object.entries(raw) : typeof raw === 'string' ? raw.split(',').map(pairOf) : [[]];
}

const classWeights: OptionType<ClassWeights, string | Readonly<Record<string, number>>> = {
  expects: 'balanced, none, or classes with a weight from 0 to 1,000,000, each once, as in "yes=5,no=1"',
  parse(raw: unknown): ClassWeights | undefined {
    const word = choice('balanced', 'none').parse(raw);
    if (word) return word;
    const pairs = pairsIn(raw).map(([label, weight]) => [
      string().parse(label)?.trim(),
      float({ min: 0, max: 1e6 }).parse(weight),
    ]);
    const isSound = pairs.every(([label, weight]) => label && weight !== undefined);
    const weights = Object.fromEntries(pairs);
    return isSound && Object.keys(weights).length === pairs.length ? weights : undefined;
  },
  join: (earlier, later) =>
    typeof earlier === 'string' || typeof later === 'string' ? later : { ...earlier, ...later },
};

const labelMap: OptionType<LabelMap, string | Readonly<Record<string, string | number | boolean>>> = {
  expects: 'old labels with their new names, as in "yes=1,no=0" or { yes: 1, no: 0 }',
  parse(raw: unknown): LabelMap | undefined {
    const names = pairsIn(raw).map(([from, to]) =>
      [from, typeof to === 'boolean' ? String(to) : to].map((name) => string().parse(name)?.trim()),
    );
    if (names.some(([from, to]) => !from || !to)) return undefined;
    return Object.fromEntries(names);
  },
  join: (earlier, later) => ({ ...earlier, ...later }),
};

const encoding: OptionType<string> = {
  expects: 'the name of an encoding, such as utf-8, utf-16le, windows-1252 or shift_jis',
  parse: (raw) => (typeof raw === 'string' ? encodingNamed(raw) : undefined),
};

const address: OptionType<string> = {
  expects: 'an address that starts with http:// or https://',
  parse: (raw) => (typeof raw === 'string' && /^https?:/i.test(raw) && URL.canParse(raw) ? raw : undefined),
};

const dirichletSettings: OptionType<string> = {
  expects: 'a number above 0, and MIN the fewest rows for a node',
  parse(raw: unknown): string | undefined {
    const [first, second = 1, ...rest] = String(raw).split(',');
    const concentration = float({ above: 0, max: 1e9 }).parse(first);
    const fewest = integer({ min: 1, max: MOST_SHUFFLED }).parse(second);
    if (concentration === undefined || fewest === undefined || rest.length > 0) return undefined;
    return fewest === 1 ? String(concentration) : `${concentration},${fewest}`;
  },
};

const PARTITION_WORDS = ['iid', 'modulo', 'sorted'];
const PARTITION_FORMS = {
  dirichlet: { name: 'A[,MIN]', type: dirichletSettings },
  labels: { name: 'K', type: integer({ min: 1 }) },
  sizes: { name: 'SIGMA', type: float({ min: 0, max: 100 }) },
};

/** The partition rules that need nothing but the rows' labels. */
export const partitionRule: OptionType<PartitionRule> = variant(PARTITION_WORDS, PARTITION_FORMS);

const delimiter: OptionType<string> = {
  expects: 'one character other than a quote or a line break, or the word tab',
  parse(raw: unknown): string | undefined {
    if (raw === 'tab' || raw === '\\t') return '\t';
    return typeof raw === 'string' && /^[^"\r\n]$/.test(raw) ? raw : undefined;
  },
};

const columns: OptionType<readonly string[], string | number | readonly (string | number)[]> = {
  ...list(string()),
  // A repeated list is dropped only as a whole, since adjacent items may be the parts of one name with a comma.
  join: (earlier, later) =>
    `,${earlier},`.includes(`,${later},`) ? earlier : Object.freeze([...earlier, ...later]),
};

const missingValues: typeof columns = { ...list(string()), join: union };

const shape: OptionType<readonly number[], string | readonly number[]> = {
  expects: 'channels, height and width, as in 3,32,32, or channels and length',
  parse(raw: unknown): readonly number[] | undefined {
    const text = typeof raw === 'string' ? raw.replace(/[x×]/gi, ',') : raw;
    const sizes = list(integer({ min: 1, max: 10_000_000 })).parse(text);
    return sizes?.length === 2 || sizes?.length === 3 ? sizes : undefined;
  },
};

const augment: OptionType<string, string | readonly string[]> = {
  expects: 'crop:N with N of at least 1, flip, both with a comma between, or none',
  parse(raw: unknown): string | undefined {
    const steps = list(string()).parse(raw);
    const augmentation = steps && parseAugmentation(steps.join() || 'none');
    return augmentation && augmentationText(augmentation);
  },
  join: (earlier, later) => augment.parse(union(earlier.split(','), later.split(','))),
};

export const SHAPE_OPTION = {
  'data.shape': option(shape, {
    help: 'How a flat row is laid out, channels first: C,H,W or C,L. Image files are resized to it',
    defaultText: 'that of the images or the array',
    flags: ['--shape'],
    valueName: 'sizes',
  }),
};

/** How files are read, in every command that reads them. */
export const READING_OPTIONS = {
  'data.labelMap': option(labelMap, {
    help: 'Renames labels in all files, as in yes=1,no=0',
    flags: ['--label-map'],
    valueName: 'pairs',
  }),
  'data.missingValues': option(missingValues, {
    help: 'Further spellings of a gap in a table, such as -200',
    flags: ['--missing-values'],
    valueName: 'values',
  }),
  'data.format': option(choice(...FORMATS), {
    help: listed(FORMATS, 'or'),
    defaultText: 'detected',
    flags: ['--format'],
    valueName: 'format',
  }),
  'data.encoding': option(encoding, {
    help: 'The encoding of text files',
    defaultText: 'UTF-8, UTF-16 or Windows-1252, detected',
    flags: ['--encoding'],
    valueName: 'name',
  }),
  'data.header': option(boolean(), {
    help: 'The first row names the columns',
    defaultText: 'detected',
    switches: { '--header': true, '--no-header': false },
  }),
  'data.delimiter': option(delimiter, {
    help: 'What separates the cells of a row',
    defaultText: 'detected',
    flags: ['--delimiter'],
    valueName: 'character',
  }),
  'data.skipRows': option(integer({ min: 0 }), {
    help: 'Lines to skip at the head of each CSV or LIBSVM file',
    defaultText: 'a title is detected',
    flags: ['--skip-rows'],
    valueName: 'count',
  }),
  'data.mirror': option(address, {
    help: 'Where the .gz files of mnist, fashion-mnist, cifar10 or cifar100 are downloaded from',
    affectsResults: false,
    flags: ['--mirror'],
    valueName: 'url',
  }),
  'data.cache': option(path(), {
    help: 'The folder that downloads are kept in',
    defaultText: '~/.cache/localsgd',
    affectsResults: false,
    flags: ['--cache'],
    valueName: 'folder',
  }),
};

export function dataOptions(isCommand: boolean) {
  return {
    'data.train': option(rowsOption, {
      help: 'The rows: a file, a list of files, a folder of images or of IDX or LEAF files, diabetes, digits, heart, mnist, fashion-mnist, cifar10, cifar100 or synthetic:ALPHA,BETA',
      ...(isCommand && { default: 'diabetes' }),
      flags: ['--data'],
      valueName: 'source',
    }),
    'data.test': option(rowsOption, {
      help: 'The test rows',
      defaultText: "the data set's own, if it has any",
      flags: ['--test-data'],
      valueName: 'source',
    }),
    'data.testFraction': option(float({ min: 0, below: 1 }), {
      help: 'The share of the rows that is held out, where there is no test data',
      default: isCommand ? 0.2 : 0,
      flags: ['--test-fraction'],
      valueName: 'share',
    }),
    'data.validationFraction': option(float({ min: 0, below: 1 }), {
      help: 'The share of the training rows that is held out to choose by, as sweeps and eval.stopAt do',
      defaultText: 'none',
      flags: ['--validation-fraction'],
      valueName: 'share',
    }),
    'data.nodeTestFraction': option(float({ min: 0, below: 1 }), {
      help: "The share of each node's own rows that is held out, to score the model that the node would use",
      defaultText: 'none',
      flags: ['--node-test-fraction'],
      valueName: 'share',
    }),
    'data.classWeights': option(classWeights, {
      help: "Weighs each row's loss by its class in training: balanced, or as in yes=5,no=1",
      defaultText: 'none',
      flags: ['--class-weights'],
      valueName: 'weights',
    }),
    'data.target': option(columns, {
      help: 'The columns to predict, by name or 0-based index',
      defaultText: 'the last column',
      flags: ['--target'],
      valueName: 'columns',
    }),
    'data.features': option(columns, {
      help: 'The columns to learn from',
      defaultText: 'all but the target and the partition column',
      flags: ['--features'],
      valueName: 'columns',
    }),
    'data.ignore': option(columns, {
      help: 'Columns to leave out',
      flags: ['--ignore'],
      valueName: 'columns',
    }),
    'data.categorical': option(columns, {
      help: 'Columns to one-hot encode, though they look like numbers, ids or dates',
      flags: ['--categorical'],
      valueName: 'columns',
    }),
    'data.task': option(choice('auto', 'regression', 'classification'), {
      help: 'regression or classification; auto goes by the model type, else by the target',
      default: 'auto',
      flags: ['--task'],
      valueName: 'task',
    }),
    'data.standardize': option(boolean(), {
      help: 'Scale features and regression targets to mean 0 and deviation 1',
      defaultText:
        'on for tables, for colour images, and for an array file whose columns differ widely in scale',
      switches: { '--standardize': true, '--no-standardize': false },
    }),
    ...SHAPE_OPTION,
    'data.augment': option(augment, {
      help: 'Random changes to training rows: crop:N crops after padding with N zeros, and flip mirrors left and right',
      defaultText: 'none',
      flags: ['--augment'],
      valueName: 'steps',
    }),
    'data.missing': option(choice('impute', 'drop', 'error'), {
      help: 'What becomes of a row with a missing feature: impute, drop or error',
      default: 'impute',
      flags: ['--missing'],
      valueName: 'rule',
    }),
    ...READING_OPTIONS,
    'data.map': option(boolean(), {
      help: 'Train from the rows where they lie in their files, with no copy in memory',
      defaultText: 'on for a store, and for a .npy or IDX file of 256 MB or more',
      affectsResults: false,
      switches: { '--map': true, '--no-map': false },
    }),
    'data.edition': option(integer({ min: 1, max: EDITION }), {
      help: 'Which defaults decide how files are read; a stored run or model keeps its own',
      default: EDITION,
      formerly: () => 1,
    }),
    'data.partition': option(
      variant<PartitionChoice>([...PARTITION_WORDS, 'natural', 'files'], {
        ...PARTITION_FORMS,
        column: { name: 'NAME', type: string() },
        file: { name: 'PATH', type: path() },
      }),
      {
        help: 'How rows are dealt to nodes: iid, modulo, sorted, dirichlet:A, dirichlet:A,MIN, labels:K, sizes:SIGMA, column:NAME, files or file:PATH; heart, synthetic and LEAF data keep their natural one',
        default: (get) => (isSynthetic(get('data.train')) ? 'natural' : 'iid'),
        defaultText: 'iid',
        flags: ['--partition'],
        valueName: 'rule',
      },
    ),
  };
}
