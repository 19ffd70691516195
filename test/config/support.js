import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { loadConfig } from 'localsgd/config';
import { python } from '../data/support.js';
import { scratch } from '../support/command.js';

/** The options that are set, as a flat object, and the warnings. */
export async function optionsSet(sources) {
  const warnings = [];
  const onWarning = ({ message }) => warnings.push(message);
  const config = await loadConfig({ env: {}, rcFiles: [], ...sources, onWarning });
  const set = [...config.schema.options.keys()].filter((key) => config.isSet(key));
  return {
    ...Object.fromEntries(set.map((key) => [key, config.get(key)])),
    ...(warnings.length > 0 && { warnings }),
  };
}

export function optionsInFile(t, name, contents, sources = {}) {
  return optionsSet({ file: join(scratch(t, { [name]: contents }), name), ...sources });
}

/** Runs a Python script with the variable `given` set, and returns its variable `answer`. */
export function askPython(script, given) {
  const whole = `import json, sys\ngiven = json.load(sys.stdin)\n${script}\njson.dump(answer, sys.stdout)`;
  return JSON.parse(execFileSync(python, ['-X', 'utf8', '-c', whole], { input: JSON.stringify(given) }));
}
