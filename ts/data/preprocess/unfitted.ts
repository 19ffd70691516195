// The encoding of a private run. With neither public rows nor a saved model, it may go by the rows' format, and by
// none of their values.
import { listed, show } from '../../support/wording.js';
import { refuseData } from '../rows/errors.js';
import type { Examples, Splits } from '../rows/examples.js';
import type { DataSpec } from '../spec.js';
import type { FeatureEncoding } from './fitting.js';
import type { Preprocessing } from './preprocessing.js';
import { MAX_PIXEL, uniformScaling } from './scaling.js';

const CURE = 'from --public-data or --init';

/** The public rows decide the columns, so in another order they would have a private run learn another target. */
export function requireSameTarget({ features, name }: Examples, publicName: string): void {
  if (features.kind !== 'table') return;
  const { names, targets, features: inputs } = features.layout;
  if (inputs.includes(names.length - 1))
    refuseData(
      `The target of ${publicName} is ${show(names[targets[0]])}, but ${name} ends with ${show(names.at(-1))}. Name the target with --target.`,
    );
}

export function unfittedFeatures(
  { train: { features, name }, table }: Splits & Pick<Preprocessing, 'table'>,
  spec: DataSpec,
): FeatureEncoding {
  if (spec.standardize)
    throw spec.origins.error(
      'data.standardize',
      `would put the private rows' means into the model. Leave it out, or take the scaling ${CURE}.`,
    );
  if (features.kind === 'sparse')
    refuseData(`${name} is sparse, so its private rows would decide the model's width. Take that ${CURE}.`);
  if (features.kind === 'table' && table) {
    const kinds = new Map(table.features.map(({ column, kind }) => [column, kind]));
    const refuseColumns = (kind: 'category' | undefined, problem: string): void => {
      const names = features.layout.features
        .filter((column) => kinds.get(column) === kind)
        .map((column) => show(table.columns[column]));
      if (names.length > 0)
        refuseData(
          `In ${name}, the private rows would decide ${problem.replace('%', () => listed(names))} ${CURE}.`,
        );
    };
    refuseColumns('category', 'the categories of %. Name such columns in --ignore, or take their categories');
    refuseColumns(
      undefined,
      'that the model leaves out %. Name such columns in --ignore, or take the columns',
    );
  }
  const { matrix, image, isImage } = features;
  const inputs = table?.features.length ?? matrix.width;
  return {
    ...(image && { image, ...(isImage && { hasPixels: true }) }),
    inputs,
    table,
    featureScaling: isImage ? uniformScaling(inputs, MAX_PIXEL) : undefined,
  };
}
