import { type Child, html, refill } from './dom.js';

const TIP_GAP = 14;

export const tip: HTMLElement = html('div', { class: 'tip', role: 'tooltip', hidden: '' });

export function hideTip(): void {
  tip.hidden = true;
}

/** Beside a point of the window, on the side that has room. */
export function showTip(x: number, y: number, ...children: Child[]): void {
  refill(tip, ...children);
  tip.hidden = false;
  tip.style.left = '0';
  const { offsetWidth: width, offsetHeight: height } = tip;
  const fits = x + TIP_GAP + width < document.documentElement.clientWidth;
  tip.style.left = `${Math.max(fits ? x + TIP_GAP : x - TIP_GAP - width, 4)}px`;
  tip.style.top = `${Math.max(Math.min(y + TIP_GAP, innerHeight - height - 4), 4)}px`;
}

/** Shows the `aria-label` of whatever part of a drawing the pointer is on. */
export function showLabelsOnHover(drawing: SVGElement): void {
  drawing.addEventListener('pointermove', ({ target, clientX, clientY }) => {
    const text = (target as Element).closest('svg [aria-label]')?.getAttribute('aria-label');
    if (text) showTip(clientX, clientY, text);
    else hideTip();
  });
  drawing.addEventListener('pointerleave', hideTip);
}
