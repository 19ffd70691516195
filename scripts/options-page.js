// Makes docs/reference/options.md from the option table. Without --write it only checks that the page is current.
import { readFileSync, writeFileSync } from 'node:fs';
import { defaultTextOf } from '../dist/config/flags.js';
import { ownerOf } from '../dist/options/own-options.js';
import { protocolsUsing } from '../dist/options/protocols.js';
import { commandOptions, trainOptions } from '../dist/options/train-options.js';
import { listed } from '../dist/support/wording.js';

const path = new URL('../docs/reference/options.md', import.meta.url);

function row(key, option) {
  const flags = [...(option.flags ?? []), ...Object.keys(option.switches ?? {})].map((flag) => `\`${flag}\``);
  const [byCommand, byApi] = [option, trainOptions.options.get(key)].map(
    (each) => defaultTextOf(each) ?? 'unset',
  );
  const notes = [
    option.help,
    protocolsUsing(key) && `For ${listed(protocolsUsing(key))} only`,
    ownerOf(option) && `For \`--algorithm ${ownerOf(option)}\` only`,
    option.affectsResults === false && 'Not in the hash',
  ];
  const cells = [
    `\`${key}\``,
    flags.join(', '),
    byCommand === byApi ? byCommand : `command: ${byCommand}; API: ${byApi}`,
    option.type.expects,
    `${notes.filter(Boolean).join('. ')}.`,
  ];
  return `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
}

const sections = new Map();
for (const [key, option] of commandOptions.options) {
  const name = key.includes('.') ? key.split('.')[0] : 'The run';
  sections.set(name, [...(sections.get(name) ?? []), row(key, option)]);
}
const page = `<!-- Generated from the option table by \`npm run docs\`. -->

# Options

These are all the options of a run. Each has a key, and the common ones also have flags. For example, you can set \`local.steps\` to 5 with
\`--local-steps 5\`, with \`--opts local.steps 5\`, or as \`{ local: { steps: 5 } }\` in code and config files. \`--opts\` works for any key, and
lists are comma-separated on the command line.

[Configuration](../guides/configuration.md) explains how these sources combine. "Not in the hash" marks an option that is left out of
[the hash of the options that affect results](../guides/configuration.md#the-hash).
${[...sections].map(([name, rows]) => `\n## ${name}\n\n| Key | Flags | Default | Values | Meaning |\n|---|---|---|---|---|\n${rows.join('\n')}\n`).join('')}`;

if (process.argv.includes('--write')) {
  writeFileSync(path, page);
} else if (readFileSync(path, 'utf8') !== page) {
  console.error('docs/reference/options.md is out of date. Run `npm run docs`.');
  process.exit(1);
}
