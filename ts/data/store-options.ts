import type { DataSpec } from './spec.js';
import { isStore } from './store/store-names.js';

/**
 * A run's options, with those that its store, if it has one, was prepared with. A target or a list of features is replaced by the
 * run's own, and the other lists are joined.
 *
 * @param isInherited A saved model decides the columns.
 */
export async function withStoreOptions(spec: DataSpec, isInherited: boolean): Promise<DataSpec> {
  if (!isStore(spec.train)) return spec;
  const { options, train } = await (await import('./store/manifest.js')).readManifest(spec.train);
  const joined = (list: 'ignore' | 'categorical' | 'missingValues'): readonly string[] | undefined =>
    options[list] && spec[list]
      ? [...options[list], ...spec[list].filter((each) => !options[list]?.includes(each))]
      : (options[list] ?? spec[list]);
  const missingValues = joined('missingValues');
  if (isInherited) return { ...spec, missingValues };
  const common = { ...spec, categorical: joined('categorical'), missingValues };
  const target = spec.target?.length ? spec.target : options.target;
  const layout = train.features.kind === 'table' ? train.features.layout : undefined;
  // A feature that the store lacks must be refused, and not ignored.
  if (spec.features?.length) return { ...common, target, unstored: options.ignore };
  const isSpare = layout?.group !== undefined && !options.features;
  return {
    ...common,
    target,
    features: options.features,
    ignore: joined('ignore'),
    spareColumn: spec.spareColumn ?? (isSpare ? train.groups?.name : undefined),
  };
}
