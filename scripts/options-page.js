// Makes docs/reference/options.md from the option table. Without --write it only checks that the page is current.
import { readFileSync, writeFileSync } from 'node:fs';
import { defaultTextOf } from '../dist/config/flags.js';
import { protocolsUsing } from '../dist/config/in-force.js';
import { commandOptions, trainOptions } from '../dist/config/train-options.js';

const path = new URL('../docs/reference/options.md', import.meta.url);

function row(key, option) {
  const flags = [...(option.flags ?? []), ...Object.keys(option.switches ?? {})].map((flag) => `\`${flag}\``);
  const [byCommand, byApi] = [option, trainOptions.options.get(key)].map(
    (each) => defaultTextOf(each) ?? 'unset',
  );
  const notes = [
    option.help,
    protocolsUsing(key) && `For ${protocolsUsing(key).join(' and ')} only`,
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

The key \`local.steps\` is \`{ local: { steps } }\` in code and config files. Any key can be set on the command line with
\`--opts KEY VALUE\`, and lists are comma-separated there. [Configuration](../guides/configuration.md) explains the layers and the hash.
${[...sections].map(([name, rows]) => `\n## ${name}\n\n| Key | Flags | Default | Values | Meaning |\n|---|---|---|---|---|\n${rows.join('\n')}\n`).join('')}`;

if (process.argv.includes('--write')) {
  writeFileSync(path, page);
} else if (readFileSync(path, 'utf8') !== page) {
  console.error('docs/reference/options.md is out of date. Run `npm run docs`.');
  process.exit(1);
}
