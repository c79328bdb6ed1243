// The ways in which a program sends a packet on by itself: into a pod, the tunnel, the network, or the node.

import {type Address, addressValue, familyOf, inRange} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import {Reserved} from '../../model/cilium/identities.ts';
import {endpointAt, ipcacheEntry} from '../../model/cilium/lookup.ts';
import type {CiliumEndpoint, CiliumState} from '../../model/cilium/state.ts';
import {tunnelOf} from '../../model/devices.ts';
import {drop, type Move, plan, type Run, record, tap} from '../engine/run.ts';
import {pass} from '../engine/stages.ts';
import {canSendBy} from '../linux/links.ts';
import {knownLocal} from '../linux/own-address.ts';
import {receive} from '../linux/receive.ts';
import {follow, lookUp} from '../linux/routing.ts';
import {mayLeave, transmit} from '../linux/send.ts';
import {encapsulate, TUNNEL_PORTS} from '../linux/tunnels.ts';
import {undo} from './bindings.ts';
import type {CiliumStep, Peer} from './facts.ts';
import {Magic, markOf, peerAt, vniOf} from './identity.ts';
import {passesPolicy} from './policy.ts';
import {
  ciliumOf,
  HOST_DEVICE,
  HOST_PEER,
  isShownOn,
  lacksMap,
  mayMeet,
  modeAt,
  SOME_POD_DEVICE,
  type TunnelKind,
  tunnelDevice,
  tunnelKindOf,
  uses,
} from './setup.ts';

/** The node that a tunnel must reach, and the line that says so. */
export type Remote = {readonly address: Address; readonly place: Place};

export function podAt(cilium: CiliumState, address: Address): CiliumEndpoint | undefined {
  const endpoint = endpointAt(cilium, address);
  return endpoint?.identity === Reserved.Host ? undefined : endpoint;
}

export const knowsPods = ({endpointsKnown, localAddresses}: CiliumState): boolean =>
  endpointsKnown || !!localAddresses?.whole;

export const isForNode = (run: Run): boolean =>
  knownLocal(run, run.header.dst) ?? peerAt(ciliumOf(run), run.header.dst)?.identity === Reserved.Host;

/** The pod that the packet is for, if it is on this node. */
export function localPod(run: Run): CiliumEndpoint | undefined {
  const cilium = ciliumOf(run);
  const pod = podAt(cilium, run.header.dst);
  if (!pod && !knowsPods(cilium) && !remoteFor(cilium, run.header.dst) && !isForNode(run))
    lacksMap(run, {map: 'endpoint', part: cilium.endpoints.size > 0});
  return pod;
}

/** Before 1.18, an address that the ipcache lacks goes by the pod range that it is in, which is as large as this node's. */
function remoteByRange({tunnels, nodes}: CiliumState, address: Address): Remote | undefined {
  if (!tunnels) return undefined;
  const ranges = nodes?.all.flatMap(({podRanges}) => podRanges);
  const range = ranges?.find(each => inRange(each, address))?.low;
  const low = ranges ? range : addressValue(address) & ~(familyOf(address) === 4 ? 0xffn : 0xffffffffn);
  const entry = tunnels.all.find(each => addressValue(each.range) === low);
  return entry && {address: entry.node, place: entry.place};
}

export function remoteFor(cilium: CiliumState, address: Address): Remote | undefined {
  const entry = ipcacheEntry(cilium, address);
  if (entry?.flags.includes('skiptunnel')) return undefined;
  return entry?.tunnelEndpoint ? {address: entry.tunnelEndpoint, place: entry.place} : remoteByRange(cilium, address);
}

/** Where the tunnel takes the packet, if it does. */
export function tunnelFor(run: Run): Remote | undefined {
  if (isShownOn(run.node, 'tunnel') === false) return undefined;
  const cilium = ciliumOf(run);
  const remote = remoteFor(cilium, run.header.dst);
  if (!remote && !peerAt(cilium, run.header.dst) && !isForNode(run))
    lacksMap(run, {map: 'ipcache', part: !!cilium.ipcache});
  return remote && uses(run, 'tunnel') ? remote : undefined;
}

/** Takes the packet from wherever the kernel would have led it. */
function redirect(run: Run, step: Omit<CiliumStep & {kind: 'redirect'}, 'kind'>, onward: Move): void {
  record(run, {kind: 'redirect', ...step});
  run.agenda = undefined;
  plan(run, onward);
}

/** What the pod's own program does to all that it gets. What it has sent to `itself` is spared the policy. */
export function admitToPod(run: Run, pod: CiliumEndpoint, sender: Peer | undefined | 'itself'): boolean {
  undo(run, 'pod', 'socket');
  mayMeet(run, 'cni-chaining');
  return sender === 'itself' || passesPolicy(run, 'ingress', pod, sender);
}

/** Under BPF host routing, what does not come `fromStack` appears inside the pod without crossing its veth. */
export function toPod(run: Run, pod: CiliumEndpoint, sender: Peer | undefined | 'itself', fromStack = false): void {
  const {ttl} = run.header;
  if (ttl !== undefined && ttl <= 1) {
    drop(run, 'ttl', {});
    return;
  }
  if (ttl) run.header = {...run.header, ttl: ttl - 1};
  if (!admitToPod(run, pod, sender)) return;
  const {device, place} = pod;
  const isByPeer = !fromStack && uses(run, 'bpf-host-routing');
  // If the mode is only guessed, so is the packet's way through the stack.
  const mayBeUnseen = isByPeer || (run.iif !== '' && isShownOn(run.node, 'bpf-host-routing') === undefined);
  const arrive: Move = next => {
    tap(next, device, 'out', mayBeUnseen);
    next.ending = {kind: 'sent', interface: device ?? SOME_POD_DEVICE, nextHop: next.header.dst};
  };
  run.way = {local: false, device};
  redirect(run, {to: isByPeer ? 'peer' : 'pod', device, place}, next => {
    if (!canSendBy(next, device)) return;
    if (isByPeer || !device) arrive(next);
    else pass(next, 'tc-out', device, arrive);
  });
}

export function toTunnel(run: Run, remote: Remote, sender: number | undefined, kind?: TunnelKind): void {
  const tunnel = kind ?? tunnelKindOf(run.node);
  const device = tunnelDevice(tunnel);
  const vni = sender === undefined ? undefined : vniOf(sender);
  const usualPort = tunnel === 'vxlan' ? TUNNEL_PORTS.linuxVxlan : TUNNEL_PORTS.geneve;
  const port = tunnelOf(run.node, device)?.port ?? modeAt(run).tunnelPort?.value ?? run.options.vxlanPort ?? usualPort;
  mayMeet(run, 'encryption');
  run.way = {local: false, device};
  run.mark = markOf(Magic.Overlay, vni);
  redirect(run, {to: 'tunnel', device, identity: vni, place: remote.place}, next => {
    if (!canSendBy(next, device)) return;
    pass(next, 'tc-out', device, onward => {
      tap(onward, device, 'out');
      encapsulate(onward, device, {kind: tunnel, remote: remote.address, vni, port}, remote.place);
    });
  });
}

/** By the node's routes, but past its rules. */
export function toNetwork(run: Run): void {
  redirect(run, {to: 'network'}, next => {
    const {header, iif} = next;
    if (follow(next, lookUp(next, {header, mark: 0, iif}), header.dst) && mayLeave(next)) transmit(next);
  });
}

/** Some versions send it through the veth, and others hand it straight to its far end. */
export function toHost(run: Run): void {
  redirect(run, {to: 'host', device: HOST_DEVICE}, next => {
    tap(next, HOST_PEER, 'out', true);
    receive(next, HOST_DEVICE, false);
  });
}
