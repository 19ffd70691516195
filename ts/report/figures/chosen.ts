// The figure of how often a Krum rule chose each node: a bar for each, in another colour for the attackers.
import * as Plot from '@observablehq/plot';
import { counted, grouped, rounded } from '../../support/wording.js';
import type { Chosen } from '../content.js';
import { compact, wholeTick } from './axis.js';
import { framedBlock } from './frame.js';
import { type Drawing, keyBlock } from './layout.js';

const HEIGHT = 180;

export function chosenDrawing({ rule, nodes, firstAttacker, bars }: Chosen): Drawing {
  type Bar = Chosen['bars'][number];
  const isGrouped = bars.length < nodes;
  const describe = ({ first, count, times }: Bar): string =>
    `${count > 1 ? `nodes ${grouped(first)} to ${grouped(first + count - 1)}` : `node ${grouped(first)}`}${first >= firstAttacker ? ' (attacking)' : ''}: ${count > 1 ? `${rounded(times, 3)} times each` : counted(times, 'time')}`;
  const kinds = [
    { label: 'honest', own: bars.filter(({ first }) => first < firstAttacker), colour: 'accent' as const },
    { label: 'attacker', own: bars.filter(({ first }) => first >= firstAttacker), colour: 'alarm' as const },
  ].filter(({ own }) => own.length > 0);
  const most = Math.max(...bars.map(({ times }) => times)) || 1;
  const edges = {
    x1: ({ first, count }: Bar) => first - 0.5 + 0.1 * count,
    x2: ({ first, count }: Bar) => first - 0.5 + 0.9 * count,
    y1: 0,
  };
  return {
    title: 'How often each node was chosen',
    caption: [
      `These are the rounds in which ${rule} took the node's update.`,
      firstAttacker < nodes && 'The attackers stand in the shaded part.',
      isGrouped && 'Summarized: each bar is the mean of consecutive nodes.',
    ]
      .filter(Boolean)
      .join(' '),
    draw: (sheet) => [
      keyBlock(
        sheet,
        kinds.map(({ label, colour }) => ({
          label,
          line: { stroke: sheet.palette[colour], strokeWidth: 8, strokeLinecap: 'butt' },
        })),
      ),
      framedBlock(
        sheet,
        HEIGHT,
        { title: 'Node', span: [-0.5, nodes - 0.5], tick: wholeTick },
        { title: 'Times chosen', span: [0, 1.05 * most], tick: isGrouped ? compact : wholeTick },
        [
          // An attacker that was never chosen has no bar to mark it.
          firstAttacker < nodes
            ? Plot.rect([0], {
                x1: firstAttacker - 0.5,
                x2: nodes - 0.5,
                y1: 0,
                y2: 1.05 * most,
                fill: sheet.palette.alarm,
                fillOpacity: 0.1,
              })
            : null,
          kinds.map(({ own, colour }) =>
            Plot.rect(own, { ...edges, y2: 'times', fill: sheet.palette[colour] }),
          ),
          sheet.isLive
            ? Plot.rect(bars, { ...edges, y2: most, fill: 'transparent', ariaLabel: describe })
            : null,
        ],
      ),
    ],
    rows: () => [
      ['node', ...(isGrouped ? ['nodes'] : []), 'attacks', 'timesChosen'],
      ...bars.map(({ first, count, times }) => [
        first,
        ...(isGrouped ? [count] : []),
        Number(first >= firstAttacker),
        times,
      ]),
    ],
  };
}
