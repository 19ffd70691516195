import { isAbsolute, join } from 'node:path';
import { root } from '../toolchain.js';

export const dist = join(root, 'dist');

/** Keeps dependencies and Node's own modules out of a bundle. */
export const leaveDependencies = {
  name: 'leave-dependencies',
  resolveId: (id) => (id.startsWith('.') || isAbsolute(id) ? null : false),
};
