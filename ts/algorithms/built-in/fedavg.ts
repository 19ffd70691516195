// FedAvg (McMahan et al., 2017), with the server optimizer of Reddi et al., 2021.
//
//   x = one step of the server's optimizer on Σ a_i Q(x − w_i)
import {
  type Algorithm,
  type Cohort,
  defineAlgorithm,
  type Server,
  type Vector,
} from '../interface/index.js';

/** Moves the server's model by the weights that a cohort has trained from it. */
export function average(server: Server, cohort: Cohort, trained: Vector): void {
  if (server.onlyAverages) server.weights = cohort.mean(cohort.send(trained));
  else server.step(cohort.aggregate(cohort.send(server.weights.minus(trained), { compress: true })));
}

export const fedavg: Algorithm = defineAlgorithm({
  name: 'fedavg',
  about: 'FedAvg (McMahan et al., 2017)',
  round({ server, sample }) {
    const cohort = sample();
    average(server, cohort, cohort.train({ from: server.weights }));
  },
});
