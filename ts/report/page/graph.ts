// Draws the communication graph: vertices on a circle, around a hub if there is one.

import { firstNodeOf } from '../../run/persistence/nodes-format.js';
import type { CsvValue } from '../../support/csv.js';
import { grouped, rounded } from '../../support/wording.js';
import type { Network } from '../content.js';
import { PICTURE_HEIGHT, type Picture } from './card.js';
import { svg } from './dom.js';
import { colours, FONT } from './theme.js';
import { showLabelsOnHover } from './tooltip.js';

/** With more edges than this, their numbers are shown only on hover. */
const FEW_EDGES = 15;
const FEW_VERTICES = 24;

/** A directed edge, with its probability or weight and its count of contacts. */
interface Link {
  readonly from: number;
  readonly to: number;
  value?: number;
  count?: number;
}

type Place = readonly [x: number, y: number];

interface Meaning {
  readonly value: string;
  readonly caption: string;
  /** The end of a link that receives, where sending may go one way. */
  readonly receiver?: 'from' | 'to';
}

const MEANINGS: Readonly<Record<string, Meaning>> = {
  gossip: {
    value: 'probability',
    caption: 'An edge has the probability that one end picks the other, and their count of contacts.',
  },
  mesh: {
    value: 'weight',
    caption: "An edge has the weight that one end gives to the other's model.",
    receiver: 'from',
  },
  push: {
    value: 'weight',
    caption: 'An edge has the part of its model that one end sends to the other.',
    receiver: 'to',
  },
  server: {
    value: 'probability',
    caption: 'An edge has the probability that the server draws the node in a round.',
  },
};

function linksOf({ arcs = [], contacts }: Network): Link[] {
  const links = new Map<string, Link>();
  const linkOf = (from: number, to: number): Link => {
    const link = links.get(`${from},${to}`) ?? { from, to, count: contacts && 0 };
    links.set(`${from},${to}`, link);
    return link;
  };
  for (const [from, to, value] of arcs) linkOf(from, to).value = value;
  for (const [from, to, count] of contacts ?? []) linkOf(from, to).count = count;
  return [...links.values()];
}

/** Groups the links into undirected edges. In each, the link from the lower vertex comes first. */
function edgesOf(links: readonly Link[]): Link[][] {
  const edges = new Map<string, Link[]>();
  for (const link of links.filter(({ from, to }) => from !== to).sort((a, b) => a.from - b.from)) {
    const key = [link.from, link.to].sort((a, b) => a - b).join();
    edges.set(key, [...(edges.get(key) ?? []), link]);
  }
  return [...edges.values()];
}

/** A triangle on the line from `start` to `end`, whose tip stops `gap` short of the end. */
function arrowhead([x0, y0]: Place, [x1, y1]: Place, gap: number, size: number): string {
  const length = Math.hypot(x1 - x0, y1 - y0);
  const [dx, dy] = [(x1 - x0) / length, (y1 - y0) / length];
  const corner = (back: number, aside: number): Place => [
    x1 - back * dx - aside * dy,
    y1 - back * dy + aside * dx,
  ];
  return `M${corner(gap, 0)}L${corner(gap + size, 0.4 * size)}L${corner(gap + size, -0.4 * size)}z`;
}

export class GraphPicture implements Picture {
  readonly title: string = 'Graph';
  readonly caption: string;
  private readonly network: Network;
  private readonly links: readonly Link[];
  private readonly edges: readonly Link[][];
  private readonly valueName: string;
  /** Set if some edge carries models one way only, so that edges need arrows. */
  private readonly receiver: Meaning['receiver'];

  constructor(network: Network) {
    const { protocol, pushes, nodes, blocks, note } = network;
    const meaning = MEANINGS[pushes ? 'push' : protocol] ?? MEANINGS.gossip;
    this.network = network;
    this.links = linksOf(network);
    this.edges = edgesOf(this.links);
    this.valueName = meaning.value;
    this.receiver = this.edges.some(({ length }) => length === 1) ? meaning.receiver : undefined;
    this.caption = [
      blocks < nodes &&
        `Summarized: the ${grouped(nodes)} nodes are drawn as ${blocks} blocks of consecutive ones, with means over a block's nodes.`,
      meaning.caption,
      this.receiver && 'An arrow points at the node that receives.',
      this.edges.length > FEW_EDGES
        ? 'Hover for the numbers.'
        : protocol !== 'server' && 'Hover for each direction.',
      note,
    ]
      .filter(Boolean)
      .join(' ');
  }

  rows(): CsvValue[][] {
    const hasCounts = this.network.contacts !== undefined;
    return [
      ['from', 'to', this.valueName, ...(hasCounts ? ['count'] : [])],
      ...this.links.map(({ from, to, value, count }) => [
        this.nameOf(from),
        this.nameOf(to),
        value,
        ...(hasCounts ? [count] : []),
      ]),
    ];
  }

  draw(into: HTMLElement): void {
    const { blocks, nodes, protocol } = this.network;
    const { accent, card, text, muted, rule } = colours();
    const [width, height] = [into.clientWidth, PICTURE_HEIGHT];
    const vertices = protocol === 'server' ? blocks + 1 : blocks;
    const hub = this.hubAmong(vertices);
    const rim = hub === undefined ? vertices : vertices - 1;
    const isRoomy = rim <= FEW_VERTICES && blocks === nodes;
    const inset = isRoomy ? 18 : 26;
    const [across, down] = [Math.min(width / 2 - (isRoomy ? 30 : 50), 0.6 * height), height / 2 - inset];
    const placeOf = (vertex: number, outwards: number = 0): Place => {
      if (vertex === hub) return [width / 2, height / 2];
      const angle = (2 * Math.PI * (vertex - Number(vertex > (hub ?? Infinity)))) / rim;
      return [
        width / 2 + (across + 2 * outwards) * Math.sin(angle),
        height / 2 - (down + outwards) * Math.cos(angle),
      ];
    };
    const caption = ([x, y]: Place, words: string, fill: string): SVGElement =>
      svg('text', { x, y, dy: '.35em', fill, 'pointer-events': 'none' }, words);
    const tag = ([x, y]: Place, words: readonly string[]): SVGElement => {
      const [wide, tall] = [8 + 6.4 * Math.max(...words.map(({ length }) => length)), 4 + 13 * words.length];
      const box = {
        x: x - wide / 2,
        y: y - tall / 2,
        width: wide,
        height: tall,
        rx: 5,
        fill: card,
        stroke: rule,
      };
      const rows = words.map((row, at) => caption([x, box.y + 8.5 + 13 * at], row, text));
      return svg('g', { 'font-size': 11, 'pointer-events': 'none' }, svg('rect', box), ...rows);
    };

    const radius = isRoomy ? 13 : Math.max(Math.min(300 / rim, 6), 2);
    const arrowOf = (link: Link): SVGElement => {
      const [sender, receiver] = this.endsOf(link);
      const d = arrowhead(placeOf(sender), placeOf(receiver), radius + 1, isRoomy ? 10 : 6);
      return svg('path', { class: 'arrow', d, fill: accent });
    };

    const strengthOf = (edge: readonly Link[]): number =>
      edge.reduce((total, { count, value }) => total + (count ?? value ?? 0), 0);
    const strongest = Math.max(...this.edges.map(strengthOf)) || 1;
    const density = Math.min(1, 7 / Math.sqrt(this.edges.length));
    const lines = this.edges.map((edge) => {
      const fraction = strengthOf(edge) / strongest;
      const d = `M${placeOf(edge[0].from)}L${placeOf(edge[0].to)}`;
      return svg(
        'g',
        { 'aria-label': edge.map((link) => this.describe(link)).join('\n') },
        svg('path', { d, stroke: 'transparent', 'stroke-width': 12 * density }),
        svg('path', {
          d,
          stroke: fraction > 0 ? accent : muted,
          'stroke-width': 0.75 + 2.5 * fraction * density,
          'stroke-opacity': (0.25 + 0.45 * fraction) * Math.max(density, 0.3),
        }),
        ...(this.receiver ? edge.map(arrowOf) : []),
      );
    });
    const numbers = (this.edges.length <= FEW_EDGES ? this.edges : []).map((edge) => {
      const [[x0, y0], [x1, y1]] = [placeOf(edge[0].from), placeOf(edge[0].to)];
      // Edges through the centre would all have their labels there, so those are moved along the edge.
      const isDiameter = hub === undefined && rim > 2 && 2 * Math.abs(edge[0].from - edge[0].to) === rim;
      const along = isDiameter ? 0.36 : hub === edge[0].from ? 0.56 : 0.5;
      const values = new Set(edge.flatMap(({ value }) => (value === undefined ? [] : rounded(value, 2))));
      const count = edge[0].count === undefined ? '' : `${grouped(strengthOf(edge))}×`;
      const words = [[...values].join(' / '), count].filter(Boolean);
      return tag([x0 + along * (x1 - x0), y0 + along * (y1 - y0)], words);
    });
    const dots = Array.from({ length: vertices }, (_, vertex) => {
      const [cx, cy] = placeOf(vertex);
      const isServer = vertex === blocks;
      const r = isServer ? 24 : radius;
      const inner = this.links.filter(({ from, to }) => from === vertex && to === vertex);
      const name = isServer ? 'server' : grouped(firstNodeOf(vertex, nodes, blocks));
      const isNamedOutside = vertex !== hub && vertex % Math.ceil(rim / 10) === 0;
      return svg(
        'g',
        { 'aria-label': [this.nameOf(vertex), ...inner.map((link) => this.describe(link))].join('\n') },
        svg('circle', { cx, cy, r, fill: accent, stroke: card, 'stroke-width': r > 4 ? 2 : 0 }),
        isRoomy || isServer
          ? caption([cx, cy], name, card)
          : isNamedOutside && caption(placeOf(vertex, 15), name, muted),
      );
    });
    const style = { 'font-family': FONT, 'font-size': 12, 'text-anchor': 'middle' };
    const drawing = svg('svg', { width, height, ...style }, ...lines, ...dots, ...numbers);
    showLabelsOnHover(drawing);
    into.replaceChildren(drawing);
  }

  /** The vertex to draw in the middle: the server, or a star's centre. */
  private hubAmong(vertices: number): number | undefined {
    if (this.network.protocol === 'server') return this.network.blocks;
    const [{ from = 0, to = 0 } = {}] = this.edges[0] ?? [];
    const isHub = (vertex: number): boolean =>
      this.edges.every(([link]) => link.from === vertex || link.to === vertex);
    return vertices > 3 && this.edges.length === vertices - 1 ? [from, to].find(isHub) : undefined;
  }

  private nameOf(vertex: number): string {
    const { nodes, blocks } = this.network;
    if (vertex === blocks) return 'server';
    const [first, last] = [firstNodeOf(vertex, nodes, blocks), firstNodeOf(vertex + 1, nodes, blocks) - 1];
    return first === last ? `node ${first}` : `nodes ${first} to ${last}`;
  }

  /** A link's ends, in the direction of its arrow if it has one. */
  private endsOf({ from, to }: Link): [number, number] {
    return this.receiver === 'from' ? [to, from] : [from, to];
  }

  private describe(link: Link): string {
    const { value, count } = link;
    const [from, to] = this.endsOf(link);
    const parts = [
      value !== undefined && `${this.valueName} ${rounded(value, 3)}`,
      count !== undefined && `count ${grouped(count)}`,
    ];
    const ends = from === to ? 'among themselves' : `${this.nameOf(from)} → ${this.nameOf(to)}`;
    return `${ends}: ${parts.filter(Boolean).join(', ')}`;
  }
}
