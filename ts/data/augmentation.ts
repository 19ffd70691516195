// The option `data.augment`: its text, and whether it fits the rows. The backends apply it.
import { parseDecimal } from '../support/numbers.js';
import { type Examples, formOf } from './rows/examples.js';
import { type Augmentation, shapeText } from './rows/image.js';
import type { DataSpec } from './spec.js';

/** Reads `none`, or `crop:N` and `flip` with a comma between. Undefined for any other text. */
export function parseAugmentation(text: string): Augmentation | undefined {
  const steps = text
    .toLowerCase()
    .split(',')
    .map((step) => step.trim());
  if (String(steps) === 'none') return { crop: 0, flip: false };
  const flip = steps.includes('flip');
  const crop = parseDecimal(
    steps
      .find((step) => /^crop:\s*\d{1,6}$/.test(step))
      ?.slice(5)
      .trim() ?? '0',
  );
  return steps.length === Number(flip) + Number(crop > 0) ? { crop, flip } : undefined;
}

/** The one spelling that runs store and compare. */
export function augmentationText({ crop, flip }: Augmentation): string {
  return [crop > 0 && `crop:${crop}`, flip && 'flip'].filter(Boolean).join() || 'none';
}

export function augmentationFor(
  { augment = 'none', origins }: DataSpec,
  examples: Examples,
): Augmentation | undefined {
  const augmentation = parseAugmentation(augment);
  if (!augmentation || augment === 'none') return undefined;
  const { image } = formOf(examples);
  if (!image)
    throw origins.error(
      'data.augment',
      `needs rows with a shape, and those of ${examples.name} are flat. Give one with --shape, as in --shape 1,28,28.`,
    );
  const side = Math.min(...image.shape.slice(1));
  if (augmentation.crop >= side)
    throw origins.error(
      'data.augment',
      `crops by ${augmentation.crop}, which could leave nothing of rows of ${shapeText(image.shape)}. Crop by less than ${side}.`,
    );
  return augmentation;
}
