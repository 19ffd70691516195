// Preloaded by capped.js, to write down what the process used.
const { readFileSync, writeFileSync } = require('node:fs');

/** On Linux, `maxRSS` starts from the size of the parent process, so the kernel's own mark is read. */
function peakBytes(pid) {
  try {
    return 1024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]);
  } catch {
    return undefined;
  }
}

const path = process.env.CAPPED_USAGE_FILE;
if (path && require('node:worker_threads').isMainThread) {
  process.on('exit', () => {
    const { maxRSS, userCPUTime, systemCPUTime } = process.resourceUsage();
    const cpuSeconds = (userCPUTime + systemCPUTime) / 1e6;
    writeFileSync(path, JSON.stringify({ peakBytes: peakBytes(process.pid) ?? 1024 * maxRSS, cpuSeconds }));
  });
}

module.exports = { peakBytes };
