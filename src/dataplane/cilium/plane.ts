// Cilium's programs as stages: which runs where, and those on the way out of the node's stack (bpf/bpf_host.c).

import {Reserved} from '../../model/cilium/identities.ts';
import {endpointBehind} from '../../model/cilium/lookup.ts';
import {unmodelledOf} from '../../model/cilium/unmodelled.ts';
import {impliesPrograms} from '../../model/devices.ts';
import {drop, type Run} from '../engine/run.ts';
import type {DataPlane, Stage} from '../engine/stages.ts';
import {isReply} from '../netfilter/ct-view.ts';
import {undo, undoForBalancer} from './bindings.ts';
import {admitToPod, knowsPods, localPod, podAt, remoteFor, toPod, toTunnel, tunnelFor} from './delivery.ts';
import {fromNetwork, fromTunnel} from './from-outside.ts';
import {fromPod} from './from-pod.ts';
import {isWorld, peerAt, senderInStack} from './identity.ts';
import {
  ciliumOf,
  HOST_DEVICE,
  isLikelyOn,
  isNetworkDevice,
  isPodDevice,
  isShownOn,
  isTunnelDevice,
  lacksMap,
  mayMeet,
  SOME_POD_DEVICE,
  tunnelDevice,
  tunnelKindOf,
} from './setup.ts';
import {connectFromNode, connectFromPod} from './socket.ts';
import {masquerade} from './source-nat.ts';

/** As `bpftool net` and `tc filter` name them. */
const PROGRAM = /^(?:cil_|bpf_(?:lxc|host|netdev|overlay|network)\b)/;

/** What the stack has routed to `cilium_host`. Returns whether it is for a pod or the tunnel. */
function fromHost(run: Run): boolean {
  const pod = localPod(run);
  const remote = pod ? undefined : tunnelFor(run);
  if (pod) toPod(run, pod, senderInStack(run), true);
  else if (remote) toTunnel(run, remote, senderInStack(run)?.identity);
  return !!(pod ?? remote);
}

/** It would only be routed to `cilium_host` again. */
function dropUnroutable(run: Run): void {
  const cilium = ciliumOf(run);
  const peer = peerAt(cilium, run.header.dst);
  if (!peer || !isWorld(peer.identity) || !knowsPods(cilium)) return;
  const evidence = [peer.place, run.way.route?.place].filter(place => place !== undefined);
  drop(run, 'cilium-drop', {reason: 'Stale or unroutable IP', evidence});
}

/** `cil_to_container`, where each endpoint has a route. What a program has sent here has been through all this. */
function toContainer(run: Run, device: string): void {
  if (run.milestones?.head.kind === 'redirect') return;
  const cilium = ciliumOf(run);
  const pod = endpointBehind(cilium, device) ?? podAt(cilium, run.header.dst);
  if (pod) admitToPod(run, pod, senderInStack(run));
  else lacksMap(run, {map: 'endpoint', part: cilium.endpoints.size > 0});
}

function toNetdev(run: Run, device: string | undefined): void {
  if (remoteFor(ciliumOf(run), run.header.dst)) mayMeet(run, 'encryption');
  if (!isReply(run.connection)) masquerade(run, device);
  else if (!undo(run, 'node')) undoForBalancer(run);
}

function comeIn(run: Run, device: string | undefined): void {
  if (device && isPodDevice(ciliumOf(run), device)) fromPod(run, device);
  else if (isTunnelDevice(device) || run.milestones?.head.kind === 'decapsulate') fromTunnel(run);
  else if (isNetworkDevice(run.node, device)) fromNetwork(run);
}

/** Without the routes, a packet for a pod is taken to have the one that Cilium makes. */
function goOut(run: Run, device: string | undefined): void {
  if (device && isPodDevice(ciliumOf(run), device)) toContainer(run, device);
  else if (isTunnelDevice(device)) undoForBalancer(run);
  else if (device === HOST_DEVICE) fromHost(run) || dropUnroutable(run);
  else if (isNetworkDevice(run.node, device) && (device || !fromHost(run))) toNetdev(run, device);
}

/** The host's own policy is not looked up. It has none as long as its endpoint enforces none. */
const hostFirewall = (direction: 'ingress' | 'egress') => (run: Run) => {
  if (!unmodelledOf(run.node).has('host-firewall')) return;
  const host = [...ciliumOf(run).endpoints.values()].find(({identity}) => identity === Reserved.Host);
  if ((host?.enforcement?.[direction] ?? 'enabled') === 'enabled') mayMeet(run, 'host-firewall');
};

/** A brief run asks where rules send a Service. A tunnel packet is the node's own, which the programs leave alone. */
const forPlain =
  (act: Stage['act']): Stage['act'] =>
  (run, device) => {
    if (!run.brief && !run.inner) act(run, device);
  };

const STAGES: readonly Stage[] = [
  {at: 'socket', priority: -1, act: forPlain(connectFromNode)},
  {at: 'peer-socket', priority: 0, act: forPlain(connectFromPod)},
  {at: 'tc-in', priority: 1, act: forPlain(comeIn)},
  {at: 'tc-out', priority: 2, act: forPlain(goOut)},
  {at: 'INPUT', priority: Number.MIN_SAFE_INTEGER, act: hostFirewall('ingress')},
  {at: 'INPUT', priority: Number.MAX_SAFE_INTEGER, act: forPlain(run => undo(run, 'socket'))},
  {at: 'OUTPUT', priority: Number.MAX_SAFE_INTEGER, act: hostFirewall('egress')},
];

export const cilium: DataPlane = {
  stages: node => (node.cilium ? [...STAGES] : []),
  // One without a name or a device is only implied by the devices that the node has.
  claimsProgram: (node, {name, device}) =>
    !!node.cilium && (name ? PROGRAM.test(name) : !device && !unmodelledOf(node).has('calico-ebpf')),
  bypasses: (node, device) =>
    node.cilium
      ? isPodDevice(node.cilium, device) && isShownOn(node, 'bpf-host-routing') !== false
      : device.startsWith('lxc') && impliesPrograms(device),
  entrance(node, src) {
    const pod = node.cilium && podAt(node.cilium, src);
    if (pod) return pod.device ?? SOME_POD_DEVICE;
    const isTunnelled = node.cilium && remoteFor(node.cilium, src) && isLikelyOn(node, 'tunnel');
    return isTunnelled ? tunnelDevice(tunnelKindOf(node)) : undefined;
  },
};
