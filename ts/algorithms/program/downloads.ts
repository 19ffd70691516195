// What a server must send to the nodes in a round. Nodes know the algorithm, so they can be sent either the values
// that they use, or the origins that those are computed from. The count must not depend on how a formula is written.
import type { Roster } from './roster.js';

export interface Download {
  readonly item: object;
  readonly bytes: number;
}

/** Each item with its size, and the nodes that need it. A node is sent it only once. */
type Needs = Map<object, { readonly bytes: number; readonly rosters: Roster[] }>;

/** Values that are linked by common origins. */
interface Family {
  readonly used: Needs;
  readonly origins: Needs;
}

function need(needs: Needs, { item, bytes }: Download, roster: Roster): void {
  const known = needs.get(item);
  if (!known) needs.set(item, { bytes, rosters: [roster] });
  else if (!known.rosters.some((each) => roster.isWithin(each))) known.rosters.push(roster);
}

/** How many nodes are in any of the rosters. */
function countOfUnion(rosters: readonly Roster[], round: number): number {
  if (rosters.length === 1) return rosters[0].in(round).count;
  return new Set(rosters.flatMap((roster) => roster.in(round).list())).size;
}

function bytesOf(needs: Needs, round: number): number {
  let total = 0;
  for (const { bytes, rosters } of needs.values()) total += bytes * countOfUnion(rosters, round);
  return total;
}

export class Downloads {
  private families: Family[] = [];

  add(used: Download, origins: readonly Download[], roster: Roster): void {
    const isKin = (family: Family): boolean => origins.some(({ item }) => family.origins.has(item));
    const [family = { used: new Map(), origins: new Map() }, ...others] = this.families.filter(isKin);
    this.families = [...this.families.filter((each) => !isKin(each)), family];
    for (const other of others)
      for (const key of ['used', 'origins'] as const)
        for (const [item, entry] of other[key]) family[key].set(item, entry);
    need(family.used, used, roster);
    for (const origin of origins) need(family.origins, origin, roster);
  }

  bytesIn(round: number): number {
    let total = 0;
    for (const { used, origins } of this.families)
      total += Math.min(bytesOf(used, round), bytesOf(origins, round));
    return total;
  }
}
