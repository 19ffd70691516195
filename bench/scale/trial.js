// One run on a store, in a fresh process or as each rank. It prints what it measured as a line of JSON.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { train } from 'localsgd';

/** Counts the rows that this process's engine is given, which are all that it can read. */
function countListedRows() {
  const require = createRequire(import.meta.url);
  const load = require('node-gyp-build');
  const counter = { rows: 0 };
  require.cache[require.resolve('node-gyp-build')].exports = (root) => {
    const addon = load(root);
    function Engine(spec, ...rest) {
      counter.rows += spec.rowCount;
      return new addon.Engine(spec, ...rest);
    }
    const bound = (name) => (typeof addon[name] === 'function' ? addon[name].bind(addon) : addon[name]);
    const names = [addon, Object.getPrototypeOf(addon)].flatMap(Object.getOwnPropertyNames);
    return {
      ...Object.fromEntries(
        names.filter((name) => !name.startsWith('__')).map((name) => [name, bound(name)]),
      ),
      Engine,
    };
  };
  return counter;
}

const counter = countListedRows();
const readBytes = () => Number(/rchar: (\d+)/.exec(readFileSync('/proc/self/io', 'utf8'))[1]);
let beganAt;
const { summary, model } = await train(JSON.parse(process.argv[2]), {
  onMetrics() {
    beganAt ??= performance.now() / 1000;
  },
});
const { samples, trainSeconds } = summary;
const weights = createHash('sha256').update(model.weights).digest('hex');
console.log(
  JSON.stringify({
    beganAt,
    rate: samples / trainSeconds,
    weights,
    listedRows: counter.rows,
    readBytes: readBytes(),
  }),
);
