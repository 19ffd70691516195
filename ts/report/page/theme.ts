export const FONT =
  '-apple-system, BlinkMacSystemFont, "Segoe UI", Roboto, "Liberation Sans", Arial, sans-serif';

const LIGHT = {
  page: '#f5f6f8',
  card: '#ffffff',
  text: '#171c26',
  muted: '#5b6577',
  rule: '#e3e6ec',
  accent: '#1f5fd6',
  alarm: '#b42318',
};
const DARK: typeof LIGHT = {
  page: '#0e1117',
  card: '#171b24',
  text: '#e9ecf2',
  muted: '#9aa4b5',
  rule: '#2a303d',
  accent: '#6ea4ff',
  alarm: '#ff8a80',
};
const LIGHT_LINES = ['#1f5fd6', '#e8710a', '#0f9468', '#d1345b', '#8250df', '#0a9bbd', '#a17c00', '#d455b8'];
const DARK_LINES = ['#6ea4ff', '#ffa04d', '#3fd29c', '#ff7093', '#b794ff', '#4fd1ee', '#e3c341', '#f595e0'];

export const systemDarkness: MediaQueryList = matchMedia('(prefers-color-scheme: dark)');
let isFlipped = false;

function isDark(): boolean {
  return systemDarkness.matches !== isFlipped;
}

export function flipTheme(): void {
  isFlipped = !isFlipped;
}

/** Returns plain colours rather than CSS variables, since canvases and saved images need them too. */
export function colours(): typeof LIGHT {
  return isDark() ? DARK : LIGHT;
}

export function lineColour(index: number): string {
  // Beyond the palette, hues step by the golden angle, which keeps neighbouring lines distinct.
  return (
    (isDark() ? DARK_LINES : LIGHT_LINES)[index] ??
    `hsl(${Math.round(index * 137.5) % 360} 45% ${isDark() ? 68 : 42}%)`
  );
}

export function applyTheme(): void {
  const { style } = document.documentElement;
  for (const [name, colour] of Object.entries(colours())) style.setProperty(`--${name}`, colour);
  style.colorScheme = isDark() ? 'dark' : 'light';
}
