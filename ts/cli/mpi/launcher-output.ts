// When a rank exits with a code other than 0, Open MPI 5 adds a paragraph to the message that we have printed. The
// only setting that turns it off also turns the exit code into 0, so it is filtered out here.
import { StringDecoder } from 'node:string_decoder';

const RULE = /^-{70,}\n$/;
const OPENING = /^\S+ detected that one or more processes exited with non-zero status/;

/** Yields every other line, including what the launcher says about a rank that was killed. */
export async function* withoutExitNotice(chunks: AsyncIterable<Buffer>): AsyncGenerator<string> {
  const decoder = new StringDecoder();
  let unfinished = '';
  /** Lines held back: a rule of dashes, and then the lines of the notice if the rule opens one. */
  let held: string[] = [];
  for await (const chunk of chunks) {
    const lines = (unfinished + decoder.write(chunk)).split(/(?<=\n)/);
    unfinished = lines.at(-1)?.endsWith('\n') ? '' : (lines.pop() ?? '');
    for (const line of lines) {
      if (held.length === 1 && !OPENING.test(line)) yield* held.splice(0);
      if (held.length > 1 && RULE.test(line)) held = [];
      else if (held.length > 0 || RULE.test(line)) held.push(line);
      else yield line;
    }
  }
  yield held.join('') + unfinished + decoder.end();
}
