import {Icmp6Type, Proto} from '../base/protocols.ts';
import {Col, type Rows} from '../packet/row.ts';
import {MacClaims} from './mac-claims.ts';

/** The questions for one address's MAC that were seen at one point. Times are on the common clock. */
export type Solicitation = {
  readonly point: number;
  /** Of the first question since the last answer. */
  since: number;
  last: number;
  unanswered: number;
};

const ARP_REQUEST = 1;
const MOST_ADDRESSES = 2 ** 16;

/** ARP and neighbour discovery, which belong to no connection but tell why one failed. */
export class NeighbourLog {
  readonly claims = new MacClaims();
  private readonly byTarget = new Map<number, Solicitation[]>();

  static concerns(words: Int32Array, at: number): boolean {
    const protocol = words[at + Col.Proto];
    if (protocol !== Proto.Icmp6) return protocol === Proto.Arp;
    // Also router discovery and multicast listener reports, which are a link's housekeeping.
    const type = words[at + Col.Kind] >> 8;
    return (type >= 130 && type <= Icmp6Type.NeighbourAdvertisement) || type === 143;
  }

  add(rows: Rows, at: number, time: number): void {
    const {words} = rows;
    this.claims.add(rows, at, time);
    const kind = words[at + Col.Kind];
    if (words[at + Col.Proto] === Proto.Arp) {
      if (kind === ARP_REQUEST && words[at + Col.Src] !== words[at + Col.Dst])
        this.ask(words[at + Col.Dst], words, at, time);
      // Whoever sends ARP is there, whether it asks or answers.
      this.byTarget.delete(words[at + Col.Src]);
    } else if (kind >> 8 === Icmp6Type.NeighbourSolicitation) this.ask(words[at + Col.Seq], words, at, time);
    else if (kind >> 8 === Icmp6Type.NeighbourAdvertisement) this.byTarget.delete(words[at + Col.Seq]);
  }

  /** Where the address with that key was asked for and has not answered since. */
  unanswered(target: number): readonly Solicitation[] {
    return this.byTarget.get(target) ?? [];
  }

  private ask(target: number, words: Int32Array, at: number, time: number): void {
    if (this.byTarget.size === MOST_ADDRESSES) this.byTarget.clear();
    const asked = this.byTarget.get(target) ?? [];
    this.byTarget.set(target, asked);
    const point = words[at + Col.Point];
    const known = asked.find(solicitation => solicitation.point === point);
    if (!known) asked.push({point, since: time, last: time, unanswered: 1});
    else {
      known.last = time;
      known.unanswered++;
    }
  }
}
