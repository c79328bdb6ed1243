import {Col} from '../../packet/row.ts';
import {NONE, type Ring} from '../join/ring.ts';
import {FlowTable} from './flow-table.ts';
import type {Sender, Summary} from './summary.ts';

/** One end of one connection: its id * 2, plus 1 for the server's. */
export type End = number;

export const isClientEnd = (end: End): boolean => (end & 1) === 0;
export const endOf = ({id}: Summary, byClient: boolean): End => id * 2 + (byClient ? 0 : 1);

/** Stands in for a protocol in the table, for keys that are no addresses. */
const EXCHANGE = 256;

/** The connections that are held, by their addresses and by the numbers that their first answer will repeat. */
export class Directory {
  /** By id, which is the order of their first packets until some are retired. */
  readonly summaries: (Summary | undefined)[] = [];
  readonly flows = new FlowTable();

  summaryOf(end: End): Summary {
    return this.summaries[end >> 1] as Summary;
  }

  senderOf(end: End): Sender {
    return this.summaryOf(end).sender(isClientEnd(end));
  }

  /** Leaves the ends that sent such a row in `flows`. */
  find(ring: Ring, slot: number): boolean {
    const {words} = ring;
    const at = slot * Col.Stride;
    return this.flows.find(words[at + Col.Src], words[at + Col.Dst], words[at + Col.Ports], words[at + Col.Proto]);
  }

  /** Under the addresses of each of the packet's sightings. */
  list(ring: Ring, first: number, end: End): void {
    const {words} = ring;
    for (let slot = first; slot !== NONE; slot = ring.next(slot)) {
      const at = slot * Col.Stride;
      this.flows.set(words[at + Col.Src], words[at + Col.Dst], words[at + Col.Ports], words[at + Col.Proto], end);
    }
  }

  awaiting(protocol: number, number: number, clientPort = 0): Summary | undefined {
    return this.flows.find(number, number, clientPort, EXCHANGE + protocol)
      ? this.summaryOf(this.flows.newest)
      : undefined;
  }

  listAwaiting(summary: Summary, number: number, clientPort = 0): void {
    this.flows.set(number, number, clientPort, EXCHANGE + summary.protocol, endOf(summary, true));
  }
}
