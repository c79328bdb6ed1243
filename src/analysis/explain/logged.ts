// Finds what a log says of a packet, be it one of the log's own or one that a capture shows.

import {reversed} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import {hasPorts, Proto} from '../../base/protocols.ts';
import {addressOf, type LoggedPacket} from '../../capture/text/log/logged-packets.ts';
import {isLogged} from '../../correlate/hops/logged-hops.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {NONE} from '../../correlate/traffic.ts';
import {isByRules} from '../../dataplane/drops.ts';
import {packetLogsOf} from '../../input/packet-logs.ts';
import type {Cluster} from '../../model/cluster.ts';
import type {Topology} from '../../model/topology/topology.ts';
import type {Connection, Failure} from './connection.ts';
import {type Fate, isLoss} from './fate.ts';
import {failedRequest, isForMany, type Judgement} from './outcome.ts';

export type LogEntry = {
  readonly node: string;
  readonly packet: LoggedPacket;
  /** It is the sighting's own line, or shares its IP ID or sequence number; else only its addresses and ports. */
  readonly isSure: boolean;
};

type Indexed = Omit<LogEntry, 'isSure'>;
type Named = Pick<Sighting, 'protocol' | 'src' | 'dst'> & {
  sport?: number | null;
  dport?: number | null;
  kind?: number | null;
};

const keyOf = ({protocol, src, sport, dst, dport, kind}: Named, id: number | string): string =>
  `${protocol} ${src} ${dst} ${hasPorts(protocol) ? `${sport} ${dport}` : ''} ${kind ?? ''} ${id}`;

const worth = ({drop}: LoggedPacket): number => (drop?.by === 'verdict' ? 2 : drop ? 1 : 0);

/** Each packet under each of its two headers, with its IP ID and without. Of several, the one that says most. */
const indexOf = memo((cluster: Cluster): ReadonlyMap<string, Indexed> => {
  const index = new Map<string, Indexed>();
  for (const {node, packets, namesHosts} of packetLogsOf(cluster)) {
    for (const packet of packets) {
      const entry = {node: (namesHosts && packet.host) || node, packet};
      for (const {fields} of new Set([packet.first, packet.last])) {
        const named = {...fields, src: addressOf(fields.src), dst: addressOf(fields.dst)};
        for (const key of [keyOf(named, fields.id ?? ''), keyOf(named, '')]) {
          const held = index.get(key);
          if (!held || worth(packet) > worth(held.packet)) index.set(key, entry);
        }
      }
    }
  }
  return index;
});

export const hasLogs = ({cluster}: Topology): boolean => indexOf(cluster).size > 0;

/** The entry of the packet with these hops that says most, and of equals the one furthest along its way. */
export function logEntryOf({cluster}: Topology, hops: readonly Sighting[]): LogEntry | undefined {
  const index = indexOf(cluster);
  const entries = hops.flatMap((hop): LogEntry[] => {
    const found = index.get(keyOf(hop, hop.id ?? '')) ?? index.get(keyOf(hop, ''));
    if (!found) return [];
    const {id, seq} = found.packet.first.fields;
    const compared = [
      [hop.id, id],
      [hop.seq, seq],
    ].filter(([own, logged]) => own !== null && logged !== undefined);
    if (compared.some(([own, logged]) => own !== logged)) return [];
    return [{...found, isSure: isLogged(hop) || compared.some(([own]) => own !== 0)}];
  });
  const best = entries.reverse().sort((a, b) => worth(b.packet) - worth(a.packet))[0];
  return best?.packet.drop && wentBeyond(hops, best.node) ? undefined : best;
}

/** The captures are right. */
function wentBeyond(hops: readonly Sighting[], node: string): boolean {
  const last = hops[hops.length - 1];
  return last.point.node === node ? last.direction === 'out' : hops.some(hop => hop.point.node === node);
}

/** These spare a look at the packets of most connections. 0 stands for none. */
const troubledPortsOf = memo((cluster: Cluster): ReadonlySet<number> => {
  const troubled = packetLogsOf(cluster).flatMap(({packets}) => packets.filter(({drop, resent}) => drop || resent));
  return new Set(
    troubled.flatMap(({first, last}) => [first, last].flatMap(({fields}) => [fields.sport ?? 0, fields.dport ?? 0])),
  );
});

/** Where a log tells of a drop or a second try in a connection: the entries of its packets, as far as they are kept. */
export function logEntriesOf(connection: Connection): LogEntry[] {
  const {topology, summary, traffic} = connection;
  const ports = troubledPortsOf(topology.cluster);
  if (ports.size === 0) return [];
  const {client, server, all, reset, answer} = summary;
  const clientPorts =
    client.first === NONE ? traffic.sightings(server.first).map(reversed) : traffic.sightings(client.first);
  if (!clientPorts.some(({sport}) => sport === null || ports.has(sport))) return [];
  const kept = [client, server].flatMap(one => [one.first, one.widest, one.odd, one.repeats?.stuck ?? NONE]);
  const packets = all?.map(({packet}) => packet) ?? [...kept, answer, reset?.packet ?? NONE];
  return packets.flatMap(packet => logEntryOf(topology, traffic.hops(packet)) ?? []);
}

// A log shows only what some rule logged. It can tell that a packet was dropped, and never that one is missing.

/** Undefined where the captures are to judge. */
export function judgeByLogs(connection: Connection): Judgement | undefined {
  const {topology, summary} = connection;
  const {protocol, opened, proceeded, client, server} = summary;
  if (!hasLogs(topology) || (protocol === Proto.Tcp && (!opened || proceeded))) return undefined;
  const {opening, reply, refusal} = connection;
  const asked = logEntryOf(topology, opening.hops);
  const isForOne = !isForMany(topology, opening.hops[0]);
  if (asked?.packet.drop && (server.packets === 0 || refusal) && isForOne)
    return {
      outcome: refusal || asked.packet.drop.rejects ? 'refused' : 'lost',
      failure: endedAsLogged(failedRequest(connection), asked),
    };
  const answered = logEntryOf(topology, reply);
  if (answered?.packet.drop && !refusal)
    return {outcome: 'lost', failure: endedAsLogged(connection.follow('reply', false, reply), answered)};
  if (refusal || !isLogged(opening.hops[0])) return undefined;

  // A log never shows a reply after its NAT is undone.
  const isStuck = [client, server].some(({repeats}) => repeats && repeats.stuck !== NONE);
  if (server.packets > 0) return isStuck ? undefined : {outcome: asked?.packet.resent ? 'unknown' : 'answered'};
  if (!opening.hops.every(isLogged) || !isForOne) return undefined;
  const failure = failedRequest(connection);
  if (isLoss(failure.fate) && (!asked || fitsLog(failure.fate, asked))) return {outcome: 'lost', failure};
  return asked?.packet.resent
    ? {outcome: 'lost', failure: {...failure, fate: {...failure.fate, kind: 'unknown'}}}
    : {outcome: 'unknown'};
}

/** The dumps tell more of a drop than a log does, if they lead to the same one. */
function endedAsLogged(failure: Failure, entry: LogEntry): Failure {
  const {fate} = failure;
  if (fate.kind === 'dropped' && fate.visit.node === entry.node && fitsLog(fate, entry)) return failure;
  const visit = failure.replay.visits.findLast(({hops}) => hops.length > 0) ?? fate.visit;
  return {...failure, fate: {kind: 'logged', visit, entry, opaque: []}};
}

/** The model does not drop the packet before the place where the log shows it, nor by a rule that a trace would name. */
export function fitsLog({kind, visit: {node, walk}}: Fate, entry: LogEntry): boolean {
  const {ending, steps} = walk;
  if (kind !== 'dropped' || ending.kind !== 'dropped' || node !== entry.node) return true;
  const {last, lastStep, drop} = entry.packet;
  const wasRouted = steps.some(step => step.kind === 'hook' && (step.hook === 'FORWARD' || step.hook === 'OUTPUT'));
  if (last.out !== undefined && !wasRouted) return false;
  if (!lastStep || ending.outer) return true;
  return isByRules(ending) ? ending.chain === lastStep.chain : !drop;
}
