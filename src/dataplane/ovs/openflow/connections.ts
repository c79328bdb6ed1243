import {
  type Address,
  type Ends,
  PORT_OF,
  reversed,
  SIDES,
  type Side,
  sameEnd,
  sameEnds,
  withEnd,
} from '../../../base/address.ts';
import {CT_STATES} from '../../../model/openflow/fields.ts';
import type {Bits, Nat} from '../../../model/openflow/flow.ts';
import {endsIn, hasLayer, merged, numberIn, valueIn, withEnds, withValues, ZERO} from './packet.ts';
import type {Conntrack, CtRequest, Packet} from './passage.ts';

/** An entry of one zone. In `mark` and `label`, `mask` has the bits that are not known. */
export type Connection = {
  readonly zone: number | undefined;
  readonly protocol: number | undefined;
  /** The first packet, before and after this zone's NAT. */
  readonly before: Ends;
  readonly after: Ends;
  readonly mark: Bits;
  readonly label: Bits;
  /** The commit that made it, and the one that gave it its NAT. */
  readonly madeBy?: CtRequest;
  readonly translatedBy?: Readonly<Partial<Record<Side, CtRequest>>>;
};

export type Tracking = {
  /** What the packet is to the entries that it finds. `established` unless said otherwise. */
  readonly state?: 'new' | 'established' | 'related' | 'invalid';
  /** The address and port that a NAT with a range takes. Null: a port that is not known. */
  readonly pick?: (
    request: CtRequest,
    nat: Nat,
  ) => {readonly address: Address; readonly port: number | null} | undefined;
};

type Hit = {readonly entry: Connection; readonly isReply: boolean};

/** Conntrack for one packet's passage: it starts with the entries of earlier packets, and adds those that are committed. */
export class Connections {
  entries: readonly Connection[];
  private readonly earlier: number;
  private readonly options: Tracking;

  constructor(entries: readonly Connection[] = [], options: Tracking = {}) {
    this.entries = entries;
    this.earlier = entries.length;
    this.options = options;
  }

  readonly track: Conntrack = request => {
    const {action, zone, packet} = request;
    if (this.options.state === 'invalid' || !hasLayer(packet, 'ip'))
      return withValues(packet, {ct_state: CT_STATES.trk | CT_STATES.inv, ct_zone: zone});
    const ends = endsIn(packet);
    const protocol = numberIn(packet, 'nw_proto');
    const hit = this.find(zone, protocol, ends);
    const found = hit?.isReply && action.force ? undefined : hit;
    const isReply = found?.isReply ?? false;
    const index = hit ? this.entries.indexOf(hit.entry) : this.entries.length;

    let entry = found?.entry ?? {zone, protocol, before: ends, after: ends, mark: ZERO, label: ZERO, madeBy: request};
    // Only the commit that makes an entry can give it a NAT.
    if (!found && action.commit && action.nat) entry = this.bind(entry, request, action.nat);
    if (action.commit) {
      entry = {...entry, mark: marked(entry.mark, request.mark), label: marked(entry.label, request.label)};
      const entries = [...this.entries];
      entries[index] = entry;
      this.entries = entries;
    }

    const [from, to] = isReply ? [reversed(entry.after), reversed(entry.before)] : [entry.before, entry.after];
    const changed = SIDES.filter(side => !isSame(side, from, to));
    const sides = action.nat ? changed : changed.filter(side => !isSame(side, from, ends) && sameEnd(side, to, ends));
    let state = CT_STATES.trk | (isReply ? CT_STATES.rpl : 0) | this.phase(found, index);
    for (const side of sides) state |= side === 'src' ? CT_STATES.snat : CT_STATES.dnat;
    const result = sides.reduce((each, side) => withEnd(each, side, to), ends);
    return tracked(sides.length > 0 ? withEnds(packet, result) : packet, entry, state);
  };

  private phase(found: Hit | undefined, index: number): number {
    const {state = 'established'} = this.options;
    if (!found) return CT_STATES.new;
    if (state === 'related') return CT_STATES.rel;
    return found.isReply || (index < this.earlier && state === 'established') ? CT_STATES.est : CT_STATES.new;
  }

  /** A packet that this zone has translated already still belongs to its entry. */
  private find(zone: number | undefined, protocol: number | undefined, ends: Ends): Hit | undefined {
    const entries = this.entries.filter(entry => entry.zone === zone && entry.protocol === protocol);
    const back = reversed(ends);
    const ways = [
      [ends, 'before'],
      [back, 'after'],
      [ends, 'after'],
      [back, 'before'],
    ] as const;
    for (const [tuple, stage] of ways) {
      const entry = entries.find(each => sameEnds(each[stage], tuple));
      if (entry) return {entry, isReply: tuple === back};
    }
    return undefined;
  }

  private bind(entry: Connection, request: CtRequest, nat: Nat): Connection {
    const {side, addresses, ports, flags} = nat;
    if (!side || !addresses) return entry;
    const own = entry.before[PORT_OF[side]];
    const [low, high] = ports ?? [0, 0xffff];
    const isKept = own !== null && own >= low && own <= high && !flags.includes('random') && !flags.includes('hash');
    const usual = {address: addresses[0], port: low === high ? low : isKept ? own : null};
    const {address, port} = this.options.pick?.(request, nat) ?? usual;
    const after = {...entry.before, [side]: address, [PORT_OF[side]]: hasLayer(request.packet, 'ports') ? port : null};
    return {...entry, after, translatedBy: {[side]: request}};
  }
}

const isSame = (side: Side, a: Ends, b: Ends): boolean => a[side] === b[side] && a[PORT_OF[side]] === b[PORT_OF[side]];

const marked = (old: Bits, {value, mask, unknown}: CtRequest['mark']): Bits =>
  merged(old, mask, {value, mask: unknown});

function tracked(packet: Packet, {zone, protocol, before, mark, label}: Connection, state: number): Packet {
  const icmp = hasLayer(packet, 'icmp') && {
    ct_tp_src: valueIn(packet, 'icmp_type'),
    ct_tp_dst: valueIn(packet, 'icmp_code'),
  };
  const fields = withValues(withEnds(packet, before, 'ct_'), {
    ct_state: state,
    ct_zone: zone,
    ct_nw_proto: protocol,
    ...icmp,
  });
  return new Map(fields).set('ct_mark', mark).set('ct_label', label);
}
