// Phrases that several lines of the settings summary share.
import type { Optimizer } from '../plan/plan.js';

export function optimizerWords({ kind, momentum, nesterov, weightDecay }: Optimizer): string[] {
  const hasMomentum = kind === 'sgd' && momentum > 0;
  return [
    ...(hasMomentum ? [`${nesterov ? 'Nesterov ' : ''}momentum ${momentum}`] : []),
    ...(weightDecay > 0 ? [`weight decay ${weightDecay}`] : []),
  ];
}

export function joinPresent(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join(', ');
}
