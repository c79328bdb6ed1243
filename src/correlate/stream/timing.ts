import type {Analyser, Settled} from '../connections/settled.ts';
import type {Holder, Summary} from '../connections/summary.ts';

export type Timing = null;

export const newTiming = (): Timing => null;

export const heldByTiming = (_: Timing): Holder[] => [];

export class Timer implements Analyser {
  packet(_summary: Summary, _byClient: boolean, _packet: Settled): void {}
}
