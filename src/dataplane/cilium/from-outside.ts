// What comes to the node: `cil_from_netdev` and `cil_from_overlay`, with the NodePorts of bpf/lib/nodeport.h.

import {type Address, inRange} from '../../base/address.ts';
import {hasPorts, Proto} from '../../base/protocols.ts';
import {interfaceTowards} from '../../model/addresses.ts';
import {Reserved} from '../../model/cilium/identities.ts';
import {frontendAt} from '../../model/cilium/lookup.ts';
import type {Frontend} from '../../model/cilium/state.ts';
import {drop, leaveOpen, type Run} from '../engine/run.ts';
import {isReply} from '../netfilter/ct-view.ts';
import {meet} from '../opaque.ts';
import type {NatStep} from '../walk.ts';
import {repeat, undo} from './bindings.ts';
import {isForNode, localPod, podAt, remoteFor, toHost, toNetwork, toPod, toTunnel, tunnelFor} from './delivery.ts';
import {returnToClient} from './from-pod.ts';
import {senderByAddress, senderInTunnel} from './identity.ts';
import {balance, doubtMissingService, frontendFor, servicesOf} from './services.ts';
import {ciliumOf, HOST_DEVICE, isShownOn, mayMeet, modeAt, uses} from './setup.ts';
import {takeAddressOf} from './source-nat.ts';

const MOST_RANGES_CITED = 4;

const isHere = (run: Run, address: Address): boolean =>
  !!podAt(ciliumOf(run), address) || isForNode({...run, header: {...run.header, dst: address}});

/** In hybrid mode only TCP is answered directly. */
function answersDirectly(run: Run, {flags}: Frontend): boolean {
  if (flags.includes('dsr')) return true;
  return (modeAt(run).lbMode?.value !== 'hybrid' || run.header.protocol === Proto.Tcp) && uses(run, 'direct-return');
}

/** From 1.19, an entry without a port takes all that a Service's address does not serve. */
function frontendFromOutside(run: Run): Frontend | undefined {
  const {header} = run;
  const cilium = ciliumOf(run);
  if (!hasPorts(header.protocol)) return undefined;
  return (
    frontendFor(cilium, header, false) ?? frontendAt(servicesOf(cilium), {address: header.dst, port: 0, protocol: 0})
  );
}

/** Drops the packet and returns false if the Service's source ranges shut its sender out. With `deny`, they list those. */
function admitsClient(run: Run, {id, flags, place}: Frontend): boolean {
  if (run.options.unfiltered || !flags.includes('check source-range')) return true;
  const ranges = ciliumOf(run).sourceRanges;
  const own = ranges?.all.filter(range => range.id === id) ?? [];
  const found = own.find(({prefix}) => inRange(prefix, run.header.src));
  if (!found && !ranges?.whole) leaveOpen(run, {about: 'cilium-map', map: 'source-range', part: !!ranges});
  else if (!!found === flags.includes('deny')) {
    const evidence = [place, ...(found ? [found] : own.slice(0, MOST_RANGES_CITED)).map(range => range.place)];
    drop(run, 'cilium-drop', {reason: 'Denied by LB src range check', evidence});
  }
  return !run.ending;
}

/** Returns the translation, if one was made. */
function chooseBackend(run: Run): NatStep | undefined {
  if (run.connection.flow) return repeat(run, 'node');
  const frontend = frontendFromOutside(run);
  if (!frontend) doubtMissingService(run, true);
  if (!frontend || !uses(run, 'node-port')) return undefined;
  const {flags, place} = frontend;
  if (flags.includes('non-routable') && flags.includes('ClusterIP')) {
    drop(run, 'cilium-drop', {reason: 'Is a ClusterIP', evidence: [place]});
    return undefined;
  }
  if (!admitsClient(run, frontend)) return undefined;
  balance(run, frontend, 'node', backend => !isHere(run, backend) && answersDirectly(run, frontend));
  const step = run.milestones?.head;
  return step?.kind === 'nat' && !run.ending ? step : undefined;
}

/** The source stays, and an option of IP or Geneve tells the backend's node what the client had called. */
function sendDirectly(run: Run, step: NatStep): void {
  const dispatch = modeAt(run).dsrDispatch;
  if (dispatch?.value === 'ipip') meet(run, {about: 'cilium-unmodelled', feature: 'dsr-ipip', place: dispatch.place});
  run.header = {...run.header, directReturn: step};
  const remote = dispatch?.value === 'geneve' && remoteFor(ciliumOf(run), run.header.dst);
  if (remote) toTunnel(run, remote, Reserved.World, 'geneve');
  else toNetwork(run);
}

/** In the tunnel it passes for the world's, or else any client could get past a policy as a node. */
function sendAsNode(run: Run): void {
  const remote = tunnelFor(run);
  const device = interfaceTowards(run.node, run.header.dst) ?? modeAt(run).directRoutingDevice?.value;
  takeAddressOf(run, remote ? HOST_DEVICE : device, 'node-port');
  if (remote) toTunnel(run, remote, Reserved.World);
  else toNetwork(run);
}

/** Returns whether the packet is dropped or sent to another node. */
function serveNodePorts(run: Run): boolean {
  if (isReply(run.connection)) {
    undo(run, 'masquerade');
    if (!undo(run, 'node-port')) return false;
    undo(run, 'node');
    returnToClient(run, Reserved.World);
    return true;
  }
  const step = isShownOn(run.node, 'node-port') === false ? undefined : chooseBackend(run);
  if (!step || isHere(run, run.header.dst)) return !!run.ending;
  if (step.bpf?.role === 'service' && step.bpf.direct) sendDirectly(run, step);
  else sendAsNode(run);
  return true;
}

/** Without BPF host routing, the stack takes a pod's packet to `cilium_host`. */
export function fromNetwork(run: Run): void {
  if (serveNodePorts(run) || isShownOn(run.node, 'bpf-host-routing') === false) return;
  const pod = localPod(run);
  if (pod && uses(run, 'bpf-host-routing')) toPod(run, pod, senderByAddress(run));
}

/** The walk knows the VNI only if it has come through the tunnel, and does not begin at its device. */
function vniBehind({milestones}: Run): number | undefined {
  for (let rest = milestones; rest; rest = rest.tail)
    if (rest.head.kind === 'decapsulate') return rest.head.envelope.vni;
  return undefined;
}

export function fromTunnel(run: Run): void {
  if (serveNodePorts(run)) return;
  const pod = localPod(run);
  if (pod) {
    toPod(run, pod, senderInTunnel(run, vniBehind(run)));
    return;
  }
  if (!isForNode(run)) mayMeet(run, 'egress-gateway');
  toHost(run);
}
