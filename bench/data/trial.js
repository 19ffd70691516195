// One run in a process of its own. Prints its times and its peak memory.
import { train } from 'localsgd';

const [started, used] = [performance.now(), process.cpuUsage()];
const { summary } = await train(JSON.parse(process.argv[2]));
const { user, system } = process.cpuUsage(used);
console.log(
  JSON.stringify({
    seconds: (performance.now() - started) / 1000,
    cpuSeconds: (user + system) / 1e6,
    peakBytes: process.resourceUsage().maxRSS * 1024,
    summary,
  }),
);
