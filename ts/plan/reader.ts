import type { Plan } from './plan.js';
import { STAGES, type Stage, type StageKind } from './stages.js';
import { WireReader } from './wire.js';

type Definition = (typeof STAGES)[StageKind];

const BY_OPCODE: (Definition | undefined)[] = [];
for (const definition of Object.values(STAGES)) BY_OPCODE[definition.opcode] = definition;

/** Decodes a plan one stage at a time. Unlike the engine's reader, it trusts the plan's fields. */
export class PlanReader {
  private readonly input: WireReader;

  constructor(plan: Plan) {
    this.input = new WireReader(plan);
  }

  get done(): boolean {
    return this.input.done;
  }

  next(): Stage {
    const definition = this.upcoming();
    this.input.skip(1, 0);
    return definition.read(this.input, 0);
  }

  /** Passes over stages for as long as their kinds are accepted, and returns them as a plan. */
  takeWhile(accepts: (kind: StageKind) => boolean): Plan {
    const start = this.input.fork();
    while (!this.done && accepts(this.upcoming().kind)) this.next();
    return this.input.since(start);
  }

  private upcoming(): Definition {
    const definition = BY_OPCODE[this.input.peek()];
    if (!definition) throw new TypeError(`A plan has the unknown stage ${this.input.peek()}.`);
    return definition;
  }
}
