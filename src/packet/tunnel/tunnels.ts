import {Proto} from '../../base/protocols.ts';
import type {Decode, Frame} from '../frame.ts';
import {Tunnel} from '../row.ts';
import {decodeGeneve} from './geneve.ts';
import {decodeGre} from './gre.ts';
import {decodeIpip} from './ipip.ts';
import {decodeVxlan} from './vxlan.ts';
import {decodeVxlanGpe} from './vxlan-gpe.ts';

type Carrier = {
  readonly kind: Tunnel;
  readonly decode: Decode;
  readonly udpPorts?: readonly number[];
  readonly ipProtocols?: readonly number[];
};

/** The tunnels that ride on UDP or IP. OTV, ERSPAN and NSH are found inside these. */
const CARRIERS: readonly Carrier[] = [
  {kind: Tunnel.Vxlan, decode: decodeVxlan, udpPorts: [4789, 8472]},
  {kind: Tunnel.VxlanGpe, decode: decodeVxlanGpe, udpPorts: [4790]},
  {kind: Tunnel.Geneve, decode: decodeGeneve, udpPorts: [6081]},
  {kind: Tunnel.Ipip, decode: decodeIpip, ipProtocols: [Proto.Ipip, Proto.Ipv6]},
  {kind: Tunnel.Gre, decode: decodeGre, ipProtocols: [Proto.Gre]},
];

const BY_KIND: (Decode | undefined)[] = [];
const BY_PROTOCOL: (Decode | undefined)[] = [];
for (const {kind, decode, ipProtocols = []} of CARRIERS) {
  BY_KIND[kind] = decode;
  for (const protocol of ipProtocols) BY_PROTOCOL[protocol] = decode;
}

export function decodeUdpTunnel(frame: Frame, at: number, kind: Tunnel): void {
  BY_KIND[kind]?.(frame, at);
}

export function decodeIpTunnel(frame: Frame, at: number, protocol: number): void {
  BY_PROTOCOL[protocol]?.(frame, at);
}

/** The kind of tunnel at each UDP destination port. */
export function tunnelsByPort(named: ReadonlyMap<number, Tunnel>): Uint8Array {
  const table = new Uint8Array(2 ** 16);
  for (const {kind, udpPorts = []} of CARRIERS) for (const port of udpPorts) table[port] = kind;
  for (const [port, kind] of named) table[port] = kind;
  return table;
}
