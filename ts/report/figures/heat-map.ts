// The figure of the partition: a row for each node, with its share of each label and a bar for its number of rows.
import { counted, grouped } from '../../support/wording.js';
import type { Content } from '../content.js';
import type { Drawing } from './layout.js';
import { matrixBlocks } from './matrix.js';

export function heatMapDrawing({
  nodes,
  labels = [],
  shards,
  firstAttacker,
}: NonNullable<Content['holdings']>): Drawing {
  const sizes = shards.map(({ rows }) => rows);
  const [fewest, most] = [Math.min(...sizes), Math.max(...sizes)];
  const hasNames = shards.some(({ name }) => name !== undefined);
  const who = shards.map(
    ({ node, name }) =>
      `node ${node}${name === undefined ? '' : ` (${name})`}${node >= firstAttacker ? ', an attacker' : ''}`,
  );
  const counts = shards.map((shard) => shard.counts ?? []);
  const caption = [
    shards.length < nodes &&
      `Summarized: ${grouped(shards.length)} of ${grouped(nodes)} nodes, evenly spaced, with the smallest and the largest.`,
    `Each node has ${fewest < most ? `${grouped(fewest)} to ` : ''}${counted(most, 'training row')}.`,
    firstAttacker < nodes && 'A star marks an attacker.',
  ];
  return {
    title: labels.length > 0 ? 'Rows and labels per node' : 'Rows per node',
    caption: caption.filter(Boolean).join(' '),
    draw: (sheet) =>
      matrixBlocks(sheet, {
        rowTitle: 'Node',
        rowNames: shards.map(
          ({ node, name }) => `${node >= firstAttacker ? '* ' : ''}${name ?? grouped(node)}`,
        ),
        columnTitle: 'Label',
        columnNames: labels,
        counts,
        scaleTitle: "Share of the node's rows (%)",
        bars: {
          title: 'Rows',
          values: sizes,
          describe: (row) => `${who[row]}: ${counted(sizes[row], 'row')}`,
        },
        describe: (row, column) =>
          `${who[row]}, ${labels[column]}: ${grouped(counts[row][column])} of ${counted(sizes[row], 'row')}`,
      }),
    rows: () => [
      ['node', ...(hasNames ? ['name'] : []), 'rows', ...labels],
      ...shards.map(({ node, name, rows }, at) => [node, ...(hasNames ? [name] : []), rows, ...counts[at]]),
    ],
  };
}
