// Config files as text. Each parser loads only when a file needs it, to keep the command's start short.
import { extname } from 'node:path';
import type { Node as JsonNode, ParseError } from 'jsonc-parser';
import { LocalSgdError, messageOf } from '../support/errors.js';
import { requireDependency } from '../support/package.js';
import { show } from '../support/wording.js';

export type Format = 'json' | 'yaml' | 'toml' | 'ini';

const yaml = (): typeof import('yaml') => requireDependency('yaml');

const FORMATS = new Map<string, Format>([
  ['.json', 'json'],
  ['.jsonc', 'json'],
  ['.yaml', 'yaml'],
  ['.yml', 'yaml'],
  ['.toml', 'toml'],
  ['.ini', 'ini'],
  ['.cfg', 'ini'],
]);

export function formatOf(path: string): Format | undefined {
  return /^\..*rc$/.test(path.split(/[/\\]/).pop() ?? '') ? 'ini' : FORMATS.get(extname(path).toLowerCase());
}

/** JSON.parse would silently drop the first of two sections with one name. */
function repeatedKey(node: JsonNode): JsonNode | undefined {
  const children = node.children ?? [];
  const seen = new Set<string>();
  const keys =
    node.type === 'object' ? children.flatMap((property) => property.children?.slice(0, 1) ?? []) : [];
  return (
    keys.find(({ value }) => seen.has(value) || !seen.add(value)) ?? children.map(repeatedKey).find(Boolean)
  );
}

/** With comments and trailing commas. */
async function parseJson(text: string): Promise<unknown> {
  const { parseTree, getNodeValue, printParseErrorCode } =
    requireDependency<typeof import('jsonc-parser')>('jsonc-parser');
  const refuse = (problem: string, offset: number): never => {
    const lines = text.slice(0, offset).split('\n');
    throw new Error(`${problem} at line ${lines.length}, column ${lines[lines.length - 1].length + 1}`);
  };
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  for (const { error, offset } of errors)
    refuse(
      printParseErrorCode(error)
        .replace(/\B[A-Z]/g, ' $&')
        .toLowerCase(),
      offset,
    );
  const repeated = tree && repeatedKey(tree);
  if (repeated) refuse(`the key ${show(repeated.value)} is repeated`, repeated.offset);
  return tree && getNodeValue(tree);
}

async function parseToml(text: string): Promise<unknown> {
  const { parse, TomlError } = await import('smol-toml');
  try {
    return parse(text);
  } catch (problem) {
    if (!(problem instanceof TomlError)) throw problem;
    const reason = problem.message.split('\n')[0].replace(/^Invalid TOML document: /, '');
    throw new Error(`${reason} at line ${problem.line}, column ${problem.column}`);
  }
}

export function syntaxFailure(path: string, format: Format, cause: unknown): LocalSgdError {
  // A parser that is missing is not the file's fault.
  if (cause instanceof LocalSgdError && cause.code === 'BACKEND_UNAVAILABLE') return cause;
  const reason = messageOf(cause).split('\n')[0].replace(/:$/, '');
  return new LocalSgdError('INVALID_OPTION', `${path} is not valid ${format.toUpperCase()}: ${reason}.`, {
    cause,
  });
}

/** An empty document is an empty object. */
export async function parseTree(text: string, format: Exclude<Format, 'ini'>): Promise<unknown> {
  if (format === 'json') return (await parseJson(text)) ?? {};
  if (format === 'toml') return parseToml(text);
  return yaml().parse(text, { logLevel: 'error', merge: true }) ?? {};
}

export async function stringifyTree(
  tree: Record<string, unknown>,
  format: Exclude<Format, 'ini'>,
): Promise<string> {
  if (format === 'json') return `${JSON.stringify(tree, null, 2)}\n`;
  if (format === 'toml') return `${(await import('smol-toml')).stringify(tree).trimEnd()}\n`;
  return yaml().stringify(tree, { aliasDuplicateObjects: false });
}
