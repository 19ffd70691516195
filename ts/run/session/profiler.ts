import { types } from '../../config/types.js';
import { optionError, placeOf } from '../../options/place.js';
import type { TrainConfig } from '../../options/train-options.js';
import { sum } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { didYouMean, grouped, listed, show } from '../../support/wording.js';
import type { Span } from './session.js';

const MOST_ROUNDS = 100_000;
const SORT_KEYS = ['total', 'calls', 'ave', 'max', 'min'] as const;

const roundRange = {
  expects: `[first,end] with first below end, at most ${grouped(MOST_ROUNDS)} rounds apart`,
  parse(raw: unknown): readonly number[] | undefined {
    const range = types.list(types.integer({ min: 0 })).parse(String(raw).replace(/^\[(.*)\]$/, '$1'));
    return range?.length === 2 && range[0] < range[1] && range[1] - range[0] <= MOST_ROUNDS
      ? range
      : undefined;
  },
};

const SETTINGS = {
  batch_range: roundRange,
  profile_path: types.path(),
  sorted_key: types.choice(...SORT_KEYS),
  exit_on_finished: types.boolean(),
};

type Settings = { [Key in keyof typeof SETTINGS]?: ReturnType<(typeof SETTINGS)[Key]['parse']> };

/** Times are in seconds. */
export type PhaseTimes = { readonly phase: string } & Readonly<Record<(typeof SORT_KEYS)[number], number>>;

function parseSettings(config: TrainConfig, text: string, warn: Warn): Settings {
  const settings: Record<string, unknown> = {};
  const known = Object.keys(SETTINGS);
  for (const pair of text.split(';').filter((part) => part.trim() !== '')) {
    const [key, raw = ''] = pair.split(/=(.*)/s).map((part) => part.trim());
    if (!known.includes(key)) {
      const hint = didYouMean(key, known) || ` The keys are ${listed(known)}.`;
      warn(
        'OPTION',
        `${placeOf(config, 'profiler')} has the unknown key ${show(key)}, which is ignored.${hint}`,
      );
      continue;
    }
    const type = SETTINGS[key as keyof Settings];
    settings[key] = type.parse(raw);
    if (settings[key] === undefined)
      throw optionError(config, 'profiler', `has ${key}=${show(raw)}, which must be ${type.expects}.`);
  }
  return settings;
}

/** Collects the phases of the rounds from `first` up to `end`, counted from 0. */
export class Profiler {
  readonly first: number;
  readonly end: number;
  readonly path: string | undefined;
  readonly stopsRun: boolean;
  private readonly sortKey: (typeof SORT_KEYS)[number];
  private readonly spans: Span[] = [];

  static from(config: TrainConfig, warn: Warn): Profiler | undefined {
    const text = config.get('profiler');
    return text === undefined ? undefined : new Profiler(parseSettings(config, text, warn));
  }

  private constructor(settings: Settings) {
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

  /** In Chrome's trace event format, which Perfetto opens too. */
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
