// Puts the content, the chart library and the page's own code into one file that needs no other.
// scripts/bundle/page.js has joined the modules of page/ into dist/report/page.js.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { sum } from '../support/numbers.js';
import { dependencyFolder, packageFile, requireBuiltIn } from '../support/package.js';
import { grouped } from '../support/wording.js';
import type { Content } from './content.js';
import { lengthOf, thinned } from './curves.js';
import { emptied, packedNumbers } from './packing.js';

/** The page may load nothing, whatever a user's text says. */
const POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";
const MOST_BYTES = 2e6;
/** More numbers than this never compress enough to fit, so it is not tried. */
const MOST_PACKED_NUMBERS = 1e6;
function escaped(text: string): string {
  return text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
}

function htmlOf(content: Content): string {
  const uplot = dependencyFolder('uplot');
  const fromUplot = (path: string): string => readFileSync(join(uplot, path), 'utf8');
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<link rel="icon" href="data:,">
<title>${escaped(content.title)}</title>
<style>${fromUplot('dist/uPlot.min.css')}</style>
</head>
<body>
<noscript><p>${escaped(content.outcome)}</p><p>The charts need JavaScript.</p></noscript>
<script type="application/json" id="content">${JSON.stringify(content).replaceAll('<', '\\u003c')}</script>
<script>
/* uPlot: ${fromUplot('LICENSE')} */
${fromUplot('dist/uPlot.iife.min.js')}
</script>
<script type="module">
${readFileSync(packageFile('dist/report/page.js'), 'utf8')}
</script>
</body>
</html>
`;
}

/**
 * Returns the whole HTML file. Charts draw thinned curves, but the page keeps every point for its CSV as long as
 * they fit.
 */
export function pageOf(content: Content): string {
  const { traces, notes } = content;
  const drawn = traces.map((trace) => ({ ...trace, curves: thinned(trace.curves, traces.length) }));
  const [all, kept] = [traces, drawn].map((list) => sum(list.map(({ curves }) => lengthOf(curves))));
  if (all === kept) return htmlOf(content);
  const note = `Summarized: ${grouped(kept)} of ${grouped(all)} evaluations are drawn, and the shading reaches the lowest and the highest of those between them.`;
  const numbers = packedNumbers(traces);
  if (numbers.length <= MOST_PACKED_NUMBERS) {
    const { deflateSync } = requireBuiltIn<typeof import('node:zlib')>('node:zlib');
    const packed = deflateSync(numbers).toString('base64');
    const page = htmlOf({
      ...content,
      traces: traces.map(emptied),
      packed,
      notes: [...notes, `${note} CSV has them all.`],
    });
    if (Buffer.byteLength(page) < MOST_BYTES) return page;
  }
  const rest = 'All of them would not fit in this page; metrics.jsonl has them.';
  return htmlOf({ ...content, traces: drawn, isThinned: true, notes: [...notes, `${note} ${rest}`] });
}
