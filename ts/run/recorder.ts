import { loadModel, type Model } from '../model/model.js';
import { encodeCheckpoint } from './checkpoint.js';
import { RunFile, type RunFolder, runFilesIn } from './folder.js';
import type { Identity } from './identity.js';
import { type Metrics, metricsLine, type Summary } from './metrics.js';
import { describeNodes } from './nodes-file.js';
import { savedConfig } from './saved-config.js';
import { now, type Session } from './session.js';

const LINES_AT_ONCE = 1000;

function asJson(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}

export function contactsText({ contacts }: Session): string {
  const lines = contacts.list().map(({ initiator, partner, count }) => `${initiator},${partner},${count}\n`);
  return `initiator,partner,count\n${lines.join('')}`;
}

/** Writes that wait for the disk side by side. All have ended when it fails. */
async function together(...writes: (Promise<void> | false)[]): Promise<void> {
  await Promise.allSettled(writes);
  await Promise.all(writes);
}

function* metricsText(history: readonly Metrics[]): Generator<string> {
  for (let at = 0; at < history.length; at += LINES_AT_ONCE)
    yield history
      .slice(at, at + LINES_AT_ONCE)
      .map(metricsLine)
      .join('');
}

/** Keeps a run's folder in step with its session. The checkpoint is the truth; all else follows from it. */
export class Recorder {
  private readonly folder: RunFolder;
  private readonly session: Session;
  private readonly identity: Identity;
  private readonly history: readonly Metrics[];
  /** The run had finished before this attempt. */
  private isOnRecord = false;
  private saved = { round: -1, lines: 0, at: now() };

  constructor(folder: RunFolder, session: Session, identity: Identity, history: readonly Metrics[]) {
    this.folder = folder;
    this.session = session;
    this.identity = identity;
    this.history = history;
  }

  get isCheckpointDue(): boolean {
    return now() - this.saved.at >= this.session.job.config.get('checkpoint.seconds');
  }

  /**
   * @param isOwnRun The folder has a checkpoint of this run; if not, it may be cleared.
   * @param resumedFrom The checkpoint that was loaded.
   * @param hasEnded No round is left to run.
   */
  async begin(isOwnRun: boolean, resumedFrom: string | undefined, hasEnded: boolean): Promise<void> {
    const { folder, session } = this;
    const present = await runFilesIn(folder.path);
    if (!isOwnRun) await folder.remove(...present);
    if (isOwnRun && resumedFrom === folder.pathOf(RunFile.checkpoint)) {
      folder.trustCheckpoint();
      this.noteSaved();
    }
    if (!hasEnded) {
      await folder.requireRoom(4 * session.job.parameters * session.slots.count);
      // These tell of an earlier ending.
      await folder.remove(RunFile.summary, RunFile.stopped, RunFile.contacts, RunFile.report);
    }
    // Saving now finds a full disk before training, and keeps a drawn seed whatever happens next.
    await this.checkpoint();
    // A finished run's config says how it ran, not how it was opened.
    this.isOnRecord =
      isOwnRun && hasEnded && present.includes(RunFile.summary) && present.includes(RunFile.config);
    await together(
      !this.isOnRecord && folder.write(RunFile.config, asJson(savedConfig(session))),
      folder.write(RunFile.nodes, `${JSON.stringify(describeNodes(session.job))}\n`),
      // Lines written after the checkpoint go, since their rounds will be run again.
      folder.write(RunFile.metrics, metricsText(this.history)),
    );
  }

  /** The model of a run that had finished already, if its file is still whole. */
  async recordedModel(): Promise<Model | undefined> {
    return this.isOnRecord ? loadModel(this.folder.pathOf(RunFile.model)).catch(() => undefined) : undefined;
  }

  addMetrics(metrics: Metrics): void {
    this.folder.append(RunFile.metrics, metricsLine(metrics));
  }

  async checkpoint(): Promise<void> {
    if (this.saved.round === this.session.progress.round && this.saved.lines === this.history.length) return;
    await this.folder.writeCheckpoint(encodeCheckpoint(this.session, this.identity, this.history));
    this.noteSaved();
  }

  /** With no summary, the run was stopped before its end. */
  async end(model: Pick<Model, 'save'>, summary: Summary | undefined): Promise<void> {
    const { folder, session } = this;
    await this.checkpoint();
    await together(
      model.save(folder.pathOf(RunFile.model)),
      session.job.sync.protocol === 'gossip' && folder.write(RunFile.contacts, contactsText(session)),
    );
    if (summary) await folder.write(RunFile.summary, asJson(summary));
  }

  private noteSaved(): void {
    this.saved = { round: this.session.progress.round, lines: this.history.length, at: now() };
  }
}
