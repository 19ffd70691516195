// The stages that measure. Ranks give the cpu engine's own partial sums, and those are added in its
// order, so on that backend the metrics are those of one process to the last bit.
import { SCORE_PIECE_ROWS, SPREAD_PIECE_SLOTS, type Stage } from '../../plan/stages.js';
import { type RankSchedule, scheduleReplication } from './rank-schedule.js';

/** Rows never travel, so every rank gets the vectors and scores them on its own rows. */
export function scheduleScore(schedule: RankSchedule, { firstRow, rowCount, slots }: Stage<'score'>): void {
  const { rank, blocks, rows, receiveBuffers, backend } = schedule;
  const isByPiece = backend.name === 'cpu';
  const rowsOf = (each: number): number => {
    const { first, end } = rows.scoredBy(each, firstRow);
    return end - first;
  };
  const [localFirst, count] = [rows.localOf(rows.scoredBy(rank, firstRow).first), rowsOf(rank)];
  for (let at = 0; at < slots.length; at += receiveBuffers.length) {
    const locals = scheduleReplication(schedule, slots.slice(at, at + receiveBuffers.length));
    if (count === 0) continue;
    schedule.tasks.push(({ plan }) => {
      if (isByPiece) plan.scorePieces(localFirst, count, locals);
      else plan.score(localFirst, count, locals);
    });
  }
  schedule.resultMergers.push((nextResultOf) =>
    slots.flatMap(() => {
      let [loss, correct] = [0, 0];
      for (let each = 0; each < blocks.ranks; each++) {
        const own = rowsOf(each);
        // The other backends give means over a rank's rows, which are turned back into sums.
        const [pieceRows, factor] = isByPiece ? [SCORE_PIECE_ROWS, 1] : [own, own];
        for (let done = 0; done < own; done += pieceRows) {
          loss += nextResultOf(each) * factor;
          correct += Math.round(nextResultOf(each) * factor);
        }
      }
      return [loss / rowCount, correct / rowCount];
    }),
  );
}

/** Each slot is measured by its owner. Every rank must keep the centre. */
export function scheduleSpread(
  schedule: RankSchedule,
  { centre, slots: terms, coefficients }: Stage<'spread'>,
): void {
  const { rank, slots } = schedule;
  const localCentre = slots.localOf(centre);
  // A piece whose slots have one owner gives one result. Any other gives one for each slot.
  const ranksByPiece: number[][] = [];
  const parts: [number[], number[]][] = [];
  for (let first = 0; first < terms.length; first += SPREAD_PIECE_SLOTS) {
    const owners = terms.slice(first, first + SPREAD_PIECE_SLOTS).map((slot) => slots.ownerOf(slot));
    const hasOneOwner = owners.every((owner) => owner === owners[0]);
    const ranks = hasOneOwner ? [owners[0]] : owners;
    ranksByPiece.push(ranks);
    for (const [index, owner] of ranks.entries()) {
      if (owner !== rank) continue;
      const [begin, end] = [first + index, first + (hasOneOwner ? owners.length : index + 1)];
      parts.push([
        terms.slice(begin, end).map((slot) => slots.localOf(slot)),
        coefficients.slice(begin, end),
      ]);
    }
  }
  schedule.tasks.push((runner) => {
    for (const part of parts) runner.plan.spread(localCentre, ...part);
  });
  schedule.resultMergers.push((nextResultOf) => [
    ranksByPiece.reduce(
      (total, ranks) => total + ranks.reduce((piece, each) => piece + nextResultOf(each), 0),
      0,
    ),
  ]);
}
