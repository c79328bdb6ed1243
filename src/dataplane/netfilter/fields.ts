import {type Address, familyOf} from '../../base/address.ts';
import {hasPorts, Icmp6Type, IcmpType, isIcmp, Proto, TcpFlag} from '../../base/protocols.ts';
import {devicesWith, groupType} from '../../model/addresses.ts';
import type {Association} from '../../model/ciphers.ts';
import {CtState, CtStatus, type Field} from '../../model/rule.ts';
import {ofCarrier} from '../cipher/policies.ts';
import {guessOnce, type Run} from '../engine/run.ts';
import {isLocal, knownLocal} from '../linux/own-address.ts';
import {isLastResort, type Lookup, leadsBack, lookUpReverse} from '../linux/routing.ts';
import {type CtView, hasEntry, isFollower, isReply} from './ct-view.ts';

export type Scalar = string | number;

/** Null: the packet has no such field. Undefined: nothing tells. A function settles it by an assumption. */
export type Reading = Scalar | null | undefined | (() => Scalar | undefined);

const port = (run: Run, value: number | null): Reading => (hasPorts(run.header.protocol) ? (value ?? undefined) : null);

const entry = (run: Run, read: (connection: CtView) => Reading): Reading =>
  hasEntry(run.connection) ? read(run.connection) : null;

function addressType(run: Run, address: Address): Reading {
  if (address === '') return run.iif === '' ? 'local' : 'unicast';
  const group = groupType(run.node, address);
  if (group) return group;
  const type = (): string => (isLocal(run, address) ? 'local' : 'unicast');
  return knownLocal(run, address) === undefined ? type : type();
}

function addressTypeOn(run: Run, address: Address, device: string | undefined): Reading {
  const type = addressType(run, address);
  const narrow = (found: Scalar | undefined): Scalar | undefined => {
    if (found !== 'local') return found;
    const owners = devicesWith(run.node, address);
    if (device === undefined || owners.length === 0) return undefined;
    return owners.includes(device) ? 'local' : 'unicast';
  };
  return typeof type === 'function' ? () => narrow(type()) : narrow(type ?? undefined);
}

function ctState({connection}: Run): number {
  // Ahead of conntrack a packet is invalid, or new once a rule has chosen its zone.
  if (!hasEntry(connection)) return connection.state ?? (connection.tracking ? CtState.New : CtState.Invalid);
  const {state = 0, status} = connection;
  return state | (status & CtStatus.Snat ? CtState.Snat : 0) | (status & CtStatus.Dnat ? CtState.Dnat : 0);
}

export const tcpFlagsOf = ({header, connection}: Run): number =>
  header.tcpFlags ?? (connection.flow ? TcpFlag.Ack : TcpFlag.Syn);

function icmpType({header, connection}: Run): Reading {
  if (!isIcmp(header.protocol)) return null;
  const [request, reply] =
    header.protocol === Proto.Icmp ? [IcmpType.Echo, IcmpType.EchoReply] : [Icmp6Type.Echo, Icmp6Type.EchoReply];
  return header.icmpType ?? (isReply(connection) ? reply : request);
}

function leadsOut(run: Run, back: Lookup, strict: boolean): number | undefined {
  if (back.type === 'unknown' || (strict && run.iif === undefined)) return undefined;
  const found = back.type === 'unicast' && (!strict || leadsBack(run, back));
  return !found && isLastResort(back) ? undefined : Number(found);
}

function reversePath(run: Run, strict: boolean, mark: number, stops = false): number | undefined {
  if (run.iif === 'lo') return 1;
  const prefers = strict && familyOf(run.header.dst) === 6 ? run.iif : undefined;
  return leadsOut(run, lookUpReverse(run, mark, {stops, ignoresLinks: !stops, prefers}), strict);
}

/** In Linux 7.3, and not in 6.12, the IPv6 `fib` of nftables stops at a route that routing passes over. */
function fib(run: Run, strict: boolean, mark: number): Reading {
  const routed = reversePath(run, strict, mark);
  if (run.iif === 'lo' || familyOf(run.header.dst) === 4) return routed;
  const stopped = reversePath(run, strict, mark, true);
  const [major, minor] = (run.node.sysctls.get('kernel.osrelease')?.value ?? '')
    .split('.')
    .map(part => Number.parseInt(part, 10));
  if (stopped === routed || major < 7) return routed;
  if (major > 7 || minor >= 3) return stopped;
  return () => (guessOnce(run, {about: 'fib-stops'}, {key: 'fib', usually: major === 7}) ? stopped : routed);
}

/** A packet that no state carries has a value that no rule asks for. */
const ofIpsec =
  (direction: 'in' | 'out', read: (state: Partial<Association>) => Scalar | undefined) =>
  (run: Run): Reading =>
    ofCarrier(run, direction, read, -1);
const isTunnel = ({mode}: Partial<Association>): number | undefined => (mode ? Number(mode === 'tunnel') : undefined);

export const FIELDS: Readonly<Record<Field, (run: Run) => Reading>> = {
  saddr: run => run.header.src || undefined,
  daddr: run => run.header.dst,
  ctOriginalSaddr: run => entry(run, ({original}) => original.src || undefined),
  ctOriginalDaddr: run => entry(run, ({original}) => original.dst),
  ctReplySaddr: run => entry(run, ({translated}) => translated.dst),
  ctReplyDaddr: run => entry(run, ({translated}) => translated.src || undefined),
  family: run => familyOf(run.header.dst),
  protocol: run => run.header.protocol,
  sport: run => port(run, run.header.sport),
  dport: run => port(run, run.header.dport),
  ctOriginalSport: run => entry(run, ({original}) => port(run, original.sport)),
  ctOriginalDport: run => entry(run, ({original}) => port(run, original.dport)),
  ctReplySport: run => entry(run, ({translated}) => port(run, translated.dport)),
  ctReplyDport: run => entry(run, ({translated}) => port(run, translated.sport)),
  tcpFlags: run => (run.header.protocol === Proto.Tcp ? tcpFlagsOf(run) : null),
  icmpType,
  icmpCode: run => (isIcmp(run.header.protocol) ? (run.header.icmpCode ?? 0) : null),
  icmpTypeAndCode: run => {
    const type = icmpType(run);
    return typeof type === 'number' ? (type << 8) | (run.header.icmpCode ?? 0) : type;
  },
  ttl: run => run.header.ttl,
  tos: run => run.header.tos,
  length: run => run.header.length,
  mark: run => run.mark,
  ctMark: run => entry(run, ({mark}) => mark),
  ctState,
  ctStatus: run => entry(run, ({status}) => status),
  ctDirection: run => entry(run, connection => Number(isReply(connection) && isFollower(connection))),
  iif: run => run.iif,
  oif: run => run.oif,
  physdevIn: run => run.portIn,
  physdevOut: run => run.portOut,
  saddrType: run => addressType(run, run.header.src),
  daddrType: run => addressType(run, run.header.dst),
  saddrTypeOnIif: run => addressTypeOn(run, run.header.src, run.iif),
  daddrTypeOnIif: run => addressTypeOn(run, run.header.dst, run.iif),
  saddrTypeOnOif: run => addressTypeOn(run, run.header.src, run.oif),
  daddrTypeOnOif: run => addressTypeOn(run, run.header.dst, run.oif),
  bridged: run => Number(run.bridged),
  ipvs: run => Number(run.handledByIpvs),
  laterFragment: () => 0,
  ipsecIn: run => ofCarrier(run, 'in', () => 1, 0),
  ipsecInReqid: ofIpsec('in', ({reqid}) => reqid),
  ipsecInSpi: ofIpsec('in', ({spi}) => spi),
  ipsecInProtocol: ofIpsec('in', ({protocol}) => protocol),
  ipsecInTunnel: ofIpsec('in', isTunnel),
  ipsecInSaddr: ofIpsec('in', ({src}) => src),
  ipsecInDaddr: ofIpsec('in', ({dst}) => dst),
  ipsecOut: run => ofCarrier(run, 'out', () => 1, 0),
  ipsecOutReqid: ofIpsec('out', ({reqid}) => reqid),
  ipsecOutSpi: ofIpsec('out', ({spi}) => spi),
  ipsecOutProtocol: ofIpsec('out', ({protocol}) => protocol),
  ipsecOutTunnel: ofIpsec('out', isTunnel),
  ipsecOutSaddr: ofIpsec('out', ({src}) => src),
  ipsecOutDaddr: ofIpsec('out', ({dst}) => dst),
  reversePath: run => reversePath(run, true, 0),
  reversePathLoose: run => reversePath(run, false, 0),
  reversePathByMark: run => reversePath(run, true, run.mark),
  reversePathLooseByMark: run => reversePath(run, false, run.mark),
  reversePathOfNft: run => fib(run, true, 0),
  reversePathLooseOfNft: run => fib(run, false, 0),
  reversePathByMarkOfNft: run => fib(run, true, run.mark),
  reversePathLooseByMarkOfNft: run => fib(run, false, run.mark),
};

export const isPort = (field: Field): boolean => /[sd]port$/i.test(field);

export function holdsClientPort(run: Run, field: Field): boolean {
  if (field === 'ctOriginalSport' || field === 'ctReplyDport') return true;
  return !run.inner && field === (isReply(run.connection) ? 'dport' : 'sport');
}
