// Whose a packet is, and how that travels with it: in the VNI, and through the node's stack in the mark.

import {type Address, familyOf} from '../../base/address.ts';
import {FIRST_LOCAL_IDENTITY, Reserved} from '../../model/cilium/identities.ts';
import {endpointAt, ipcacheEntry} from '../../model/cilium/lookup.ts';
import type {CiliumEndpoint, CiliumState} from '../../model/cilium/state.ts';
import {guessOnce, type Run} from '../engine/run.ts';
import type {Peer} from './facts.ts';
import {ciliumOf, isLikelyOn} from './setup.ts';

const MAGIC_BITS = 0xf00;
export const Magic = {Overlay: 0x400, Identity: 0xf00} as const;

/** The top byte of a local identity is its scope: 1 for a CIDR, 2 for a node. */
const NODE_SCOPE = 2;

export const isRemoteNode = (identity: number | undefined): boolean =>
  identity === Reserved.RemoteNode || identity === Reserved.KubeApiserver || (identity ?? 0) >>> 24 === NODE_SCOPE;

export const isWorld = (identity: number): boolean =>
  identity === Reserved.World || identity === Reserved.WorldIpv4 || identity === Reserved.WorldIpv6;

export const isOutside = (identity: number): boolean =>
  isWorld(identity) || (identity >= FIRST_LOCAL_IDENTITY && !isRemoteNode(identity));

export const peerOfEndpoint = ({identity, place}: CiliumEndpoint): Peer | undefined =>
  identity === undefined ? undefined : {identity, from: 'endpoint', place};

/** Undefined where the dumps do not tell. */
export function peerAt(cilium: CiliumState, address: Address): Peer | undefined {
  const entry = ipcacheEntry(cilium, address);
  if (entry && (cilium.ipcache?.whole || entry.prefix.low === entry.prefix.high))
    return {identity: entry.identity, from: 'ipcache', place: entry.place};
  const endpoint = endpointAt(cilium, address);
  if (endpoint) return peerOfEndpoint(endpoint);
  return cilium.ipcache?.whole ? {identity: Reserved.World, from: 'ipcache', place: cilium.ipcache.place} : undefined;
}

/** With both families on, each has a world of its own. */
export function worldOf(run: Run): number {
  const identity = ipcacheEntry(ciliumOf(run), familyOf(run.header.dst) === 4 ? '0.0.0.0' : '::')?.identity;
  return identity !== undefined && isWorld(identity) ? identity : Reserved.World;
}

/** By the source address. What only has the node's address, as after masquerading, is the world's. */
export function senderByAddress(run: Run): Peer | undefined {
  const peer = peerAt(ciliumOf(run), run.header.src);
  return peer?.identity === Reserved.Host ? {identity: worldOf(run), from: 'node'} : peer;
}

export const markOf = (magic: number, identity = 0): number =>
  (((identity & 0xffff) << 16) | magic | ((identity >>> 16) & 0xff)) >>> 0;

/** Of a packet that the node's stack has routed. */
export function senderInStack(run: Run): Peer | undefined {
  const {mark, iif} = run;
  if (iif === '') return {identity: Reserved.Host, from: 'node'};
  const identity = (mark & MAGIC_BITS) === Magic.Identity && ((mark & 0xff) << 16) | (mark >>> 16);
  return identity ? {identity, from: 'endpoint'} : senderByAddress(run);
}

/** To another node, this one is a remote node. A local identity means nothing there. */
export function vniOf(identity: number): number {
  if (identity === Reserved.Host || isRemoteNode(identity)) return Reserved.RemoteNode;
  return isOutside(identity) ? Reserved.World : identity;
}

/** A node's address in the tunnel is also that of the outside clients whose packets it has passed on. */
export function senderInTunnel(run: Run, vni: number | undefined): Peer | undefined {
  const address = run.header.src;
  const listed = peerAt(ciliumOf(run), address);
  if (vni === undefined) {
    if (!isRemoteNode(listed?.identity) || run.connection.flow?.direction === 'reply') return listed;
    const isOwn = guessOnce(run, {about: 'cilium-vni', address}, {key: 'VNI', usually: true});
    return isOwn ? listed : {identity: worldOf(run), from: 'vni'};
  }
  // The ipcache knows which node is also the API server, and the CIDR of a client whose address direct return has kept.
  const isKept =
    vni === Reserved.World && !!listed && isOutside(listed.identity) && isLikelyOn(run.node, 'direct-return');
  if ((isRemoteNode(vni) || isKept) && listed && listed.identity !== vni) return listed;
  return {identity: vni === Reserved.World ? worldOf(run) : vni, from: 'vni'};
}
