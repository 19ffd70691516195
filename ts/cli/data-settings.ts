// The lines of the settings summary that are about the data.

import { augmentationText } from '../data/augmentation.js';
import { categoryColumns } from '../data/preprocess/preprocessing.js';
import { shapeText } from '../data/rows/image.js';
import type { Job } from '../run/session/job.js';
import { sum } from '../support/numbers.js';
import { counted, grouped, listed, rounded, show } from '../support/wording.js';

export function dataLine({ data }: Job): string {
  const test = data.testRows > 0 ? counted(data.testRows + data.unseenRows, 'test row') : 'no test rows';
  const { featureScaling, table } = data.preprocessing;
  const oneHot = table ? categoryColumns(table).length : 0;
  const notes = [
    oneHot > 0 && ` from ${counted(table?.features.length ?? 0, 'column')} (${grouped(oneHot)} one-hot)`,
    featureScaling && (data.resolved['data.standardize'] ? ', standardized' : ', scaled to [0, 1]'),
    data.nonZeros !== undefined && `, sparse with ${counted(data.nonZeros, 'non-zero')}`,
    data.image && `, shaped ${shapeText(data.image.shape)}`,
    data.augment && `, augmented by ${augmentationText(data.augment)}`,
  ];
  const counts = [
    counted(data.trainRows, 'training row'),
    data.validationRows > 0 && counted(data.validationRows, 'validation row'),
    test,
    data.heldOutSizes && `${counted(sum(data.heldOutSizes), 'row')} held out on the nodes`,
    counted(data.featureCount, 'feature'),
  ];
  return `${data.name}: ${counts.filter(Boolean).join(', ')}${notes.filter(Boolean).join('')}`;
}

export function targetLine({ data }: Job): string {
  const { targetNames, classes } = data.preprocessing;
  const names = listed(targetNames.map(show));
  if (!classes) return `${names}, ${targetNames.length === 1 ? 'a number' : 'numbers'}`;
  const counts = classes.map((label, index) => `${show(label)} (${grouped(data.classCounts?.[index] ?? 0)})`);
  const weights = Array.from(data.classWeights ?? [], (weight) => rounded(weight, 3));
  const weighted = weights.length > 0 ? `, weighted ${listed(weights, 'and', 10)}` : '';
  return `${names}, ${counted(classes.length, 'class', 'classes')}: ${listed(counts, 'and', 10)}${weighted}`;
}

export function shardsText(sizes: Int32Array): string {
  const sorted = sizes.toSorted();
  const [fewest, most] = [sorted[0], sorted[sizes.length - 1]];
  return fewest === most ? counted(most, 'row') : `${grouped(fewest)} to ${counted(most, 'row')}`;
}

export function nodesLine({ nodes, data }: Job): string {
  const rows = shardsText(data.shardSizes);
  if (nodes === 1) return `1, with all ${rows}`;
  const partition = data.resolved['data.partition'];
  const names = data.nodeNames ? `: ${listed(data.nodeNames.map(show), 'and', 6)}` : '';
  const rule =
    partition === 'iid'
      ? 'dealt at random'
      : partition === 'natural'
        ? names
          ? `one for each ${data.groupName}${names}`
          : 'as they were generated'
        : `by ${partition}${names}`;
  return `${grouped(nodes)}, with ${rows} each, ${rule}`;
}
