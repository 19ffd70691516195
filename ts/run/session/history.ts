// A run's evaluations, and the limit on them.
import { LocalSgdError } from '../../support/errors.js';
import { requireHeap } from '../../support/machine/heap.js';
import { requireMemory } from '../../support/machine/memory.js';
import { counted, grouped } from '../../support/wording.js';
import type { Job } from './job.js';
import { type Metrics, metricsLine } from './metrics.js';

/** The limit on scores, each of which is one model's result in one evaluation. Every checkpoint holds them all. */
const MOST_SCORES = 12_000_000;
/** An evaluation must fit in one string. */
const MOST_CURVES = 2_000_000;
/** Roughly the bytes of JSON that each evaluation takes, and each score in it. */
const [LINE_BYTES, SCORE_BYTES] = [120, 130];
/** How many scores become text at a time, and how many stay objects while no checkpoint needs text. */
const [PACKED_AT_ONCE, MOST_HELD] = [20_000, 500_000];
/** These stay objects, since a replay reads the first two evaluations and a Trainer may drop the last. */
const HELD_AT_EACH_END = 2;

function scoresEach({ curveNodes, baselineRepeat }: Job): number {
  return 1 + curveNodes.length + Number(baselineRepeat > 0);
}

/**
 * Refuses a job whose history would be too large, and returns the bytes that the history will take.
 *
 * @param isOpenEnded The run may end early, or has begun already. Such a run is not refused for its length,
 * but stopped once its history is full.
 */
export function requireHistoryFits(job: Job, isOpenEnded: boolean): number {
  const { spec, rounds, evalEvery, curveNodes } = job;
  const { origins } = spec;
  if (curveNodes.length > MOST_CURVES) {
    throw new LocalSgdError(
      'TOO_LARGE',
      `${origins.place('eval.nodes')} asks for ${grouped(curveNodes.length)} curves, and a run keeps at most ${grouped(MOST_CURVES)}.`,
    );
  }
  const each = scoresEach(job);
  const evaluations = 1 + Math.ceil(rounds / (evalEvery || rounds || 1));
  const bytes = Math.min(evaluations, MOST_SCORES / each) * (LINE_BYTES + each * SCORE_BYTES);
  if (isOpenEnded || spec.eval.stopAt !== undefined || evaluations * each <= MOST_HELD) return bytes;
  const what = `${counted(evaluations, 'evaluation')} of ${counted(each, 'model')}`;
  const advice = `Raise ${origins.place('eval.every')}${curveNodes.length > 0 ? `, or lower ${origins.place('eval.nodes')}` : ''}.`;
  if (evaluations * each > MOST_SCORES) {
    throw new LocalSgdError(
      'TOO_LARGE',
      `${what} come to ${grouped(evaluations * each)} scores, and a run keeps at most ${grouped(MOST_SCORES)}. ${advice}`,
    );
  }
  requireMemory(bytes, what, advice);
  return bytes;
}

export function historyFullError(round: number, advice: string): LocalSgdError {
  return new LocalSgdError(
    'TOO_LARGE',
    `The history is full after ${counted(round, 'round')}: a run keeps at most ${grouped(MOST_SCORES)} scores. ${advice}`,
  );
}

function scoresIn({ nodes, baseline }: Metrics): number {
  return 1 + (nodes?.length ?? 0) + Number(baseline !== undefined);
}

function textOf(lines: readonly Metrics[]): Buffer {
  return Buffer.from(lines.map(metricsLine).join(''));
}

/** The middle of a long history is kept as text, which takes no heap and is encoded once for all checkpoints. */
export class History {
  /** The first two evaluations and the latest ones. In a short history, that is all of them. */
  readonly headAndTail: Metrics[] = [];
  length = 0;
  private readonly middle: Buffer[] = [];
  private scores = 0;
  private packedScores = 0;

  get last(): Metrics | undefined {
    return this.headAndTail.at(-1);
  }

  add(metrics: Metrics): void {
    this.headAndTail.push(metrics);
    this.length++;
    this.scores += scoresIn(metrics);
    this.packDownTo(MOST_HELD);
  }

  /** Removes the last evaluation if it is of this round, since a round may have only one. */
  dropRound(round: number): void {
    if (this.last?.round !== round) return;
    this.scores -= scoresIn(this.headAndTail.pop() as Metrics);
    this.length--;
  }

  /** Whether one more evaluation would pass the limit. */
  isFull(job: Job): boolean {
    return this.scores + scoresEach(job) > MOST_SCORES;
  }

  /** The text of metrics.jsonl, in pieces. If the last evaluation is of the round `without`, it is left out. */
  text(without?: number): Buffer[] {
    this.packDownTo(PACKED_AT_ONCE);
    const lines = this.last?.round === without ? this.headAndTail.slice(0, -1) : this.headAndTail;
    return [textOf(lines.slice(0, HELD_AT_EACH_END)), ...this.middle, textOf(lines.slice(HELD_AT_EACH_END))];
  }

  list(): Metrics[] {
    const all = this.headAndTail.slice(0, HELD_AT_EACH_END);
    for (const text of this.middle) {
      for (const line of text.toString().split('\n').slice(0, -1)) all.push(JSON.parse(line));
      requireHeap(`A history of ${counted(this.length, 'evaluation')}`, all.length / this.length);
    }
    return all.concat(this.headAndTail.slice(HELD_AT_EACH_END));
  }

  private packDownTo(mostHeld: number): void {
    const { headAndTail } = this;
    while (this.scores - this.packedScores > mostHeld && headAndTail.length > 2 * HELD_AT_EACH_END) {
      const wanted = Math.ceil(PACKED_AT_ONCE / scoresIn(headAndTail[HELD_AT_EACH_END]));
      const lines = headAndTail.splice(
        HELD_AT_EACH_END,
        Math.min(wanted, headAndTail.length - 2 * HELD_AT_EACH_END),
      );
      this.middle.push(textOf(lines));
      for (const line of lines) this.packedScores += scoresIn(line);
    }
  }
}
