// Image files: one at a time, or a folder of them for each class.
import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { readFailure } from '../../../support/files.js';
import type { Warn } from '../../../support/warnings.js';
import { counted, listed, show } from '../../../support/wording.js';
import { normalLabel } from '../../rows/cells.js';
import { refuseData } from '../../rows/errors.js';
import type { Splits } from '../../rows/examples.js';
import { allBytes, type Input } from '../input.js';
import { ImageBuilder, type ImageOptions, type ImageSource } from './builder.js';
import { isImageName, isReadImageName } from './kinds.js';

/** What systems, archivers and notebooks leave in folders. */
const LITTER =
  /^(\.|(thumbs\.db|ehthumbs\.db|desktop\.ini|__macosx|@eadir|lost\+found|icon\r)$)|:zone\.identifier$/i;
const [TRAIN, TEST] = [/^train(ing)?$/i, /^test(ing)?$/i];
const VALIDATION = /^(val|valid|validation|dev)$/i;

/** A folder's contents, each list in order of name. */
interface Tree {
  readonly path: string;
  readonly images: readonly string[];
  readonly otherFiles: readonly string[];
  readonly folders: readonly Tree[];
}

interface ImageFile {
  readonly path: string;
  readonly label?: string;
}

/** @param above The real paths of the folders that hold this one, since a link may lead back to one of them. */
async function treeOf(path: string, above: readonly string[] = []): Promise<Tree> {
  const failed = (cause: unknown): Promise<never> => Promise.reject(readFailure(path, cause));
  const real = await realpath(path).catch(failed);
  const entries = above.includes(real) ? [] : await readdir(path, { withFileTypes: true }).catch(failed);
  const [images, otherFiles, folders]: [string[], string[], Tree[]] = [[], [], []];
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    if (LITTER.test(entry.name)) continue;
    const inner = join(path, entry.name);
    // A broken link counts as a file, whose reading then fails with its name.
    const status = entry.isSymbolicLink() ? await stat(inner).catch(() => undefined) : entry;
    if (status?.isDirectory()) folders.push(await treeOf(inner, [...above, real]));
    else (isImageName(entry.name) && (status?.isFile() ?? true) ? images : otherFiles).push(inner);
  }
  return { path, images, otherFiles, folders };
}

function allIn(tree: Tree, kind: 'images' | 'otherFiles'): string[] {
  return tree[kind].concat(tree.folders.flatMap((folder) => allIn(folder, kind)));
}

function hasImages({ images, folders }: Tree): boolean {
  return images.length > 0 || folders.some(hasImages);
}

/** An archive often unpacks into a folder that holds only the data set's own. */
function unwrapped(tree: Tree): Tree {
  const [only, ...others] = tree.folders.filter(hasImages);
  const isWrapper = only?.images.length === 0 && others.length === 0 && tree.images.length === 0;
  return isWrapper && !TRAIN.test(basename(only.path)) ? unwrapped(only) : tree;
}

function warnOfUnused(paths: readonly string[], noun: string, reason: string, warn: Warn): void {
  if (paths.length > 0)
    warn('DATA', `Left out ${counted(paths.length, noun)} ${reason}: ${listed(paths, 'and', 3)}.`);
}

/** The images of one split. For training, each has the name of the folder that it is in, or under. */
function filesOf(tree: Tree, { needsTargets, warn }: ImageOptions): ImageFile[] {
  const classes = tree.folders.filter(hasImages);
  if (needsTargets && classes.length === 0)
    refuseData(
      `${tree.path} holds images but no labels. Put the images of each class in a folder with its name.`,
    );
  const others = needsTargets
    ? tree.folders.flatMap((each) => allIn(each, 'otherFiles'))
    : allIn(tree, 'otherFiles');
  warnOfUnused(others, 'file', 'with no name of an image, such as .png or .jpg', warn);
  if (!needsTargets) return allIn(tree, 'images').map((path) => ({ path }));
  const empty = tree.folders.filter((folder) => !hasImages(folder)).map(({ path }) => path);
  warnOfUnused(empty, 'folder', 'with no images', warn);
  warnOfUnused(tree.images, 'image', 'outside the folders of the classes', warn);
  return classes.flatMap((folder) =>
    allIn(folder, 'images').map((path) => ({ path, label: basename(folder.path) })),
  );
}

/** The folders of the training and the test images. Without train/ or test/, the folder itself holds the classes. */
function splitFolders(tree: Tree, { needsTargets, prefersTest, warn }: ImageOptions): Tree[] {
  const folders = tree.folders.filter(hasImages);
  const named = (pattern: RegExp): Tree | undefined =>
    folders.find(({ path }) => pattern.test(basename(path)));
  const [train, test] = [named(TRAIN), named(TEST)];
  const hasClasses = (folder: Tree | undefined): folder is Tree => folder?.folders.some(hasImages) ?? false;
  const usableTest = hasClasses(test) || (!needsTargets && hasClasses(train)) ? test : undefined;
  if (prefersTest && usableTest) return [usableTest];
  // "train" may also be a class, beside "bus" and "car".
  const isSplit = (folder: Tree): boolean =>
    [TRAIN, TEST, VALIDATION].some((each) => each.test(basename(folder.path)));
  if (!train || !(hasClasses(train) || folders.every(isSplit))) return [tree];
  for (const { path } of folders.filter((folder) => folder !== train && folder !== usableTest)) {
    const cure = prefersTest
      ? 'To use it, name it as the data.'
      : `To test on it, pass --test-data ${show(path)}.`;
    warn(
      'DATA',
      path === test?.path
        ? `${path} has no folders of classes, so it is not used.`
        : `${path} is not used. ${cure}`,
    );
  }
  return usableTest ? [train, usableTest] : [train];
}

async function addFiles(images: ImageBuilder, files: readonly ImageFile[]): Promise<void> {
  images.expect(files.length, files[0].label === undefined ? [] : [{ name: 'label', declared: 'category' }]);
  const read = (path: string): Promise<Buffer | Error> =>
    readFile(path).catch((cause) => readFailure(path, cause));
  // Each file is read while the one before it is decoded.
  let ahead = read(files[0].path);
  for (const [index, { path, label }] of files.entries()) {
    const bytes = await ahead;
    if (bytes instanceof Error) throw bytes;
    if (index + 1 < files.length) ahead = read(files[index + 1].path);
    await images.addEncoded(bytes, {
      place: path,
      file: path,
      targets: label === undefined ? [] : [normalLabel(label)],
    });
  }
}

/** Undefined if there is no image in the folder, or under it. */
export async function readImageFolder(folder: string, options: ImageOptions): Promise<Splits | undefined> {
  const tree = unwrapped(await treeOf(folder));
  if (!hasImages(tree)) return undefined;
  const folders = splitFolders(tree, options);
  const [trainFiles, testFiles] = folders.map((each) => filesOf(each, options));
  const unread = trainFiles.concat(testFiles ?? []).filter(({ path }) => !isReadImageName(path));
  if (unread.length > 0)
    refuseData(
      `Only PNG and JPEG images are read, and ${folder} holds ${counted(unread.length, 'other')}: ${listed(
        unread.map(({ path }) => path),
        'and',
        3,
      )}. Convert them or remove them.`,
    );
  const train = new ImageBuilder(folder, options);
  await addFiles(train, trainFiles);
  if (!testFiles) return { train: train.finish() };
  const test = new ImageBuilder(folders[1].path, options, train);
  await addFiles(test, testFiles);
  return { train: train.finish(), test: test.finish() };
}

/** One file has no label, so it can only be predicted. */
export function imageFile(input: Input, needsTargets: boolean): ImageSource {
  const { path } = input;
  if (needsTargets)
    refuseData(
      `${path} is one image, with no label. Name a folder that holds a folder of images for each class.`,
    );
  return {
    addTo: async (images) => {
      images.expect(1, []);
      await images.addEncoded(await allBytes(input), { place: path, file: path, targets: [] });
    },
  };
}
