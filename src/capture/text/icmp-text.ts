// What tcpdump prints for ICMP and ICMPv6.
import {Icmp6Type, IcmpType, Proto, protocolNumber} from '../../base/protocols.ts';
import {Col, Flag} from '../../packet/row.ts';
import {readIp} from './ip-text.ts';
import {int32} from './names.ts';
import type {Printed} from './printed.ts';

type Message = readonly [type: number, code: number, pattern: RegExp];

const message = (type: number, code: number, text: string): Message => [type, code, new RegExp(text, 'y')];

/** Where the packet that an error is about was going. */
const HOST = '(?<host>[^\\s,]+)';
const PORT = `${HOST} (?:protocol )?(?<protocol>\\w+) port (?<port>[^\\s,]+)`;
const ECHO = ', id (?<id>\\d+), seq (?<seq>\\d+)';
const LENGTH = '(?:, length \\d+)?';

/** Longer texts stand before those that they begin with. */
const ICMP: readonly Message[] = [
  message(IcmpType.Echo, 0, `echo request${ECHO}`),
  message(IcmpType.EchoReply, 0, `echo reply${ECHO}`),
  message(IcmpType.Unreachable, 3, `${PORT} unreachable`),
  message(IcmpType.Unreachable, 2, `${HOST} protocol (?<protocol>\\d+) unreachable`),
  message(IcmpType.Unreachable, 4, `${HOST} unreachable - need to frag(?: \\(mtu (?<mtu>\\d+))?`),
  message(IcmpType.Unreachable, 5, `${HOST} unreachable - source route`),
  message(IcmpType.Unreachable, 6, `net ${HOST} unreachable - unknown`),
  message(IcmpType.Unreachable, 7, `host ${HOST} unreachable - unknown`),
  message(IcmpType.Unreachable, 8, `${HOST} unreachable - source host`),
  message(IcmpType.Unreachable, 13, `host ${HOST} unreachable - admin prohibited filter`),
  message(IcmpType.Unreachable, 9, `net ${HOST} unreachable - admin`),
  message(IcmpType.Unreachable, 10, `host ${HOST} unreachable - admin`),
  message(IcmpType.Unreachable, 11, `net ${HOST} unreachable - tos`),
  message(IcmpType.Unreachable, 12, `host ${HOST} unreachable - tos`),
  message(IcmpType.Unreachable, 14, `host ${HOST} unreachable - host precedence`),
  message(IcmpType.Unreachable, 15, `host ${HOST} unreachable - precedence`),
  message(IcmpType.Unreachable, 0, `net ${HOST} unreachable`),
  message(IcmpType.Unreachable, 1, `host ${HOST} unreachable`),
  message(IcmpType.Redirect, 0, `redirect ${HOST} to net`),
  message(IcmpType.Redirect, 1, `redirect ${HOST} to host`),
  message(IcmpType.TimeExceeded, 0, 'time exceeded in-transit'),
  message(IcmpType.TimeExceeded, 1, 'ip reassembly time exceeded'),
  message(IcmpType.ParameterProblem, 0, 'parameter problem'),
  message(IcmpType.SourceQuench, 0, 'source quench'),
];

const UNREACHABLE = 'destination unreachable, +';
const ICMP6: readonly Message[] = [
  message(Icmp6Type.Echo, 0, `echo request(?:, id (?<id>\\d+))?, seq (?<seq>\\d+)`),
  message(Icmp6Type.EchoReply, 0, `echo reply(?:, id (?<id>\\d+))?, seq (?<seq>\\d+)`),
  message(Icmp6Type.NeighbourSolicitation, 0, `neighbor solicitation${LENGTH}, who has (?<target>[^\\s,]+)`),
  message(Icmp6Type.NeighbourAdvertisement, 0, `neighbor advertisement${LENGTH}, tgt is (?<target>[^\\s,]+)`),
  message(Icmp6Type.RouterSolicitation, 0, 'router solicitation'),
  message(Icmp6Type.RouterAdvertisement, 0, 'router advertisement'),
  message(Icmp6Type.Unreachable, 0, `${UNREACHABLE}unreachable route ${HOST}`),
  message(Icmp6Type.Unreachable, 1, `${UNREACHABLE}unreachable prohibited ${HOST}`),
  message(Icmp6Type.Unreachable, 2, `${UNREACHABLE}beyond scope ${HOST}`),
  message(Icmp6Type.Unreachable, 3, `${UNREACHABLE}unreachable address ${HOST}`),
  message(Icmp6Type.Unreachable, 4, `${UNREACHABLE}unreachable port(?:, ${PORT})?`),
  message(Icmp6Type.Unreachable, 5, `${UNREACHABLE}unknown unreach code \\(5\\)`),
  message(Icmp6Type.Unreachable, 6, `${UNREACHABLE}unknown unreach code \\(6\\)`),
  message(Icmp6Type.TooBig, 0, 'packet too big, mtu (?<mtu>\\d+)'),
  message(Icmp6Type.TimeExceeded, 0, `time exceeded in-transit for ${HOST}`),
  message(Icmp6Type.TimeExceeded, 1, 'time exceeded in-transit \\(reassembly\\)'),
  message(Icmp6Type.ParameterProblem, 0, 'parameter problem'),
];

const START = /(?:\[[^\]]*icmp6[^\]]*\] )?ICMP(6,)? /y;
const SIZE = /.{0,200}?, length (\d+)(?: \(wrong icmp cksum .{0,20}!\))? ?/y;
const QUOTE = /(?:IP )?\(tos /y;
const ICMP_HEADER = 8;

export function readIcmp(printed: Printed): boolean {
  const start = printed.take(START);
  if (start === null) return false;
  printed.set(Col.Proto, start[1] ? Proto.Icmp6 : Proto.Icmp);
  const groups = readMessage(printed, start[1] ? ICMP6 : ICMP);
  const {id, seq, mtu, target} = groups;
  if (id) printed.know(Col.Ports, int32(id) * 0x10001, Flag.HasPorts);
  if (seq ?? mtu) printed.know(Col.Seq, int32(seq ?? mtu), Flag.HasSeq);
  if (target) printed.know(Col.Seq, printed.address(target), Flag.HasSeq);
  const printedSize = printed.take(SIZE)?.[1];
  const size = printedSize ? int32(printedSize) : printed.ipPayload;
  if (size >= ICMP_HEADER) printed.know(Col.Payload, size - ICMP_HEADER, Flag.HasPayload);
  printed.quote(() => readQuote(printed, groups));
  return true;
}

function readMessage(printed: Printed, messages: readonly Message[]): Record<string, string> {
  for (const [type, code, pattern] of messages) {
    const found = printed.take(pattern);
    if (found === null) continue;
    printed.know(Col.Kind, (type << 8) | code, Flag.HasKind);
    return found.groups ?? {};
  }
  return {};
}

/** Only -v prints the quoted packet, and only for IPv4. Otherwise the message may still name its destination. */
function readQuote(printed: Printed, {host, protocol, port}: Record<string, string>): void {
  if ((printed.sees(QUOTE) && readIp(printed, false)) || !host) return;
  const ofError = (column: Col): number => printed.words[printed.row - Col.Stride + column];
  printed.know(Col.Src, ofError(Col.Dst), Flag.Decoded | (ofError(Col.Flags) & Flag.Ipv6));
  printed.set(Col.Dst, printed.address(host));
  if (protocol) printed.set(Col.Proto, (protocolNumber(protocol) ?? 0) % Proto.Arp);
  if (port) printed.set(Col.Ports, Math.max(0, printed.names.port(port)));
}
