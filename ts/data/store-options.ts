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
  const group = train.features.kind === 'table' ? train.features.layout.group : undefined;
  return {
    ...spec,
    target: spec.target?.length ? spec.target : options.target,
    features: spec.features?.length ? spec.features : options.features,
    ignore: joined('ignore'),
    categorical: joined('categorical'),
    missingValues,
    spareColumn:
      spec.spareColumn ?? (group === undefined || options.features ? undefined : train.groups?.name),
  };
}
