import {groupBy} from '../base/maps.ts';
import {Icmp6Type, Proto} from '../base/protocols.ts';
import {ArpOperation} from '../packet/network/arp.ts';
import {Col, Flag, type Rows} from '../packet/row.ts';

/** The frames at one point in which one MAC says that it has an address. Times are on the common clock. */
export type MacClaim = {
  readonly point: number;
  readonly mac: number;
  /** Of the first of them. */
  readonly position: number;
  readonly frame: number;
  readonly first: number;
  last: number;
  /** It has spoken from the address, which a proxy never does. */
  isOwn: boolean;
  /** It has told all the link, unasked. */
  isAnnounced: boolean;
};

const MOST_CLAIMS = 2 ** 16;
const MOST_FOR_ONE_ADDRESS = 256;
/** Calico gives it to the node's end of every pod's link. */
const PLACEHOLDER = 0xeeeeeeee | 0;
/** A MAC that only answers for so many addresses is a proxy. */
const PROXIED = 3;

/** Who claims which address, by ARP and neighbour discovery. */
export class MacClaims {
  private readonly byAddress = new Map<number, MacClaim[]>();
  private size = 0;

  add({words, floats}: Rows, at: number, time: number): void {
    const [kind, src, flags, mac] = [
      words[at + Col.Kind],
      words[at + Col.Src],
      words[at + Col.Flags],
      words[at + Col.SrcMac],
    ];
    const isArp = words[at + Col.Proto] === Proto.Arp;
    const isAdvertisement = !isArp && kind >> 8 === Icmp6Type.NeighbourAdvertisement;
    if (!isArp && !isAdvertisement && kind >> 8 !== Icmp6Type.NeighbourSolicitation) return;
    if (mac === 0 || mac === PLACEHOLDER || words[at + Col.Tunnel] !== 0) return;
    const address = isAdvertisement ? words[at + Col.Seq] : src;
    const isAnnounced = isArp ? src === words[at + Col.Dst] : isAdvertisement && (flags & Flag.ToGroup) !== 0;
    const isOwn = isAnnounced || (isArp ? kind === ArpOperation.Request : src === address);
    const point = words[at + Col.Point];
    if (this.size === MOST_CLAIMS) this.clear();
    const claims = this.byAddress.get(address) ?? [];
    const known = claims.find(claim => claim.point === point && claim.mac === mac);
    if (known) {
      known.last = time;
      known.isOwn ||= isOwn;
      known.isAnnounced ||= isAnnounced;
    } else if (claims.length < MOST_FOR_ONE_ADDRESS) {
      const [position, frame] = [floats[(at + Col.Position) >> 1], words[at + Col.Frame]];
      claims.push({point, mac, position, frame, first: time, last: time, isOwn, isAnnounced});
      this.byAddress.set(address, claims);
      this.size++;
    }
  }

  /** By address key, where several MACs claim it or one has announced it. Proxies are left out. */
  disputed(): [number, MacClaim[]][] {
    const answered = [...this.byAddress.values()].flatMap(claims => [
      ...new Set(claims.flatMap(({mac, isOwn}) => (isOwn ? [] : mac))),
    ]);
    const byMac = groupBy(answered, mac => mac);
    const isByProxy = ({mac, isOwn}: MacClaim): boolean => !isOwn && (byMac.get(mac)?.length ?? 0) >= PROXIED;
    return [...this.byAddress]
      .map(([address, claims]): [number, MacClaim[]] => [address, claims.filter(claim => !isByProxy(claim))])
      .filter(([, claims]) => claims.some(({mac, isAnnounced}) => isAnnounced || mac !== claims[0].mac));
  }

  private clear(): void {
    this.byAddress.clear();
    this.size = 0;
  }
}
