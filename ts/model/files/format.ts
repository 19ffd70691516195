// The metadata by which each of our safetensors files states its format and version.
import { LocalSgdError } from '../../support/errors.js';
import { show } from '../../support/wording.js';
import type { SafetensorsFile } from './safetensors.js';

export const FORMAT_KEY = 'localsgd.format';
const VERSION_KEY = 'localsgd.version';

export function formatMetadata(format: string, version: number): Record<string, string> {
  return { [FORMAT_KEY]: format, [VERSION_KEY]: String(version) };
}

export function requireFormat(file: SafetensorsFile, format: string, newest: number): void {
  const found = file.metadata.get(FORMAT_KEY);
  if (found !== format) {
    const what = found === undefined ? 'was not written by localsgd' : `is a ${show(found)} file`;
    throw new LocalSgdError('INVALID_DATA', `${file.path} is not a localsgd ${format}: it ${what}.`);
  }
  const version = file.metadata.get(VERSION_KEY);
  if (!(Number(version) >= 1 && Number(version) <= newest)) {
    throw new LocalSgdError(
      'INVALID_DATA',
      `${file.path} has format version ${show(version)}, and this release reads up to ${newest}. Update localsgd.`,
    );
  }
}
