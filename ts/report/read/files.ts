// Access to the files of a saved run or sweep, any of which may be missing or come from a later release.
import { join } from 'node:path';
import { refuseData } from '../../data/rows/errors.js';
import { type RunFile, runFilesIn } from '../../run/persistence/run-files.js';

/** The files that a run's folder held when it was listed. */
export class SavedFiles {
  readonly folder: string;
  private readonly present: readonly RunFile[];

  constructor(folder: string) {
    this.folder = folder;
    this.present = runFilesIn(folder);
  }

  /** Undefined if the folder lacks the file. */
  pathOf(file: RunFile): string | undefined {
    return this.present.includes(file) ? join(this.folder, file) : undefined;
  }

  async readIfPresent<Value>(
    file: RunFile,
    read: (path: string) => Promise<Value>,
  ): Promise<Value | undefined> {
    const path = this.pathOf(file);
    return path === undefined ? undefined : read(path);
  }

  refuseMissing(file: RunFile): never {
    return refuseData(
      `${this.folder} holds no run: it has no ${file}. Name the folder that a run was saved in.`,
    );
  }
}
