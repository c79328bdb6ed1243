// What tcpdump prints for IPv4, IPv6 and ARP.

import {hasPorts, Proto, protocolNumber} from '../../base/protocols.ts';
import {ArpOperation} from '../../packet/network/arp.ts';
import {Col, Flag} from '../../packet/row.ts';
import {Code, codesOf} from './codes.ts';
import {readIcmp} from './icmp-text.ts';
import {int32, lastFourBytes} from './names.ts';
import type {Printed} from './printed.ts';
import {readTransport} from './transport-text.ts';
import {readIpTunnel} from './tunnel-text.ts';

const IP = codesOf('IP ');
const IP6 = codesOf('IP6 ');
const TRUNCATED = /truncated-ip6? - \d+ bytes missing! ?/y;
const IPV4_FIELDS =
  /\(tos \S+ (?:ttl +(\d+), )?id (\d+), offset (\d+), flags \[([^\]]*)\], proto:? [^(]*\((\d+)\), length:? (\d+)(.{0,400}?)\) (?=\S+ > )/y;
const IPV6_FIELDS =
  /\((?:class \w+, )?(?:flowlabel 0x(\w+), )?hlim (\d+), next-header:? [^(]*\((\d+)\),? payload length:? (\d+)\) /y;
const ARROW = codesOf(' > ');
const COLON = codesOf(':');
/** After extension headers, ports are printed apart from the addresses. */
const EXTENSION = /(?:HBH|DSTOPT) (?:\([^)]*\) ?)* *|(?:RT6|srcrt) \([^)]*\)+ *|AH\(\S*\): */y;
const FRAGMENT = /frag \((?:0x(\w+):)?(\d+)\|(\d+)\) ?/y;
const LATE_PORTS = /([^\s.:]+) > ([^\s.:]+): +/y;
/** A host name has dots too, so only what follows the addresses says whether they end in ports. */
const PORTLESS =
  /(?:\[[^\]]*icmp6[^\]]*\] )?(?:ICMP|IP6? |GREv|ESP\(|AH\(|igmp|VRRP|OSPF|PIM|ip-proto-|frag \(|HBH|DSTOPT|RT6|\(tos |\S+ > \S+: |(?:udp|tcp|icmp|sctp)$)/y;
const NUMERIC_HOST = /^(?:\d+\.){3}\d+$|^[^.]*$/;
const LATER_FRAGMENT = /(?:ip-proto-(\d+)|(udp|tcp|icmp|sctp))$/y;
const NAMED_PROTOCOL = /ESP|igmp|VRRP|OSPF|PIM/y;
const ARP =
  /(?:ARP, |arp )?(?:Ethernet \(len 6\), IPv4 \(len 4\), )?(?:(?:Request )?who-has (\S+) (?:\(.{0,60}?\) )?tell ([^\s,]+)|[Rr]eply (\S+) is-at ([\da-f:]{17})?)/y;

/** Says whether it was understood. If it was not, the row is as it was. */
export function readIp(printed: Printed, linkSaysIpv6: boolean): boolean {
  const {src, dst} = printed;
  const named6 = printed.pass(IP6);
  if (named6 || printed.pass(IP)) printed.passSpaces();
  const truncated = printed.next === Code.t && printed.skip(TRUNCATED);
  const hasFields = printed.next === Code.Parenthesis;
  const v4 = hasFields ? printed.take(IPV4_FIELDS) : null;
  const v6 = hasFields && !v4 ? printed.take(IPV6_FIELDS) : null;
  if (!readEnds(printed)) return false;

  claim(printed);
  if (truncated && printed.depth > 0 && !printed.quoted) printed.flag(Flag.OuterFragment);
  if (named6 || linkSaysIpv6 || v6 || src.hasColon) printed.flag(Flag.Ipv6);
  printed.ipPayload = -1;
  if (v4) readIpv4Fields(printed, v4);
  if (v6) readIpv6Fields(printed, v6);

  const ported = src.numbers >= 4 || (!NUMERIC_HOST.test(src.whole) && !printed.sees(PORTLESS));
  printed.set(Col.Src, ported ? src.host : printed.address(src.whole));
  printed.set(Col.Dst, ported ? dst.host : printed.address(dst.whole));
  if (ported) readTransport(printed, src.port, dst.port);
  else readPortless(printed);
  return true;
}

function readEnds(printed: Printed): boolean {
  const {src, dst, at} = printed;
  const found = src.read(false) && printed.pass(ARROW) && dst.read(true) && printed.pass(COLON);
  if (found) printed.passSpaces();
  else printed.at = at;
  return found;
}

function claim(printed: Printed): void {
  if (printed.depth > 0) printed.moveOutward();
  printed.flag(Flag.Decoded);
}

function readIpv4Fields(printed: Printed, [, ttl = '0', id, offset, flags, protocol, length, more]: string[]): void {
  printed.know(Col.Ttl, int32(ttl), Flag.HasTtl);
  printed.know(Col.Id, int32(id), Flag.HasId);
  printed.know(Col.Length, int32(length), Flag.HasLength);
  printed.set(Col.Proto, int32(protocol) % Proto.Arp);
  if (!more.includes('options')) printed.ipPayload = int32(length) - 20;
  if (flags.includes('DF')) printed.flag(Flag.DontFragment);
  if (offset !== '0') printed.know(Col.Seq, int32(offset), Flag.LaterFragment | Flag.HasSeq);
  else if (flags.includes('+')) printed.flag(Flag.FirstFragment);
}

function readIpv6Fields(printed: Printed, [, label = '0', hopLimit, next, length]: string[]): void {
  printed.know(Col.Ttl, int32(hopLimit), Flag.HasTtl);
  printed.know(Col.Id, Number.parseInt(label, 16), Flag.HasId);
  printed.set(Col.Proto, int32(next) % Proto.Arp);
  // A jumbogram's length is not in this field.
  if (length === '0') return;
  printed.know(Col.Length, int32(length) + 40, Flag.HasLength);
  printed.ipPayload = int32(length);
}

function readPortless(printed: Printed): void {
  readExtensions(printed);
  const later = printed.take(LATER_FRAGMENT);
  if (later) {
    const protocol = (protocolNumber(later[1] ?? later[2]) ?? 0) % Proto.Arp;
    // tcpdump would have decoded any of these, had it been the start of a packet.
    const known = hasPorts(protocol) || protocol === Proto.Icmp || protocol === Proto.Ipip || protocol === Proto.Gre;
    printed.know(Col.Proto, protocol, known ? Flag.LaterFragment : 0);
  }
  const ports = printed.take(LATE_PORTS);
  if (ports) readTransport(printed, printed.names.port(ports[1]), printed.names.port(ports[2]));
  else if (!readIcmp(printed)) {
    if (printed.ipPayload >= 0) printed.know(Col.Payload, printed.ipPayload, Flag.HasPayload);
    const name = printed.take(NAMED_PROTOCOL)?.[0];
    if (name) printed.set(Col.Proto, protocolNumber(name) ?? 0);
    else readIpTunnel(printed);
  }
}

function readExtensions(printed: Printed): void {
  for (;;) {
    const fragment = printed.take(FRAGMENT);
    if (!fragment && !printed.skip(EXTENSION)) return;
    printed.set(Col.Proto, 0);
    printed.ipPayload = fragment ? int32(fragment[3]) : -1;
    if (!fragment) continue;
    const [, id, offset] = fragment;
    if (id) printed.know(Col.Id, Number.parseInt(id, 16), Flag.HasId);
    if (offset === '0') printed.flag(Flag.FirstFragment);
    else printed.know(Col.Seq, int32(offset), Flag.LaterFragment | Flag.HasSeq);
  }
}

/** A reply's target is not printed. */
export function readArp(printed: Printed): boolean {
  const found = printed.take(ARP);
  if (found === null) return false;
  const [, target, asker, owner, mac] = found;
  claim(printed);
  printed.set(Col.Proto, Proto.Arp);
  printed.know(Col.Kind, owner ? ArpOperation.Reply : ArpOperation.Request, Flag.HasKind);
  printed.set(Col.Src, printed.address(owner ?? asker));
  printed.set(Col.Dst, owner ? 0 : printed.address(target));
  if (mac && printed.depth === 0) printed.set(Col.SrcMac, lastFourBytes(mac));
  return true;
}
