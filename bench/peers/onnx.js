// `-- onnx`: networks that PyTorch has exported, beside the built-in ones and beside PyTorch itself.
import { join } from 'node:path';
import { contest, ours, printContest, scratch, times } from '../contest.js';
import { NETWORK_JOBS } from '../jobs.js';
import { peers } from './index.js';
import { compare, SECONDS } from './networks.js';

/** Gives the file's path, or nothing if no Python can export. */
function exported(job, dynamo) {
  const onnx = join(scratch, `${job.network}-${job.norm}-${dynamo}.onnx`);
  return peers('exporter')[0]?.time({ ...job, dynamo, onnx }) && onnx;
}

function besideBuiltIn(title, job) {
  const imported = [true, false].flatMap((dynamo) => {
    const [own, { name, time }] = [
      { ...job, onnx: exported(job, dynamo) },
      ours(`from the ${dynamo ? 'newer' : 'older'} exporter`),
    ];
    return own.onnx ? { name, time: () => time(own) } : [];
  });
  const entries = contest(job, [ours('built in'), ...imported]);
  printContest(title, entries, 'rows/s', `loss at round ${job.checkRounds}`);
  for (const { name, rate } of entries.slice(1))
    console.log(`${title} ${name}: ${times(rate / entries[0].rate)} the built-in one.\n`);
}

export function timeOnnx() {
  const [cnn, resnet20] = ['cnn', 'resnet20'].map((name) => ({
    ...NETWORK_JOBS[name](scratch),
    seconds: SECONDS,
  }));
  besideBuiltIn('cnn', cnn);
  besideBuiltIn('resnet20', resnet20);
  besideBuiltIn('resnet20, batch norm', { ...resnet20, norm: 'batch' });
  for (const network of ['resnet18', 'mobilenet_v2']) {
    const job = { ...resnet20, network, norm: undefined, learningRate: 0.01, checkRounds: 4 };
    const onnx = exported(job, true);
    if (onnx) compare(network, { ...job, onnx }, '', 'torchvision');
  }
}
