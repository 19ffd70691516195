// When a rank exits with a code other than 0, Open MPI 5 adds a paragraph to the message that we have
// printed. No setting turns that off, but for one that also turns the code into 0. So it is cut out here.
import { StringDecoder } from 'node:string_decoder';

const RULE = /^-{70,}\n$/;
const OPENING = /^\S+ detected that one or more processes exited with non-zero status/;

/** Passes on all else, line by line, and so also what the launcher says of a rank that was killed. */
export async function* withoutExitNotice(chunks: AsyncIterable<Buffer>): AsyncGenerator<string> {
  const decoder = new StringDecoder();
  let unfinished = '';
  /** A rule, and then the lines of the notice if it opens one. */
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
