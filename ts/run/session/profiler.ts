import { sum } from '../../support/numbers.js';
import type { Span } from './session.js';

export const SORT_KEYS = ['total', 'calls', 'ave', 'max', 'min'] as const;

/** The keys are those that `--profiler-options` takes. */
export interface ProfilerSettings {
  readonly batch_range?: readonly number[];
  readonly profile_path?: string;
  readonly sorted_key?: (typeof SORT_KEYS)[number];
  readonly exit_on_finished?: boolean;
}

/** Times are in seconds. */
export type PhaseTimes = { readonly phase: string } & Readonly<Record<(typeof SORT_KEYS)[number], number>>;

/** Collects the phases of the rounds from `first` up to `end`, counted from 0. */
export class Profiler {
  readonly first: number;
  readonly end: number;
  readonly path: string | undefined;
  readonly stopsRun: boolean;
  private readonly sortKey: (typeof SORT_KEYS)[number];
  private readonly spans: Span[] = [];

  constructor(settings: ProfilerSettings) {
    [this.first, this.end] = settings.batch_range ?? [10, 20];
    this.path = settings.profile_path;
    this.sortKey = settings.sorted_key ?? 'total';
    this.stopsRun = settings.exit_on_finished ?? false;
  }

  /** Where the spans of a round go, if it is in the range. */
  recorderFor(round: number): ((span: Span) => void) | undefined {
    return round >= this.first && round < this.end ? (span) => this.spans.push(span) : undefined;
  }

  /** The next round at which recording starts or stops. */
  boundaryAfter(round: number): number {
    return [this.first, this.end].find((boundary) => boundary > round) ?? Infinity;
  }

  table(): PhaseTimes[] {
    const rows = [...new Set(this.spans.map(({ phase }) => phase))].map((phase) => {
      const times = Float64Array.from(
        this.spans.filter((span) => span.phase === phase),
        ({ seconds }) => seconds,
      ).sort();
      const total = sum(times);
      return {
        phase,
        calls: times.length,
        total,
        ave: total / times.length,
        min: times[0],
        max: times[times.length - 1],
      };
    });
    return rows.sort((a, b) => b[this.sortKey] - a[this.sortKey]);
  }

  /** The spans in Chrome's trace event format, which Perfetto opens too. */
  trace(): string {
    const origin = this.spans[0]?.start ?? 0;
    const isOnMain = ({ phase }: Span): boolean => phase === 'planning' || phase === 'checkpoint';
    const threads = ['main', 'backend'].map((name, tid) => ({
      name: 'thread_name',
      ph: 'M',
      pid: 1,
      tid,
      args: { name },
    }));
    const events = this.spans.map((span) => ({
      name: span.phase,
      ph: 'X',
      pid: 1,
      tid: isOnMain(span) ? 0 : 1,
      ts: (span.start - origin) * 1e6,
      dur: span.seconds * 1e6,
      args: { round: span.round },
    }));
    return `${JSON.stringify({ traceEvents: [...threads, ...events], displayTimeUnit: 'ms' })}\n`;
  }
}
