// Loads a user's algorithm from its module. That runs the user's code, so only the option `algorithm` may lead here.
import { messageOf } from '../../support/errors.js';
import { reasonOf } from '../../support/files.js';
import { isRecord } from '../../support/numbers.js';
import { listed } from '../../support/wording.js';
import { type Algorithm, algorithmOf } from '../interface/definition.js';
import { callersLine, mistake, nearPath } from '../interface/mistakes.js';
import { importFresh } from './fresh-import.js';
import { importFailure } from './import-failure.js';
import { fingerprintOfSources, type Source, sourcesOf } from './sources.js';

export interface AlgorithmModule {
  readonly definition: Algorithm;
  readonly fingerprint: string;
}

function definitionIn(exported: Record<string, unknown>, file: string): Algorithm {
  // A module that was compiled to CommonJS holds its default export one level down.
  const found = isRecord(exported.default) && exported.default.__esModule ? exported.default : exported;
  const definition = found.default;
  const isEmpty = isRecord(definition) && Object.keys(definition).length === 0;
  if (definition === undefined || isEmpty) {
    const names = Object.keys(found).filter((name) => !['default', 'module.exports'].includes(name));
    const others = names.length > 0 ? `, only ${listed(names)}` : '';
    throw mistake(
      `It has no default export${others}. Write \`export default defineAlgorithm({ … })\`.`,
      file,
    );
  }
  try {
    return algorithmOf(definition, () => Object(definition).definedAt ?? file);
  } catch (problem) {
    // The mistake is in the module, and not in the program that names it.
    throw mistake(messageOf(problem).replace(`${callersLine()}: `, ''), file);
  }
}

/** @param refuse Throws the error for a file that cannot be read, given the words after the option's name. */
export async function loadAlgorithm(
  path: string,
  refuse: (problem: string) => never,
): Promise<AlgorithmModule> {
  const read = (): Source[] => {
    try {
      return sourcesOf(path);
    } catch (cause) {
      return refuse(`is ${path}, which cannot be read: ${reasonOf(cause)}.`);
    }
  };
  const sources = read();
  const fingerprint = fingerprintOfSources(sources);
  const exported = await importFresh(sources).catch((problem) => {
    throw importFailure(problem, sources);
  });
  if (fingerprintOfSources(read()) !== fingerprint)
    throw mistake('It changed while it was being imported. Start again.', nearPath(path));
  return { definition: definitionIn(exported, nearPath(path)), fingerprint };
}
