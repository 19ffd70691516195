// The report's page becomes one script, which finds uPlot as a global. Tree shaking must drop every import of
// Node's.
import { join } from 'node:path';
import { rollup } from 'rollup';
import { dist, leaveDependencies } from './shared.js';

const uplotAsGlobal = {
  name: 'uplot-as-global',
  resolveId: (id) => (id === 'uplot' ? '\0uplot' : null),
  load: (id) => (id === '\0uplot' ? 'export default globalThis.uPlot;' : null),
};
const page = await rollup({
  input: join(dist, 'report/page/main.js'),
  plugins: [uplotAsGlobal, leaveDependencies],
  treeshake: { moduleSideEffects: false },
});
const [{ imports }] = (await page.write({ file: join(dist, 'report/page.js') })).output;
if (imports.length > 0) throw new Error(`A report's page cannot import ${imports.join(', ')}.`);
