export type Schedule = 'constant' | 'cosine' | `exp:${number}` | `inverse:${number}`;

/** Returns the function from a round, counted from 0, to its factor on the learning rate. */
export function scheduleOf(schedule: Schedule, rounds: number): (round: number) => number {
  const [name, written] = schedule.split(':');
  const argument = Number(written);
  if (name === 'exp') return (round) => argument ** round;
  if (name === 'inverse') return (round) => 1 / (1 + round / argument);
  if (name === 'cosine') return (round) => (1 + Math.cos((Math.PI * round) / rounds)) / 2;
  return () => 1;
}
