// `npm run bench:scale [-- nodes memory speed disk ranks]`: very many nodes, and more rows than memory should hold.
// It writes up to 26 GB in the system's temporary folder.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { printMachine } from '../support.js';
import { manyNodes } from './nodes.js';
import { disk, memory, ranks, speed } from './rows.js';

const PARTS = { nodes: manyNodes, memory, speed, disk, ranks };

const wanted = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS);
const unknown = wanted.find((name) => !Object.hasOwn(PARTS, name));
if (unknown) throw new Error(`There is no part ${unknown}; the parts are ${Object.keys(PARTS).join(', ')}.`);

printMachine();
const folder = mkdtempSync(join(tmpdir(), 'localsgd-bench-'));
process.on('exit', () => rmSync(folder, { recursive: true }));
for (const name of wanted) await PARTS[name](folder);
