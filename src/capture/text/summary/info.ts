// What the Info column says of the protocols whose headers it describes.
import {parseAddress} from '../../../base/address.ts';
import {DNS_PORT, Icmp6Type, IcmpType, Proto} from '../../../base/protocols.ts';
import type {Dns} from '../../../packet/application/dns.ts';
import {httpLabel} from '../../../packet/application/http.ts';
import {coded, dnsWord, httpWord, Said} from '../../../packet/application/message.ts';
import {TLS_ALERTS} from '../../../packet/application/tls.ts';
import {ArpOperation} from '../../../packet/network/arp.ts';
import {Flag} from '../../../packet/row.ts';
import {type Fields, tcpFlagsNamed} from '../listed/listed.ts';
import {portOf} from '../names.ts';
import {numberIf, PORT_ARROW, type SummaryLine} from './line.ts';

/** `80`, `http(80)` or `http`. */
const PORT = String.raw`([\w-]{1,40})(?:\((\d{1,5})\))?`;
const PORTS = `^(?:\\[TCP [^\\]]{1,80}\\] )*${PORT}${PORT_ARROW}${PORT}`;
const TCP = new RegExp(`${PORTS} \\[([^\\]]{1,80})\\] Seq=(\\d+)(?: Ack=(\\d+))?(?:.{0,40}? Len=(\\d+))?`);
const TIMESTAMPS = / TS(?:val|V)=(\d+) TS(?:ecr|ER)=(\d+)/;
const UDP = new RegExp(`${PORTS}(?: \\[[^\\]]{1,80}\\])? Len=(\\d+)|^Source port: ${PORT} +Destination port: ${PORT}`);
const DNS = /^Standard query (response )?0x([\da-f]{4}) ?(.*)/;
const ALERT = /Alert \(Level: \w+, Description: ([\w ]+)\)/;
const ECHO = /^Echo \(ping\) (request|reply) +id=0x([\da-f]+), seq=(\d+)(?:\/\d+)?(?:, (?:ttl|hop limit)=(\d+))?/;
const NEIGHBOUR = /^Neighbor (?:(Solicitation) for|Advertisement) ([\da-f:]+)/;
const ARP = /^Who has ([^\s?]+)\? +Tell (\S+)|^(\S+) is at ([\da-f:]{17})?/;

/** The texts of each code, in order. */
const UNREACHABLE_4 = `Network unreachable, Host unreachable, Protocol unreachable, Port unreachable, Fragmentation needed,
  Source route failed, Destination network unknown, Destination host unknown, Source host isolated,
  Network administratively prohibited, Host administratively prohibited, Network unreachable for TOS,
  Host unreachable for TOS, Communication administratively filtered, Host precedence violation,
  Precedence cutoff in effect`;
const UNREACHABLE_6 = `no route to destination, Administratively prohibited, Beyond scope of source address,
  Address unreachable, Port unreachable, Source address failed ingress/egress policy, Reject route to destination`;
const MESSAGES: Readonly<Record<number, Readonly<Record<string, readonly [type: number, codes?: string]>>>> = {
  [Proto.Icmp]: {
    'Destination unreachable': [IcmpType.Unreachable, UNREACHABLE_4],
    'Time-to-live exceeded': [
      IcmpType.TimeExceeded,
      'Time to live exceeded in transit, Fragment reassembly time exceeded',
    ],
    Redirect: [IcmpType.Redirect, 'Redirect for network, Redirect for host'],
  },
  [Proto.Icmp6]: {
    'Destination Unreachable': [Icmp6Type.Unreachable, UNREACHABLE_6],
    'Packet Too Big': [Icmp6Type.TooBig],
    'Time Exceeded': [Icmp6Type.TimeExceeded, 'hop limit exceeded in transit, fragment reassembly time exceeded'],
    'Router Solicitation': [Icmp6Type.RouterSolicitation],
    'Router Advertisement': [Icmp6Type.RouterAdvertisement],
  },
};
const DNS_STATUSES: Readonly<Record<string, string>> = {
  'No such name': 'NXDOMAIN',
  'Server failure': 'SERVFAIL',
  Refused: 'REFUSED',
  'Format error': 'FORMERR',
  'Not implemented': 'NOTIMP',
};

/** Undefined if the line shows only what the packet carries. */
export function readInfo({src, dst, protocol, info}: SummaryLine): Fields | undefined {
  const read = protocol === 'ARP' ? arp(info) : protocol.startsWith('ICMP') ? icmp(protocol, info) : undefined;
  const told = read ?? tcp(info) ?? udp(info) ?? (protocol === 'DNS' ? dns(info) : undefined);
  return told && {src, dst, flags: 0, ...told};
}

type Told = Partial<Fields> & Pick<Fields, 'protocol'>;

/** From the groups of two PORT patterns. */
function withPorts([srcName, srcNumber, dstName, dstNumber]: readonly string[], told: Told): Told | undefined {
  const [sport, dport] = [portOf(srcNumber ?? srcName), portOf(dstNumber ?? dstName)];
  return sport === undefined || dport === undefined ? undefined : {sport, dport, ...told};
}

function tcp(info: string): Told | undefined {
  const found = TCP.exec(info);
  if (!found) return undefined;
  const kind = tcpFlagsNamed(found[5].split(', '));
  const [seq, ack, payload] = found.slice(6).map(numberIf);
  const [tsVal, tsEcr] = TIMESTAMPS.exec(info)?.slice(1).map(Number) ?? [];
  const [window, sack, sackEnd] = [/ Win=(\d+)/, / SLE=(\d+)/, / SRE=(\d+)/].map(pattern =>
    numberIf(pattern.exec(info)?.[1]),
  );
  return withPorts(found.slice(1), {protocol: Proto.Tcp, kind, seq, ack, payload, tsVal, tsEcr, window, sack, sackEnd});
}

function udp(info: string): Told | undefined {
  const found = UDP.exec(info);
  return found
    ? withPorts(found.slice(found[1] ? 1 : 6), {protocol: Proto.Udp, payload: numberIf(found[5])})
    : undefined;
}

/** Wireshark decodes DNS on port 53. The ID stands in for the client's port, so that each lookup is a connection. */
function dns(info: string): Told | undefined {
  const [, response, hex] = DNS.exec(info) ?? [];
  if (!hex) return undefined;
  const id = Number.parseInt(hex, 16);
  const ports = response
    ? {sport: DNS_PORT, dport: id, flags: Flag.NoDstPort}
    : {sport: id, dport: DNS_PORT, flags: Flag.NoSrcPort};
  return {protocol: Proto.Udp, seq: id, ...ports};
}

export function dnsMessage(info: string): Dns | undefined {
  const [, response, , text] = DNS.exec(info) ?? [];
  if (text === undefined) return undefined;
  const failure = Object.keys(DNS_STATUSES).find(words => text.startsWith(words)) ?? '';
  const [type, name = '', ...records] = text.slice(failure.length).trim().split(/,? /);
  // The addresses after a name server's record are those of name servers.
  const own = records.slice(0, records.includes('NS') ? records.indexOf('NS') : undefined);
  const answers = own.flatMap((word, index) => (/^(?:A|AAAA)$/.test(own[index - 1]) ? (parseAddress(word) ?? []) : []));
  return {name, type, answers, ...(response && {status: DNS_STATUSES[failure] ?? 'NOERROR'})};
}

/** For Col.Message. Info does not say whether a DNS response is truncated. */
export function messageOf(info: string): number {
  const dns = dnsMessage(info);
  if (dns) return dnsWord(dns.name, dns.type, dns.status, false, dns.answers.length > 0 || hasOwnRecord(info, dns));
  if (info.startsWith('Client Hello')) return Said.TlsHello;
  const alert = ALERT.exec(info)?.[1].toLowerCase().replaceAll(' ', '_');
  const [description] = (alert && Object.entries(TLS_ALERTS).find(([, name]) => name === alert)) || [];
  return description ? coded(Said.TlsAlert, Number(description)) : httpWord(httpLabel(info));
}

const hasOwnRecord = (info: string, {name, type}: Dns): boolean => info.includes(` ${name} ${type} `);

function icmp(name: string, info: string): Told {
  const protocol = name === 'ICMPv6' ? Proto.Icmp6 : Proto.Icmp;
  const [, role, hex, seq, ttl] = ECHO.exec(info) ?? [];
  if (role) {
    const [request, reply] =
      protocol === Proto.Icmp ? [IcmpType.Echo, IcmpType.EchoReply] : [Icmp6Type.Echo, Icmp6Type.EchoReply];
    const id = Number.parseInt(hex, 16) & 0xffff;
    const kind = (role === 'request' ? request : reply) << 8;
    return {protocol, kind, sport: id, dport: id, seq: Number(seq), ttl: numberIf(ttl)};
  }
  const [, solicits, target] = NEIGHBOUR.exec(info) ?? [];
  const discovery = solicits ? Icmp6Type.NeighbourSolicitation : Icmp6Type.NeighbourAdvertisement;
  if (target) return {protocol, kind: discovery << 8, target};
  const [type, codes] = Object.entries(MESSAGES[protocol]).find(([words]) => info.startsWith(words))?.[1] ?? [];
  const code = codes?.split(/,\s+/).findIndex(words => info.includes(`(${words})`)) ?? 0;
  return {protocol, kind: type === undefined || code < 0 ? undefined : (type << 8) | code};
}

function arp(info: string): Told | undefined {
  const [, target, asker, owner, claimedMac] = ARP.exec(info) ?? [];
  if (owner) return {protocol: Proto.Arp, kind: ArpOperation.Reply, src: owner, dst: '', claimedMac};
  return target ? {protocol: Proto.Arp, kind: ArpOperation.Request, src: asker, dst: target} : undefined;
}
