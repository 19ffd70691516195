import type { DataSpec } from './spec.js';
import { readManifest } from './store/manifest.js';

/**
 * A run's options, with those that its store was prepared with. A target or a list of features is replaced by the
 * run's own, and the other lists are joined.
 *
 * @param isInherited A saved model decides the columns.
 */
export async function withStoreOptions(
  spec: DataSpec,
  folder: string,
  isInherited: boolean,
): Promise<DataSpec> {
  const { options, train } = await readManifest(folder);
  const joined = (list: 'ignore' | 'categorical' | 'missingValues'): readonly string[] | undefined =>
    options[list] && spec[list]
      ? [...options[list], ...spec[list].filter((each) => !options[list]?.includes(each))]
      : (options[list] ?? spec[list]);
  const missingValues = joined('missingValues');
  if (isInherited) return { ...spec, missingValues };
  const common = { ...spec, categorical: joined('categorical'), missingValues };
  const target = spec.target?.length ? spec.target : options.target;
  const layout = train.features.kind === 'table' ? train.features.layout : undefined;
  // A feature that the store lacks must be refused, and not ignored. The target is still the store's.
  if (spec.features?.length)
    return {
      ...common,
      target: target ?? (options.ignore && layout?.targets.map((column) => layout.names[column])),
    };
  const isSpare = layout?.group !== undefined && !options.features;
  return {
    ...common,
    target,
    features: options.features,
    ignore: joined('ignore'),
    spareColumn: spec.spareColumn ?? (isSpare ? train.groups?.name : undefined),
  };
}
