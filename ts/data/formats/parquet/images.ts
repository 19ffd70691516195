// A Parquet file of images, as Hugging Face stores them: a column of { bytes, path }, and labels beside it.
import type { FileMetaData, SchemaTree } from 'hyparquet';
import { isRecord, sum } from '../../../support/numbers.js';
import { didYouMean, listed, show } from '../../../support/wording.js';
import { normalLabel } from '../../rows/cells.js';
import { refuseData } from '../../rows/errors.js';
import type { Column, Label } from '../../rows/examples.js';
import type { ImageBuilder, ImageOptions, ImageSource } from '../images/builder.js';
import { refuseUnreadable } from '../input.js';
import type { ParquetColumns } from './columns.js';

const LABEL_NAME = /^(labels?|class|target|y)$/i;

export interface ParquetFile {
  readonly path: string;
  readonly metadata: FileMetaData;
  readonly reader: ParquetColumns;
  readonly groupSizes: readonly number[];
}

/** A column's entry in the `huggingface` metadata. */
interface Feature {
  readonly _type?: unknown;
  readonly names?: unknown;
}

function nameOf({ element }: SchemaTree): string {
  return element.name;
}

/** Returns a function that gives a column's entry. Metadata that cannot be read is taken as none. */
function featureFinder({ key_value_metadata: pairs }: FileMetaData): (column: SchemaTree) => Feature {
  try {
    const { features } = JSON.parse(pairs?.find(({ key }) => key === 'huggingface')?.value ?? '').info;
    return (column) => features?.[nameOf(column)] ?? {};
  } catch {
    return () => ({});
  }
}

function classNamesOf({ names }: Feature): string[] | undefined {
  return Array.isArray(names) ? names.map(String) : undefined;
}

/** A cell as a label. A missing one is NaN, and so is the −1 of a class that is withheld. */
function labelOf(value: unknown, classNames: readonly string[] | undefined, place: string): Label {
  if (value === null || value === '' || (classNames && Number(value) === -1)) return Number.NaN;
  if (!classNames || typeof value === 'string')
    return typeof value === 'number' ? value : normalLabel(String(value));
  const name = classNames[Number(value)];
  if (name === undefined)
    refuseData(
      `${place} has the label ${value}, but the file names only the classes 0 to ${classNames.length - 1}.`,
    );
  return normalLabel(name);
}

/** Undefined if the file has no column of images, or is to be read as a table all the same. */
export function parquetImages(
  { path, metadata, reader, groupSizes }: ParquetFile,
  options: ImageOptions,
): ImageSource | undefined {
  const { target = [], group, needsTargets, wantsImages, warn } = options;
  const featureOf = featureFinder(metadata);
  const imageColumns = reader.columns.filter(
    (column) =>
      String(column.children.map(nameOf).sort()) === 'bytes,path' &&
      [undefined, 'Image'].includes(featureOf(column)._type as string),
  );
  const [image] = imageColumns;
  if (!image || wantsImages === false) return undefined;

  const flat = reader.columns.filter(({ children }) => children.length === 0);
  const named = (name: string): SchemaTree | undefined => flat.find((column) => nameOf(column) === name);
  const required = (name: string): SchemaTree => {
    const names = flat.map(nameOf);
    const hint =
      didYouMean(name, names) || ` Beside its images, it has ${listed(names.map(show)) || 'none'}.`;
    return named(name) ?? refuseData(`${path} has no column ${show(name)}.${hint}`);
  };
  const classColumns = flat.filter((column) => classNamesOf(featureOf(column)));
  const others = flat.filter((column) => nameOf(column) !== group);
  const usual = others.find((column) => LABEL_NAME.test(nameOf(column))) ?? classColumns[0] ?? others.at(-1);
  const isNamed = target.length > 0 && (!options.mayRenameTarget || target.every(named));
  const chosen = isNamed && target.every(named) ? target.map(required) : usual ? [usual] : [];
  const isFeature = (column: SchemaTree): boolean =>
    column.element.type !== 'BYTE_ARRAY' && !chosen.includes(column) && !classColumns.includes(column);
  if (!wantsImages && others.some(isFeature)) {
    warn(
      'DATA',
      `${path} is read as a table, since it has numbers beside its images. To learn from the images, pass --shape.`,
    );
    return undefined;
  }
  const targets = !needsTargets ? [] : isNamed ? target.map(required) : chosen;
  if (needsTargets && targets.length === 0) refuseData(`${path} holds images but no column of labels.`);
  if (imageColumns.length > 1)
    warn(
      'DATA',
      `${path} has ${imageColumns.length} columns of images, and only ${show(nameOf(image))} is used.`,
    );
  const groupColumn = group === undefined ? undefined : required(group);
  const declared = (column: SchemaTree): Column['declared'] =>
    classColumns.includes(column)
      ? 'category'
      : column.element.type?.startsWith('INT')
        ? 'integer'
        : undefined;

  const addTo = async (images: ImageBuilder): Promise<void> => {
    images.expect(
      sum(groupSizes),
      targets.map((column) => ({ name: nameOf(column), declared: declared(column) })),
    );
    let record = 0;
    for (const [rowGroup, size] of groupSizes.entries()) {
      if (size === 0) continue;
      const labelsIn = (column: SchemaTree): Label[] => {
        const classNames = classNamesOf(featureOf(column));
        return reader
          .read(column, rowGroup, size)
          .flatMap((piece) => Array.from(piece))
          .map((value, at) => labelOf(value, classNames, `${path}, record ${record + at + 1}`));
      };
      const [labels, groups] = [targets.map(labelsIn), groupColumn && labelsIn(groupColumn)];
      const [cells] = reader.read(image, rowGroup, size, 'bytes');
      for (let at = 0; at < size; at++) {
        const cell = cells[at];
        const { bytes, path: own } = isRecord(cell) ? cell : { bytes: undefined, path: undefined };
        const file = typeof own === 'string' && own ? own : undefined;
        const place = `${path}, record ${++record}${file ? ` (${show(file)})` : ''}`;
        if (!(bytes instanceof Uint8Array))
          refuseData(
            `${place} holds no image${file ? ', only its path' : ''}. Save the file with every image embedded.`,
          );
        if (Number.isNaN(groups?.[at]))
          refuseData(
            `${place} belongs to no node, since its ${show(group)} is missing. Fill it in, or remove the row.`,
          );
        await images.addEncoded(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length), {
          place,
          file,
          targets: labels.map((column) => column[at]),
          group: groups?.[at],
        });
      }
    }
  };
  return { addTo: (images) => addTo(images).catch((error) => refuseUnreadable(path, 'Parquet', error)) };
}
