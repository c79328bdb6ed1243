// What tcpdump prints for tunnels.
import {LIMITS} from '../../base/limits.ts';
import {Proto} from '../../base/protocols.ts';
import {Col, Flag, Tunnel} from '../../packet/row.ts';
import {isOtv} from '../../packet/tunnel/vxlan.ts';
import {readFrame} from './link-text.ts';
import type {Printed} from './printed.ts';

type Form = {readonly kind: Tunnel; readonly pattern: RegExp};

/** Each pattern ends where the inner packet starts, and its first group is the VNI or key. */
const OVER_UDP: readonly Form[] = [
  {kind: Tunnel.Vxlan, pattern: /(?:VXLAN|OTV), flags [^,]*(?:, overlay \d+)?, (?:vni|instance) (\d+):? ?/y},
  {kind: Tunnel.VxlanGpe, pattern: /VXLAN-GPE, flags [^,]*, vni (\d+):? ?/y},
  {
    kind: Tunnel.Geneve,
    pattern: /Geneve, Flags [^,]*, vni (\w+)(?:, rsvd \w+)?(?:, proto [^)]*\))?(?:, options \[[^\]]*\])?:? ?/y,
  },
];
const NSH: Form = {kind: Tunnel.Nsh, pattern: /NSH, .{0,200}?service-path-id (\w+), service-index \w+:? ?/y};
const GRE: Form = {kind: Tunnel.Gre, pattern: /GREv\d(?:.{0,100}?key=(\w+))?.{0,100}?, length \d+:? ?/y};
const IPIP: Form = {kind: Tunnel.Ipip, pattern: /(?=IP6? |\((?:tos|hlim|flowlabel|class) |truncated-ip|\S+ > )/y};
const OTV = /OTV, flags [^(]*\((0x\w+)\), overlay (\d+)/y;
const INNER_IPV6 = /IP6|\((?:hlim|flowlabel|class) |[^\s:]*:\S+ > /y;

export function readUdpTunnel(printed: Printed): boolean {
  const start = printed.at;
  const otv = printed.take(OTV);
  printed.at = start;
  const real = otv !== null && isOtv(Number(otv[1]), Number(otv[2]));
  if (!OVER_UDP.some(({kind, pattern}) => enter(printed, real ? Tunnel.Otv : kind, pattern))) return false;
  enter(printed, NSH.kind, NSH.pattern);
  readFrame(printed);
  return true;
}

export function readIpTunnel(printed: Printed): void {
  if (printed.get(Col.Flags) & Flag.LaterFragment) return;
  if (enter(printed, GRE.kind, GRE.pattern)) printed.set(Col.Proto, Proto.Gre);
  else if (enter(printed, IPIP.kind, IPIP.pattern)) {
    printed.set(Col.Proto, printed.sees(INNER_IPV6) ? Proto.Ipv6 : Proto.Ipip);
  } else return;
  readFrame(printed);
}

function enter(printed: Printed, kind: Tunnel, pattern: RegExp): boolean {
  const found = printed.depth < LIMITS.tunnelDepth ? printed.take(pattern) : null;
  if (found === null) return false;
  if (printed.depth++ === 0) printed.tunnel = kind | (Number(found[1]) << 8);
  printed.tunnelsSeen |= 1 << kind;
  return true;
}
