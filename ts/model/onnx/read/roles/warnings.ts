import { listed, show } from '../../../../support/wording.js';
import { entryOf } from '../../messages.js';
import type { OnnxFile } from '../file.js';
import type { Roles } from './roles.js';

/** What a user must know, where the file will not train as the module does, or may not. */
export function roleWarnings(
  { path, nodes, graph }: OnnxFile,
  { parameters, guessed }: Roles,
  trained: readonly string[],
): string[] {
  const names = (some: readonly string[]): string => listed(some.map(show), 'and', 4);
  const known = new Set(trained);
  const lacking = parameters?.filter((name) => !known.has(name)) ?? [];
  const madeUp = trained.filter((name) => name.startsWith('onnx::'));
  const [taken, kept] = [true, false].map((trains) =>
    [...guessed].filter((name) => known.has(name) === trains),
  );
  const dropped = nodes.filter(
    ({ opType, metadata }) =>
      opType === 'Identity' && /\.Dropout'/.test(entryOf(metadata, 'pkg.torch.onnx.class_hierarchy') ?? ''),
  );
  const effect = 'So it may not train as the module does, and load_state_dict will miss those names.';
  return [
    lacking.length > 0 &&
      `${path} lacks the module's ${names(lacking)}, which the export has folded away unless they are unused or tied to others. ${effect} To keep them, export with optimize=False.`,
    madeUp.length > 0 &&
      `In ${path}, the export has folded some of the module's weights into ${names(madeUp)}. ${effect} To keep them, export with do_constant_folding=False.`,
    guessed.size > 0 &&
      `${path} does not tell parameters from buffers, so ${[taken.length > 0 && `${names(taken)} will be trained`, kept.length > 0 && `${names(kept)} will stay constant`].filter(Boolean).join(', and ')}. If that is wrong, pass --freeze, or export with dynamo=True, which tells.`,
    dropped.length > 0 &&
      `The export of ${path} has left out the module's dropout. To keep it, export in training mode, with only the batch norms in eval mode.`,
    graph.output.length > 1 &&
      `${path} has ${graph.output.length} outputs, and only the first, ${show(graph.output[0].name)}, is trained.`,
  ].filter((text) => text !== false);
}
