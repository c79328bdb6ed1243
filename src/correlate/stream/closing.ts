import type {Analyser, Settled} from '../connections/settled.ts';
import type {Holder, Summary} from '../connections/summary.ts';

export type Closing = null;

export const newClosing = (): Closing => null;

export const heldByClosing = (_: Closing): Holder[] => [];

export class ClosingWatch implements Analyser {
  packet(_summary: Summary, _byClient: boolean, _packet: Settled): void {}
}
