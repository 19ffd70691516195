// Parses and writes JSON, YAML and TOML. Each parser is loaded only when a file needs it, to keep start-up short.
import { extname } from 'node:path';
import type { Node as JsonNode, ParseError } from 'jsonc-parser';
import { LocalSgdError, messageOf } from '../../support/errors.js';
import { firstRepeat, isRecord } from '../../support/numbers.js';
import { requireDependency } from '../../support/package.js';
import { show } from '../../support/wording.js';
import { literal } from '../literal.js';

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

/** Finds a key that an object has twice. Parsing alone would silently drop the first of the two values. */
function repeatedKey(node: JsonNode): JsonNode | undefined {
  const children = node.children ?? [];
  const keys =
    node.type === 'object' ? children.flatMap((property) => property.children?.slice(0, 1) ?? []) : [];
  return firstRepeat(keys, ({ value }) => value) ?? children.map(repeatedKey).find(Boolean);
}

function keepSpellings(node: JsonNode, text: string): void {
  if (node.type === 'number')
    Object.assign(node, { value: literal(node.value, text.slice(node.offset, node.offset + node.length)) });
  for (const child of node.children ?? []) keepSpellings(child, text);
}

/** Accepts comments and trailing commas. */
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
  if (tree) keepSpellings(tree, text);
  return tree && getNodeValue(tree);
}

/** A string, a comment, or a bare word with the `=` that makes it a key. */
const TOML_TOKEN =
  /"""(?:\\.|[^\\])*?"{3,5}|'''.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|#[^\n]*|[\w.:+-]+(?:[ \t]*=)?/gs;
const TOML_NUMBER = /^[+-]?(?:inf|nan|0[xob]\w+|[\d_]+(?:\.[\d_]+)?(?:[eE][+-]?[\d_]+)?)$/;

/** Gives each number in `tree` its spelling from `quoted`, which is the same tree with its numbers as text. */
function withSpellings(tree: unknown, quoted: unknown): unknown {
  if (typeof quoted === 'string') return literal(tree, quoted);
  if (Array.isArray(tree) && Array.isArray(quoted))
    return tree.map((item, at) => withSpellings(item, quoted[at]));
  if (!isRecord(tree) || !isRecord(quoted)) return tree;
  return Object.fromEntries(
    Object.entries(tree).map(([name, item]) => [name, withSpellings(item, quoted[name])]),
  );
}

async function parseToml(text: string): Promise<unknown> {
  const { parse, TomlError } = await import('smol-toml');
  try {
    const tree = parse(text);
    // The parser does not tell how a number was written, so it reads the text again with each in quotes.
    const quoted = text.replace(TOML_TOKEN, (token) => (TOML_NUMBER.test(token) ? `"${token}"` : token));
    return withSpellings(tree, parse(quoted));
  } catch (problem) {
    if (!(problem instanceof TomlError)) throw problem;
    const reason = problem.message.split('\n')[0].replace(/^Invalid TOML document: /, '');
    throw new Error(`${reason} at line ${problem.line}, column ${problem.column}`);
  }
}

function parseYaml(text: string): unknown {
  const { parseDocument, visit } = yaml();
  const document = parseDocument(text, { logLevel: 'error', merge: true, stringKeys: true });
  if (document.errors.length > 0) throw document.errors[0];
  visit(document, {
    Scalar(_, node) {
      node.value = literal(node.value, node.source ?? '');
    },
    Alias(_, node, ancestors) {
      const anchored = node.resolve(document);
      if (ancestors.some((outer) => outer === anchored))
        throw new Error(`the alias *${node.source} stands inside its own anchor`);
    },
  });
  return document.toJS();
}

/** Quotes the line that a parser's error points to, and names any invisible character in it. */
function quotedLine(reason: string, text: string): string {
  const line = text.split('\n')[Number(/at line (\d+), column \d+$/.exec(reason)?.[1]) - 1];
  if (!line?.trim()) return '';
  const unseen = /[^\S \t]|\p{Cf}/u.exec(line)?.[0].codePointAt(0);
  const code = unseen?.toString(16).toUpperCase().padStart(4, '0');
  return `: ${show(line.trim())}${code ? `, which holds the invisible character U+${code}` : ''}`;
}

export function syntaxFailure(path: string, text: string, format: Format, cause: unknown): LocalSgdError {
  // A parser that is missing is not the file's fault.
  if (cause instanceof LocalSgdError && cause.code === 'BACKEND_UNAVAILABLE') return cause;
  const first = messageOf(cause).split('\n')[0].replace(/:$/, '');
  const reason = first + quotedLine(first, text);
  return new LocalSgdError('INVALID_OPTION', `${path} is not valid ${format.toUpperCase()}: ${reason}.`, {
    cause,
  });
}

/** An empty document is an empty object. Numbers keep their spelling, for `parseLiterals`. */
export async function parseTree(text: string, format: Exclude<Format, 'ini'>): Promise<unknown> {
  if (format === 'json') return (await parseJson(text)) ?? {};
  if (format === 'toml') return parseToml(text);
  return parseYaml(text) ?? {};
}

export async function stringifyTree(
  tree: Record<string, unknown>,
  format: Exclude<Format, 'ini'>,
): Promise<string> {
  if (format === 'json') return `${JSON.stringify(tree, null, 2)}\n`;
  if (format === 'toml') return `${(await import('smol-toml')).stringify(tree).trimEnd()}\n`;
  // Text that YAML 1.1 would take for something else, such as `no` or `<<`, goes in quotes.
  return yaml().stringify(tree, { aliasDuplicateObjects: false, compat: 'yaml-1.1' });
}
