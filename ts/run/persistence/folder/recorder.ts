import type { CustomWeights } from '../../../model/files/custom-weights.js';
import { readModelFile } from '../../../model/files/model-file.js';
import { Model } from '../../../predict/model.js';
import { LocalSgdError } from '../../../support/errors.js';
import { Log, setAside } from '../../../support/output.js';
import type { Warn } from '../../../support/warnings.js';
import { closingScoresIn, type EndScores } from '../../session/final-scores.js';
import type { History } from '../../session/history.js';
import { secretKeyOf } from '../../session/job.js';
import type { RunLog } from '../../session/loop.js';
import { type Metrics, metricsLine, type NodeHeldOut, type Summary } from '../../session/metrics.js';
import { now, type Session } from '../../session/session.js';
import { encodeCheckpoint } from '../checkpoint/checkpoint.js';
import { contradictionIn, type Identity } from '../checkpoint/identity.js';
import type { CheckpointNotes, CheckpointState } from '../checkpoint/state.js';
import { optionsIn, readConfigFile } from '../config-file.js';
import { contactsText } from '../contacts-file.js';
import { heldOutText, readHeldOutFile } from '../held-out-file.js';
import { describeNodes } from '../nodes-file.js';
import { RunFile, runFilesIn } from '../run-files.js';
import { savedConfig } from '../saved-config.js';
import { readObject } from '../saved-json.js';
import type { RunFolder } from './run-folder.js';

/** A run that is about to start or resume, and what its folder was found to hold. */
export interface OpenRun {
  readonly session: Session;
  readonly history: History;
  /** It is absent if the run saves nothing, restores nothing and has no other ranks. */
  readonly identity?: Identity;
  readonly resumed?: {
    readonly path: string;
    readonly state: CheckpointState;
    /** The nodes have been renamed since, so the checkpoint must be written again. */
    readonly hasOtherNames?: boolean;
  };
  /** Whether the output folder already holds this run. */
  readonly isOwnRun: boolean;
  /** The folder's files that are damaged past recognizing. */
  readonly unrecognized: readonly RunFile[];
}

function asJson(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}

/** Awaits concurrent writes. If one fails, it rejects only after all have ended. */
async function together(...writes: (Promise<unknown> | false)[]): Promise<void> {
  await Promise.allSettled(writes);
  await Promise.all(writes);
}

/** Keeps a run's folder in step with its session. The checkpoint is the truth; all else follows from it. */
export class Recorder implements RunLog {
  private readonly folder: RunFolder;
  private readonly run: OpenRun;
  private readonly session: Session;
  private readonly history: History;
  private readonly notes: () => CheckpointNotes;
  private metrics: Log | undefined;
  /** Whether the run had finished before this attempt. */
  private wasFinished = false;
  /** Whether the config.json that was found is this run's, with the same `rounds`. */
  private isConfigCurrent = false;
  /** The round, the history's length and the time at the last checkpoint. */
  private saved = { round: -1, lines: 0, at: now() };

  constructor(folder: RunFolder, run: OpenRun, notes: () => CheckpointNotes) {
    this.folder = folder;
    this.run = run;
    ({ session: this.session, history: this.history } = run);
    this.notes = notes;
  }

  get isCheckpointDue(): boolean {
    return now() - this.saved.at >= this.session.job.spec.checkpoint.seconds;
  }

  /** @param hasEnded No round is left to run. */
  async begin(hasEnded: boolean, warn: Warn): Promise<void> {
    const { folder, session } = this;
    const { isOwnRun, resumed, unrecognized } = this.run;
    const config = savedConfig(session);
    const keepAside = async (file: RunFile, problem: string): Promise<void> => {
      const kept = await setAside(folder.outputOf(file));
      warn('CHECKPOINT', `${folder.pathOf(file)} ${problem}. It is kept as ${kept}, and written again.`);
    };
    for (const file of unrecognized) await keepAside(file, "is damaged, or is not this run's");
    if (!isOwnRun) await folder.remove(...runFilesIn(folder.path));
    const problem = runFilesIn(folder.path).includes(RunFile.config) && (await this.problemOfConfig(config));
    if (problem) await keepAside(RunFile.config, problem);

    if (isOwnRun && resumed?.path === folder.pathOf(RunFile.checkpoint)) {
      folder.trustCheckpoint();
      if (!resumed.hasOtherNames) this.noteSaved();
    }
    if (!hasEnded) {
      await folder.requireRoom(4 * session.job.parameters * session.slots.count);
      // These files describe how an earlier attempt ended.
      await folder.remove(
        RunFile.summary,
        RunFile.stopped,
        RunFile.contacts,
        RunFile.heldOut,
        RunFile.report,
      );
    }
    this.wasFinished = runFilesIn(folder.path).includes(RunFile.summary);
    // Saving now finds a full disk before training, and keeps a drawn seed whatever happens next.
    await this.checkpoint();
    await together(
      // A finished run's config says how it ran, not how it was opened.
      !(this.wasFinished && this.isConfigCurrent) && folder.write(RunFile.config, asJson(config)),
      folder.write(RunFile.nodes, `${JSON.stringify(describeNodes(session.job))}\n`),
      // Lines written after the checkpoint are dropped, since their rounds will be run again.
      Log.open(folder.outputOf(RunFile.metrics), this.history.text()).then((log) => {
        this.metrics = log;
      }),
    );
  }

  /** The model of a run that had finished already, if its file is still whole. */
  async recordedModel(): Promise<Model | undefined> {
    if (!this.wasFinished) return undefined;
    return readModelFile(this.folder.pathOf(RunFile.model)).then(
      (contents) => new Model(contents),
      () => undefined,
    );
  }

  /** Likewise, the scores with which it closed. The first release recorded none. */
  async recordedScores(): Promise<EndScores | undefined> {
    const { folder, session } = this;
    if (!this.wasFinished) return undefined;
    try {
      const summary = await readObject(folder.pathOf(RunFile.summary));
      const heldOutNodes =
        session.job.data.heldOutSizes &&
        (await readHeldOutFile(folder.pathOf(RunFile.heldOut), session.job.nodes));
      return summary.warnings ? { closing: closingScoresIn(summary), heldOutNodes } : undefined;
    } catch {
      return undefined;
    }
  }

  addMetrics(metrics: Metrics): void {
    this.metrics?.append(metricsLine(metrics));
  }

  async checkpoint(): Promise<void> {
    const { session, history, saved } = this;
    if (saved.round === session.progress.round && saved.lines === history.length) return;
    const identity = this.run.identity as Identity;
    await this.folder.writeCheckpoint(
      encodeCheckpoint(session, identity, history.text(), this.notes()),
      secretKeyOf(session.job) !== undefined,
    );
    this.noteSaved();
  }

  /** Writes the final files, after the last checkpoint. A run that was stopped before its end has no summary. */
  async end(
    model: Model | CustomWeights,
    summary?: Summary,
    heldOut?: readonly NodeHeldOut[],
  ): Promise<void> {
    const { folder } = this;
    await together(
      folder.write(RunFile.model, model.encode()),
      this.writeContacts(),
      heldOut !== undefined && folder.write(RunFile.heldOut, heldOutText(heldOut)),
    );
    if (!summary) return;
    await folder.remove(RunFile.stopped);
    await folder.write(RunFile.summary, asJson(summary));
  }

  /** Writes stopped.json, which says why the run has no result. */
  async recordStop({ code, message }: LocalSgdError): Promise<void> {
    const { round } = this.session.progress;
    const stop = code === 'DIVERGED' ? { reason: 'diverged', round, message } : { reason: 'signal', round };
    await together(
      this.folder.write(RunFile.stopped, `${JSON.stringify({ ...stop, warnings: this.notes().warnings })}\n`),
      code === 'DIVERGED' && this.writeContacts(),
    );
  }

  async close(): Promise<void> {
    await this.metrics?.close();
  }

  private async problemOfConfig(current: Record<string, unknown>): Promise<string | undefined> {
    try {
      const found = await readConfigFile(this.folder.pathOf(RunFile.config));
      const options = optionsIn(current);
      const truth = { ...this.run.resumed?.state.options };
      const contradiction = contradictionIn(found, truth, options);
      this.isConfigCurrent = !contradiction && found.resolved.rounds === options.resolved.rounds;
      return contradiction && `is not this run's: ${contradiction}`;
    } catch (problem) {
      if (problem instanceof LocalSgdError && problem.code === 'INVALID_DATA') return 'is damaged';
      throw problem;
    }
  }

  private async writeContacts(): Promise<void> {
    const { contacts, job } = this.session;
    if (job.sync.protocol !== 'gossip') return;
    await this.folder.write(RunFile.contacts, contactsText(contacts.list()));
  }

  private noteSaved(): void {
    this.saved = { round: this.session.progress.round, lines: this.history.length, at: now() };
  }
}
