// The sliding window that convolutions and poolings share.
import { type OptionType, types } from '../../config/types.js';
import { product, shapeText } from '../../data/rows/image.js';
import { grouped } from '../../support/wording.js';
import type { Shape } from '../architecture.js';
import { type WindowAxis, windowSettings } from '../operations.js';
import { LayerProblem } from './kind.js';

/** One number for both axes, or `[down, across]`. */
export type Pair = number | readonly [number, number];

export type Axes = 1 | 2;

const LONGEST = 2 ** 16;
/** The engine indexes a padded image with 32 bits. */
const MOST_PADDED_VALUES = 2 ** 30;

/** A number, or for two axes also a pair of them. A pair of equal numbers is read as that number. */
export function perAxis(axes: Axes, min: number): OptionType<Pair> {
  const one = types.integer({ min, max: LONGEST });
  return {
    expects: axes === 1 ? one.expects : `${one.expects}, or a pair of them`,
    parse(raw: unknown): Pair | undefined {
      if (!Array.isArray(raw)) return one.parse(raw);
      const [first, last] = [one.parse(raw[0]), one.parse(raw.at(-1))];
      if (raw.length !== axes || first === undefined || last === undefined) return undefined;
      return first === last ? first : [first, last];
    },
  };
}

export interface WindowSettings {
  readonly kernel: Pair;
  readonly stride: Pair;
  readonly padding: Pair | 'same';
  readonly dilation?: Pair;
}

const POINT: WindowAxis = { size: 1, stride: 1, padding: 0, dilation: 1 };

function axisOf({ kernel, stride, padding, dilation = 1 }: WindowSettings, axis: number): WindowAxis {
  const along = (pair: Pair): number => (typeof pair === 'number' ? pair : pair[axis]);
  const own = { size: along(kernel), stride: along(stride), dilation: along(dilation) };
  if (padding !== 'same') return { ...own, padding: along(padding) };
  const half = (own.dilation * (own.size - 1)) / 2;
  if (own.stride !== 1 || !Number.isInteger(half))
    throw new LayerProblem('has the padding same, which needs a stride of 1 and a kernel of odd size');
  return { ...own, padding: half };
}

/** Gives the window along each axis, the sizes of the output after its channels, and the operation's settings. */
export function slideWindow(
  settings: WindowSettings,
  input: Shape,
  axes: Axes,
): { window: WindowAxis[]; sizes: number[]; settings: number[] } {
  if (input.length !== axes + 1) {
    const form = axes === 1 ? 'channels×length' : 'channels×height×width';
    throw new LayerProblem(
      `got ${shapeText(input)}${input.length === 1 ? ' flat values' : ''}, and needs ${form}${input.length === 1 ? '' : ` (--shape ${axes === 1 ? 'C,L' : 'C,H,W'} lays the rows out so)`}`,
    );
  }
  const window = input.slice(1).map((_, axis) => axisOf(settings, axis));
  const padded = [input[0], ...window.map(({ padding }, axis) => input[axis + 1] + 2 * padding)];
  if (product(padded) > MOST_PADDED_VALUES)
    throw new LayerProblem(
      `would pad its input to ${shapeText(padded)}, and the limit is ${grouped(MOST_PADDED_VALUES)} values`,
    );
  const least = window.map(({ size, padding, dilation }) => dilation * (size - 1) + 1 - 2 * padding);
  const sizes = window.map(({ stride }, axis) => Math.floor((input[axis + 1] - least[axis]) / stride) + 1);
  if (sizes.some((size) => size < 1)) {
    const needed = [input[0], ...least.map((size) => Math.max(size, 1))];
    throw new LayerProblem(`got ${shapeText(input)}, and its kernel needs at least ${shapeText(needed)}`);
  }
  return { window, sizes, settings: windowSettings(axes === 1 ? POINT : window[0], window[axes - 1]) };
}
