// Puts the content, the chart library and the page's own code into one file that needs no other.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type { Content } from './content.js';

/** The page may load nothing, whatever a user's text says. */
const POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";
const IMPORT = /^import [^;]* from '([^']+)';\r?\n/gm;

/**
 * A compiled module after those that it imports, all in one scope. So their top-level names must
 * differ, and the page must call nothing that needs a package other than uPlot.
 */
function joinModules(url: URL, seen: Set<string>): string {
  if (seen.has(url.href)) return '';
  seen.add(url.href);
  let imported = '';
  const own = readFileSync(url, 'utf8').replace(IMPORT, (_, specifier: string) => {
    if (specifier.startsWith('.')) imported += joinModules(new URL(specifier, url), seen);
    return '';
  });
  return imported + own;
}

function escaped(text: string): string {
  return text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function pageOf(content: Content): string {
  const uplot = dirname(createRequire(import.meta.url).resolve('uplot/package.json'));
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
${joinModules(new URL('./page/main.js', import.meta.url), new Set())}
</script>
</body>
</html>
`;
}
