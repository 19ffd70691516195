// The card around a picture, with buttons that save it as an image and its data as CSV.
import { type CsvValue, csvText } from '../../support/csv.js';
import { button, html } from './dom.js';
import { colours, FONT } from './theme.js';
import { colourOf, type LineStyle } from './view.js';

export const PICTURE_HEIGHT = 330;
const IMAGE_MARGIN = 16;
const KEY_HEIGHT = 20;
const KEY_WIDTH = 24;

export interface Picture {
  readonly title: string;
  readonly caption?: string;
  /** Replaces what `into` holds with a canvas or an SVG of its width. */
  draw(into: HTMLElement): void;
  rows(): CsvValue[][];
  /** Set if `rows` has only the drawn points, since the page had no room for the others. */
  readonly hasOnlyDrawnRows?: boolean;
  legend?(): readonly LineStyle[];
}

function download(name: string, blob: Blob): void {
  const href = URL.createObjectURL(blob);
  html('a', { href, download: name.toLowerCase().replaceAll(' ', '-') }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function csvButton(
  title: string,
  rows: () => readonly (readonly CsvValue[])[],
  label: string = 'CSV',
): HTMLElement {
  const save = (): void => download(`${title}.csv`, new Blob([csvText(rows())], { type: 'text/csv' }));
  return button(save, { title: 'Save the data' }, label);
}

async function bitmapOf(drawn: Element): Promise<CanvasImageSource> {
  if (drawn instanceof HTMLCanvasElement) return drawn;
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(drawn))}`;
  await image.decode();
  return image;
}

/** Saves a PNG that includes the title and the legend, so that it can stand alone on a slide. */
async function saveImage(picture: Picture, drawing: HTMLElement): Promise<void> {
  const drawn = drawing.querySelector('canvas, svg') as Element;
  const { width, height } = drawn.getBoundingClientRect();
  const canvas = html('canvas');
  const context = canvas.getContext('2d') as CanvasRenderingContext2D;
  const top = 28;
  context.font = `13px ${FONT}`;
  let [x, y] = [0, top + height + KEY_HEIGHT / 2];
  const keys = (picture.legend?.() ?? []).map((style) => {
    const length = KEY_WIDTH + context.measureText(style.label).width;
    if (x > 0 && x + length > width) [x, y] = [0, y + KEY_HEIGHT];
    const key = { style, x, y };
    x += length + IMAGE_MARGIN;
    return key;
  });

  canvas.width = devicePixelRatio * (width + 2 * IMAGE_MARGIN);
  canvas.height = devicePixelRatio * (y + 2 * IMAGE_MARGIN);
  context.fillStyle = colours().card;
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.scale(devicePixelRatio, devicePixelRatio);
  context.translate(IMAGE_MARGIN, IMAGE_MARGIN);
  context.drawImage(await bitmapOf(drawn), 0, top, width, height);
  context.fillStyle = colours().text;
  context.textBaseline = 'middle';
  context.font = `bold 16px ${FONT}`;
  context.fillText(picture.title, 0, top / 3);
  context.font = `13px ${FONT}`;
  for (const { style, x, y } of keys) {
    context.strokeStyle = colourOf(style);
    context.lineWidth = style.width;
    context.setLineDash(style.dash);
    context.stroke(new Path2D(`M${x} ${y}h${KEY_WIDTH - 6}`));
    context.fillText(style.label, x + KEY_WIDTH, y, width - KEY_WIDTH);
  }
  canvas.toBlob((blob) => blob && download(`${picture.title}.png`, blob));
}

export function cardOf(picture: Picture): { element: HTMLElement; draw(): void } {
  const { title, caption } = picture;
  const drawing = html('div', { class: 'drawing' });
  const element = html(
    'section',
    { class: 'card', 'aria-label': title },
    html(
      'div',
      { class: 'bar' },
      html('h2', {}, title),
      button(() => saveImage(picture, drawing), { title: 'Save as an image' }, 'PNG'),
      picture.hasOnlyDrawnRows
        ? csvButton(`${title} drawn points`, () => picture.rows(), 'CSV of drawn points')
        : csvButton(title, () => picture.rows()),
    ),
    drawing,
    caption && html('p', { class: 'caption' }, caption),
  );
  return { element, draw: () => picture.draw(drawing) };
}
