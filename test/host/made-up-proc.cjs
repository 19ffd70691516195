// Loaded before a program, this shows it 64 cores, and the files of MADE_UP_PROC in place of /proc/self.
const fs = require('node:fs');
const { syncBuiltinESMExports } = require('node:module');
const os = require('node:os');

for (const name of ['existsSync', 'readFileSync']) {
  const real = fs[name];
  fs[name] = (path, ...rest) =>
    real(typeof path === 'string' ? path.replace(/^\/proc\/self/, process.env.MADE_UP_PROC) : path, ...rest);
}
os.availableParallelism = () => 64;
process.constrainedMemory = () => 0;
syncBuiltinESMExports();
