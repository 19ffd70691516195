import { type Child, html, refill } from './dom.js';

const TOOLTIP_GAP = 14;

export const tooltip: HTMLElement = html('div', { class: 'tip', role: 'tooltip', hidden: '' });

export function hideTooltip(): void {
  tooltip.hidden = true;
}

/** Shows the tooltip beside a point of the window, on the side that has room. */
export function showTooltip(x: number, y: number, ...children: Child[]): void {
  refill(tooltip, ...children);
  tooltip.hidden = false;
  tooltip.style.left = '0';
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const fits = x + TOOLTIP_GAP + width < document.documentElement.clientWidth;
  tooltip.style.left = `${Math.max(fits ? x + TOOLTIP_GAP : x - TOOLTIP_GAP - width, 4)}px`;
  tooltip.style.top = `${Math.max(Math.min(y + TOOLTIP_GAP, innerHeight - height - 4), 4)}px`;
}

/** Shows the `aria-label` of whatever part of a drawing the pointer is on. */
export function showLabelsOnHover(drawing: SVGElement): void {
  drawing.addEventListener('pointermove', ({ target, clientX, clientY }) => {
    const text = (target as Element).closest('svg [aria-label]')?.getAttribute('aria-label');
    if (text) showTooltip(clientX, clientY, text);
    else hideTooltip();
  });
  drawing.addEventListener('pointerleave', hideTooltip);
}
