// What tcpdump prints for tunnels.
import {LIMITS} from '../../base/problem.ts';
import {Proto} from '../../base/protocols.ts';
import {Col, Flag, Tunnel} from '../../packet/row.ts';
import {isOtv} from '../../packet/tunnel/vxlan.ts';
import {readFrame} from './link-text.ts';
import type {Printed} from './printed.ts';

// Each of these ends where the inner packet starts, and its first group is the VNI or key.
const VXLAN = /(?:VXLAN|OTV), flags [^,]*(?:, overlay \d+)?, (?:vni|instance) (\d+):? ?/y;
const VXLAN_GPE = /VXLAN-GPE, flags [^,]*, vni (\d+):? ?/y;
const GENEVE = /Geneve, Flags [^,]*, vni (\w+)(?:, rsvd \w+)?(?:, proto [^)]*\))?(?:, options \[[^\]]*\])?:? ?/y;
const NSH = /NSH, .{0,200}?service-path-id (\w+), service-index \w+:? ?/y;
const GRE = /GREv\d(?:.{0,100}?key=(\w+))?.{0,100}?, length \d+:? ?/y;
const IPIP = /(?=IP6? |\((?:tos|hlim|flowlabel|class) |truncated-ip|\S+ > )/y;

const OTV = /OTV, flags [^(]*\((0x\w+)\), overlay (\d+)/y;
const INNER_IPV6 = /IP6|\((?:hlim|flowlabel|class) |[^\s:]*:\S+ > /y;

export function readUdpTunnel(printed: Printed): boolean {
  const start = printed.at;
  const otv = printed.take(OTV);
  printed.at = start;
  const vxlan = otv && isOtv(Number(otv[1]), Number(otv[2])) ? Tunnel.Otv : Tunnel.Vxlan;
  const entered =
    enter(printed, vxlan, VXLAN) || enter(printed, Tunnel.VxlanGpe, VXLAN_GPE) || enter(printed, Tunnel.Geneve, GENEVE);
  if (!entered) return false;
  enter(printed, Tunnel.Nsh, NSH);
  readFrame(printed);
  return true;
}

export function readIpTunnel(printed: Printed): void {
  if (printed.get(Col.Flags) & Flag.LaterFragment) return;
  if (enter(printed, Tunnel.Gre, GRE)) printed.set(Col.Proto, Proto.Gre);
  else if (enter(printed, Tunnel.Ipip, IPIP)) {
    printed.set(Col.Proto, printed.sees(INNER_IPV6) ? Proto.Ipv6 : Proto.Ipip);
  } else return;
  readFrame(printed);
}

function enter(printed: Printed, kind: Tunnel, pattern: RegExp): boolean {
  const found = printed.depth < LIMITS.tunnelDepth ? printed.take(pattern) : null;
  if (found === null) return false;
  printed.depth++;
  printed.nameTunnel(kind, Number(found[1]));
  return true;
}
