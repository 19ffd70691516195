import test from 'ava';
import { sizeInHeader } from '../../dist/model/files/header-size.js';
import { indices } from '../support/numbers.js';

test('the size that metadata will take is exact', (t) => {
  const columns = indices(200).map((column) => `"größe\\\u0001😀" ${column}`);
  const mean = indices(200).map(Math.sin);
  const value = {
    table: { columns, features: mean.map((fill) => ({ fill })) },
    scaling: { mean },
    none: [],
    ascii: String.fromCharCode(...indices(128)),
    unset: undefined,
    flags: [true, null, -0],
  };
  t.is(sizeInHeader(value), Buffer.byteLength(JSON.stringify(JSON.stringify(value))) - '""'.length);
});
