// Conntrack for a passage. A later packet finds the entries that the first one left in each zone.

import {PORT_OF} from '../../base/address.ts';
import {CT_STATES} from '../../model/openflow/fields.ts';
import {oldestFirst, type Run} from '../engine/run.ts';
import {opensEntry} from '../netfilter/conntrack.ts';
import {isOpaque} from '../premises.ts';
import {stepsOf} from '../steps.ts';
import type {Step} from '../walk.ts';
import {type Connection, Connections} from './openflow/connections.ts';
import {endsIn, numberIn, withValues} from './openflow/packet.ts';
import type {Conntrack, CtRequest, Packet} from './openflow/passage.ts';

const keyOf = ({zone, before}: Connection): string => `${zone} ${before.src} ${before.dst} ${before.dport}`;

function entriesIn(steps: readonly Step[]): Connection[] {
  const entries = steps.flatMap(step => (step.kind === 'track' && !step.outer && step.committed) || []);
  return [...new Map(entries.map(entry => [keyOf(entry), entry])).values()];
}

/** A walk is of one connection, whose client port NAT may have drawn or moved. The packet knows better than the entry. */
function withClientPort(entry: Connection, packet: Packet, isReply: boolean): Connection {
  const {before, after} = entry;
  const ends = endsIn(packet);
  const side = isReply ? 'dst' : 'src';
  const [seen, other] = isReply ? [after, before] : [before, after];
  if (seen.src !== ends[side]) return entry;
  const sport = ends[PORT_OF[side]];
  const isKept = other.sport === seen.sport && (other.src === seen.src || !isReply);
  const [own, far] = [{...seen, sport}, isKept ? {...other, sport} : other];
  return {...entry, before: isReply ? far : own, after: isReply ? own : far};
}

export class Zones {
  /** By the packet that a commit gave back. */
  readonly committed = new Map<Packet, Connection>();
  /** An entry was missed that the first packet may have made where the dumps lost track of it. */
  isUnsure = false;
  private readonly connections: Connections;
  private readonly run: Run;

  constructor(run: Run) {
    const {flow} = run.connection;
    const earlier = run.inner || flow?.state === 'invalid' ? [] : (flow?.opening?.steps ?? []);
    this.run = run;
    this.connections = new Connections(entriesIn([...earlier, ...(run.inner ? [] : oldestFirst(run.steps))]), {
      state: !flow ? 'new' : flow.state === 'related' ? 'related' : 'established',
      // An address of zeros only avoids a clash of ports.
      pick: ({packet}, {side = 'src', addresses}) =>
        /^(?:0\.0\.0\.0|::)$/.test(addresses?.[0] ?? '')
          ? {address: endsIn(packet)[side], port: endsIn(packet)[PORT_OF[side]]}
          : undefined,
    });
  }

  readonly track: Conntrack = request => {
    const {connections, run} = this;
    const {flow} = run.connection;
    if (flow)
      connections.entries = connections.entries.map(entry =>
        entry.zone === request.zone ? withClientPort(entry, request.packet, flow.direction === 'reply') : entry,
      );
    const {entries} = connections;
    const result = connections.track(request) as Packet;
    if (flow && (numberIn(result, 'ct_state') ?? 0) & CT_STATES.new) {
      this.isUnsure ||= !this.knowsOpening;
      if (!opensEntry(run)) {
        connections.entries = entries;
        return invalid(request);
      }
    }
    const entry = connections.entries.find(each => !entries.includes(each));
    if (entry) this.committed.set(result, entry);
    return result;
  };

  private get knowsOpening(): boolean {
    const opening = this.run.connection.flow?.opening;
    if (!opening || opening.assumptions.some(isOpaque) || stepsOf(opening, 'port').length === 0) return false;
    const first = opening.steps.find(step => step.kind === 'tap');
    const cameOutOfSwitch =
      first?.direction === 'in' && this.run.node.ovs?.ports.get(first.interface)?.type === 'internal';
    return !cameOutOfSwitch || !!first.envelope;
  }
}

const invalid = ({packet, zone}: CtRequest): Packet =>
  withValues(packet, {ct_state: CT_STATES.trk | CT_STATES.inv, ct_zone: zone});
