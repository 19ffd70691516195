// The stages that measure. Ranks give the cpu engine's own partial sums, and those are added in its
// order, so on that backend the metrics are those of one process to the last bit.
import { SCORE_PIECE_ROWS, SPREAD_PIECE_SLOTS } from '../../plan/plan.js';
import { type Script, scriptSharing } from './rank-schedule.js';

/** The vectors go to the rows. */
export function scriptScoring(script: Script, firstRow: number, rowCount: number, slots: number[]): void {
  const { rank, blocks, rows, guests, backend } = script;
  const isByPiece = backend.name === 'cpu';
  const rowsOf = (each: number): number => {
    const { first, end } = rows.scoredBy(each, firstRow);
    return end - first;
  };
  const [localFirst, count] = [rows.localOf(rows.scoredBy(rank, firstRow).first), rowsOf(rank)];
  for (let at = 0; at < slots.length; at += guests.length) {
    const locals = scriptSharing(script, slots.slice(at, at + guests.length));
    if (count === 0) continue;
    script.steps.push(({ plan }) => {
      if (isByPiece) plan.scorePieces(localFirst, count, locals);
      else plan.score(localFirst, count, locals);
    });
  }
  script.tallies.push((take) =>
    slots.flatMap(() => {
      let [loss, correct] = [0, 0];
      for (let each = 0; each < blocks.ranks; each++) {
        const own = rowsOf(each);
        // The other backends give means over a rank's rows.
        const [pieceRows, factor] = isByPiece ? [SCORE_PIECE_ROWS, 1] : [own, own];
        for (let done = 0; done < own; done += pieceRows) {
          loss += take(each) * factor;
          correct += Math.round(take(each) * factor);
        }
      }
      return [loss / rowCount, correct / rowCount];
    }),
  );
}

export function scriptSpread(script: Script, centre: number, terms: number[], coefficients: number[]): void {
  const { rank, slots } = script;
  const localCentre = slots.localOf(centre);
  // For each piece, the ranks that give its parts: one for all of it, or else one for each term.
  const givers: number[][] = [];
  const parts: [number[], number[]][] = [];
  for (let first = 0; first < terms.length; first += SPREAD_PIECE_SLOTS) {
    const homes = terms.slice(first, first + SPREAD_PIECE_SLOTS).map((slot) => slots.homeOf(slot));
    const isWhole = homes.every((home) => home === homes[0]);
    const ranks = isWhole ? [homes[0]] : homes;
    givers.push(ranks);
    for (const [index, home] of ranks.entries()) {
      if (home !== rank) continue;
      const [begin, end] = [first + index, first + (isWhole ? homes.length : index + 1)];
      parts.push([
        terms.slice(begin, end).map((slot) => slots.localOf(slot)),
        coefficients.slice(begin, end),
      ]);
    }
  }
  script.steps.push((runner) => {
    for (const part of parts) runner.plan.spread(localCentre, ...part);
  });
  script.tallies.push((take) => [
    givers.reduce((total, ranks) => total + ranks.reduce((piece, each) => piece + take(each), 0), 0),
  ]);
}
