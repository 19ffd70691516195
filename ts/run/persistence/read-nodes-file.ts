// Reads nodes.json back. People copy and edit a run's files, so all of it is checked.
import { MOST_ARCS, MOST_VERTICES, type NodesFile } from './nodes-format.js';
import { isIndex, readObject, refuseDamaged, requireKnownVersion } from './saved-json.js';

export async function readNodesFile(path: string, nodes: number): Promise<NodesFile> {
  const file = (await readObject(path)) as Partial<NodesFile>;
  requireKnownVersion(path, file.version);
  const { labels, shards, graph } = file;
  const isList = <Item>(list: readonly Item[] | undefined, most: number, test: (item: Item) => boolean) =>
    Array.isArray(list) && list.length <= most && list.every(test);
  const isCount = (value: unknown): boolean => isIndex(value, Infinity);
  const blocks = graph?.blocks ?? 0;
  const isValid =
    file.nodes === nodes &&
    [graph?.pushes, graph?.changes].every((flag) => flag === undefined || flag === true) &&
    isIndex(blocks - 1, Math.min(nodes, MOST_VERTICES)) &&
    isList(labels ?? [], MOST_VERTICES, (label) => typeof label === 'string') &&
    isList(
      shards,
      2 * MOST_VERTICES,
      (shard) =>
        isIndex(shard?.node, nodes) &&
        typeof (shard.name ?? '') === 'string' &&
        isCount(shard.rows) &&
        shard.counts?.length === labels?.length &&
        isList(shard.counts ?? [], Infinity, isCount),
    ) &&
    isList(
      graph?.arcs,
      MOST_ARCS,
      (arc) => isIndex(arc?.[0], blocks + 1) && isIndex(arc[1], blocks) && arc[2] > 0,
    );
  return isValid ? (file as NodesFile) : refuseDamaged(path, "it does not describe this run's nodes");
}
