// The tunnels that ride on UDP. OTV and NSH are found inside these.
import type {Decode} from '../frame.ts';
import {Tunnel} from '../row.ts';
import {decodeGeneve} from './geneve.ts';
import {decodeVxlan} from './vxlan.ts';
import {decodeVxlanGpe} from './vxlan-gpe.ts';

const USUAL_PORTS = {4789: Tunnel.Vxlan, 8472: Tunnel.Vxlan, 4790: Tunnel.VxlanGpe, 6081: Tunnel.Geneve};

export const UDP_TUNNELS: Readonly<Record<number, Decode>> = {
  [Tunnel.Vxlan]: decodeVxlan,
  [Tunnel.VxlanGpe]: decodeVxlanGpe,
  [Tunnel.Geneve]: decodeGeneve,
};

/** The kind of tunnel at each UDP destination port. */
export const tunnelsByPort = (named: ReadonlyMap<number, Tunnel>): Uint8Array =>
  Object.assign(new Uint8Array(2 ** 16), USUAL_PORTS, Object.fromEntries(named));
