export type Schedule = 'constant' | 'cosine' | `exp:${number}` | `inverse:${number}`;

/** Gives the factor on the learning rate in each round, counted from 0. */
export function scheduleOf(schedule: Schedule, rounds: number): (round: number) => number {
  const [name, written] = schedule.split(':');
  const argument = Number(written);
  if (name === 'exp') return (round) => argument ** round;
  if (name === 'inverse') return (round) => 1 / (1 + round / argument);
  if (name === 'cosine') return (round) => (1 + Math.cos((Math.PI * round) / rounds)) / 2;
  return () => 1;
}
