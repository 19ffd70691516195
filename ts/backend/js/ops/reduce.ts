import type { Kernel, Pass, Wired } from '../graph/pass.js';

/** The sum or the maximum along one axis. As in PyTorch's `amax`, equal maxima share their error. */
export function reduce({ inputs: [input], output, settings: [length, inner, isMaximum] }: Wired): Kernel {
  const placesOf = (to: number): number[] => {
    const first = Math.floor(to / inner) * length * inner + (to % inner);
    return Array.from({ length }, (_, index) => first + index * inner);
  };
  const maximumOf = (places: number[]): number =>
    places.reduce((most, at) => Math.max(most, input.values[at]), -Infinity);
  return {
    forward({ rows }: Pass): void {
      for (let to = 0; to < rows * output.size; to++) {
        const places = placesOf(to);
        output.values[to] = isMaximum
          ? maximumOf(places)
          : places.reduce((total, at) => total + input.values[at], 0);
      }
    },
    backward({ rows }: Pass): void {
      for (let to = 0; to < rows * output.size; to++) {
        const places = placesOf(to);
        const maximum = maximumOf(places);
        const takers = isMaximum ? places.filter((at) => input.values[at] === maximum) : places;
        for (const at of takers) input.errors[at] += output.errors[to] / (isMaximum ? takers.length : 1);
      }
    },
  };
}
