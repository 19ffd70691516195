// Matches a PyTorch state_dict, whatever its names, to a model's layers. Whole modules are matched, since single
// tensors of one shape, such as a convolution's bias and a norm's, could be swapped unseen.
import { counted, listed, show } from '../../support/wording.js';
import type { ModelShape } from '../shape.js';

/** `DataParallel` and `torch.compile` put these before the names of a module that they wrap. */
const WRAPPERS = ['module', '_orig_mod'];
/** Errors describe at most this many kinds of module that do not fit. */
const MOST_MISFITS = 4;

interface Tensor {
  readonly name: string;
  readonly shape: readonly number[];
}

/** The tensors whose names differ only in their last part, which is their kind. Our layers are modules too. */
interface Module {
  readonly name: string;
  /** The name without the wrappers, and without the start that all modules share. */
  readonly path: string;
  /** By kind. */
  readonly tensors: ReadonlyMap<string, Tensor>;
  /** The kinds and their shapes. Only modules with the same signature can match. */
  readonly signature: string;
}

export interface StateDictMatch {
  /** For the name of each of the model's tensors, its name in the file. */
  readonly names: ReadonlyMap<string, string>;
  /** Sentences for the user to check the match by. */
  readonly description: string;
}

function groupedBy<Item>(items: readonly Item[], keyOf: (item: Item) => string): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

function parentOf(name: string): string {
  return name.slice(0, Math.max(name.lastIndexOf('.'), 0));
}

function kindOf(name: string): string {
  return name.slice(name.lastIndexOf('.') + 1);
}

/** PyTorch's batch norm counts its steps, but reads the count only if it has no momentum, and ours always has. */
export function isStepCount(name: string): boolean {
  return kindOf(name) === 'num_batches_tracked';
}

function modulesOf(tensors: readonly Tensor[]): Module[] {
  const groups = [...groupedBy(tensors, ({ name }) => parentOf(name))];
  const paths = groups.map(([name]) => name.split('.').filter((part) => !WRAPPERS.includes(part)));
  const shared = paths[0]?.findIndex((part, at) =>
    paths.some((path) => path[at] !== part || at === path.length - 1),
  );
  return groups.map(([name, own], index) => ({
    name,
    path: paths[index].slice(shared).join('.'),
    tensors: new Map(own.map((tensor) => [kindOf(tensor.name), tensor])),
    signature: own
      .map(({ name, shape }) => `${kindOf(name)} [${shape}]`)
      .sort()
      .join(),
  }));
}

/** Numbers go by their value. A residual block's shortcut comes after its other layers, as in our networks. */
function inNaturalOrder(modules: readonly Module[]): Module[] {
  const keyOf = ({ path }: Module): string =>
    path
      .toLowerCase()
      .replace(/\d+/g, (digits) => digits.padStart(20, '0'))
      .replace(/\.(?=downsample|shortcut)/g, '.~');
  return modules.toSorted((a, b) => Number(keyOf(a) > keyOf(b)) - Number(keyOf(a) < keyOf(b)));
}

/** Whether the names differ only in their numbers, which makes their order plain. */
function isSeries(modules: readonly Module[]): boolean {
  return new Set(modules.map(({ path }) => path.replace(/\d+/g, '0'))).size <= 1;
}

/** For the name of each norm that directly follows a convolution or a dense layer, that layer's name. */
function normalizedLayers({ operations }: ModelShape): Map<string, string> {
  const isNorm = (kind: string): boolean => kind.endsWith('Norm');
  return new Map(
    operations.flatMap(({ kind, inputs, tensors: { weight } }): [string, string][] => {
      const before = operations[inputs[0] - 1];
      const source = before && !isNorm(before.kind) ? before.tensors.weight : undefined;
      return isNorm(kind) && weight && source ? [[parentOf(weight.name), parentOf(source.name)]] : [];
    }),
  );
}

/** Pairs layers with modules of the same signature, as many of each. */
class Pairing {
  /** The module of each layer, by the layer's name. */
  readonly moduleOf = new Map<string, Module>();
  /** The modules whose place is a guess. */
  readonly doubtful: Module[] = [];

  /**
   * A norm lies in the same block as the layer that it follows. That tells norms apart where their names sort
   * wrongly, as `stem.bn` does after `layer1.0.bn1`.
   */
  addByBlock(layers: Module[], modules: Module[], normalized: ReadonlyMap<string, string>): void {
    const sourceOf = ({ name }: Module): Module | undefined => this.moduleOf.get(normalized.get(name) ?? '');
    const ours = groupedBy(layers.filter(sourceOf), (layer) => parentOf((sourceOf(layer) as Module).path));
    const theirs = groupedBy(modules, ({ path }) => parentOf(path));
    const blocksAgree = [...theirs].every(([block, own]) => ours.get(block)?.length === own.length);
    if (!blocksAgree || namesakesIn(layers, modules).length === layers.length) this.add(layers, modules);
    else for (const [block, own] of theirs) this.add(ours.get(block) as Module[], own);
  }

  /** A name that both sides have decides, unless the numbers are merely shifted, as from `fc0, fc1` to `fc1, fc2`. */
  private add(layers: Module[], modules: Module[]): void {
    const namesakes = namesakesIn(layers, modules);
    const areAllNamed = namesakes.length === layers.length;
    const named = new Map(areAllNamed || !isSeries(modules) ? namesakes : []);
    const taken = new Set(named.values());
    const rest = inNaturalOrder(modules.filter((module) => !taken.has(module))).values();
    for (const layer of layers)
      this.moduleOf.set(layer.name, named.get(layer) ?? (rest.next().value as Module));
    if (!areAllNamed && !isSeries(modules)) for (const module of modules) this.doubtful.push(module);
  }
}

function namesakesIn(layers: readonly Module[], modules: readonly Module[]): [Module, Module][] {
  const byPath = groupedBy(modules, ({ path }) => path);
  return layers.flatMap((layer): [Module, Module][] => {
    const module = byPath.get(layer.path)?.pop();
    return module ? [[layer, module]] : [];
  });
}

function describeMisfit(layers: readonly Module[] = [], modules: readonly Module[] = []): string {
  const [example] = [...layers, ...modules];
  const names = (group: readonly Module[]): string =>
    group.length > 0 ? ` (${listed(group.map(({ name }) => show(name)))})` : '';
  const tensors = [...example.tensors.values()].map(({ name, shape }) => `${show(name)} [${shape}]`);
  return layers.length > 0 && modules.length > 0
    ? `it has ${counted(modules.length, 'module')}${names(modules)} for ${counted(layers.length, 'layer')}${names(layers)} with tensors like ${listed(tensors)}`
    : `${layers.length > 0 ? 'it has no module for' : 'the model has no layer for'} ${listed(tensors)}${layers.length + modules.length > 1 ? `, or ${layers.length + modules.length - 1} more alike` : ''}`;
}

/** Three or more pairs that differ only in numbers, which are the same on both sides, are shown as one with # for those. */
function describePairs(pairs: readonly Module[][]): string {
  const arrowOf = ([module, layer]: Module[]): string => `${show(module.name)} → ${layer.name}`;
  const patterns = groupedBy(pairs, (pair) => {
    const [theirs, ours] = pair.map(({ name }) => String(name.match(/\d+/g)));
    return theirs === ours ? arrowOf(pair).replace(/\d+/g, '#') : arrowOf(pair);
  });
  return [...patterns]
    .flatMap(([pattern, alike]) => (alike.length > 2 ? pattern : alike.map(arrowOf)))
    .join(', ');
}

function describeMatch(layers: readonly Module[], { moduleOf, doubtful }: Pairing): string {
  const pairs = layers.map((layer) => [moduleOf.get(layer.name) as Module, layer]);
  const renamed = pairs.filter(([module, layer]) => module.path !== layer.path);
  // One pair is enough to show a prefix.
  const shown = renamed.length > 0 ? renamed : pairs.slice(0, 1);
  const rest = pairs.length - shown.length;
  const arrows = describePairs(shown);
  const match = `${arrows}${rest > 0 ? `, and ${counted(rest, 'more', 'more')} by name` : ''}.`;
  if (doubtful.length === 0) return match;
  return `${match} Check ${listed(doubtful.map(({ name }) => show(name)))}: neither shapes nor numbers give their order. If it is wrong, rename them after the model's layers.`;
}

/** @param refuse Throws, given what does not fit. */
export function matchStateDict(
  stored: readonly Tensor[],
  shape: ModelShape,
  refuse: (problem: string) => never,
): StateDictMatch {
  const layers = modulesOf(shape.parameters.stored);
  const [ours, theirs] = [layers, modulesOf(stored)].map((all) =>
    groupedBy(all, ({ signature }) => signature),
  );
  const misfits = [...new Set([...ours.keys(), ...theirs.keys()])].filter(
    (signature) => ours.get(signature)?.length !== theirs.get(signature)?.length,
  );
  if (misfits.length > 0) {
    // Both sides are shown, since a layer that differs is a misfit on each.
    const sides = [true, false].flatMap((isOurs) =>
      misfits.filter((signature) => ours.has(signature) === isOurs).slice(0, MOST_MISFITS / 2),
    );
    const problems = sides.map((signature) => describeMisfit(ours.get(signature), theirs.get(signature)));
    const more = misfits.length - sides.length;
    refuse([...problems, ...(more > 0 ? [`and ${counted(more, 'more misfit')}`] : [])].join('; '));
  }

  const normalized = normalizedLayers(shape);
  const isNormalizing = (group: readonly Module[]): number => Number(normalized.has(group[0].name));
  const pairing = new Pairing();
  // Norms come last, since they go by the layers that they follow.
  for (const group of [...ours.values()].sort((a, b) => isNormalizing(a) - isNormalizing(b)))
    pairing.addByBlock(group, theirs.get(group[0].signature) as Module[], normalized);
  const names = layers.flatMap(({ name, tensors }) =>
    [...tensors].map(([kind, own]): [string, string] => [
      own.name,
      pairing.moduleOf.get(name)?.tensors.get(kind)?.name as string,
    ]),
  );
  return { names: new Map(names), description: describeMatch(layers, pairing) };
}
