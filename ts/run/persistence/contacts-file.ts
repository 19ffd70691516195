// contacts.csv: how often each node drew each other one under gossip.

import type { Contact } from '../../algorithms/round/contacts.js';
import { readText } from '../../support/files.js';
import { parseDecimal } from '../../support/numbers.js';
import { isIndex, refuseDamaged } from './saved-json.js';

const HEADER = 'initiator,partner,count';

export function contactsText(contacts: readonly Contact[]): string {
  const lines = contacts.map(({ initiator, partner, count }) => `${initiator},${partner},${count}\n`);
  return `${HEADER}\n${lines.join('')}`;
}

/** Also reads a file that a spreadsheet has saved again, with quotes or another separator. */
export async function readContactsFile(path: string, nodes: number): Promise<Contact[]> {
  const [head, ...lines] = (await readText(path))
    .split(/\r\n?|\n/)
    .map((line) => line.match(/[^\s",;]+/g) ?? []);
  if (head.join().toLowerCase() !== HEADER) refuseDamaged(path, `it does not start with ${HEADER}`);
  return lines.flatMap((cells, index): Contact[] => {
    if (cells.length === 0) return [];
    const [initiator, partner, count] = cells.map(parseDecimal);
    if (
      cells.length !== 3 ||
      !isIndex(initiator, nodes) ||
      !isIndex(partner, nodes) ||
      !isIndex(count, Infinity)
    )
      refuseDamaged(`${path}, line ${index + 2},`, 'it is not two nodes of the run and a count');
    return [{ initiator, partner, count }];
  });
}
