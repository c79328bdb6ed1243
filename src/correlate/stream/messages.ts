import type {Analyser, Settled} from '../connections/settled.ts';
import type {Holder, Summary} from '../connections/summary.ts';

export type Messages = null;

export const newMessages = (): Messages => null;

export const heldByMessages = (_: Messages): Holder[] => [];

export class MessageReader implements Analyser {
  packet(_summary: Summary, _byClient: boolean, _packet: Settled): void {}
}
