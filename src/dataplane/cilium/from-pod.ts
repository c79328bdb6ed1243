// What a pod sends: `cil_from_container` of bpf/bpf_lxc.c.

import {familyOf} from '../../base/address.ts';
import {Proto} from '../../base/protocols.ts';
import {groupType} from '../../model/addresses.ts';
import {endpointBehind} from '../../model/cilium/lookup.ts';
import type {CiliumEndpoint} from '../../model/cilium/state.ts';
import {drop, guessOnce, type Run} from '../engine/run.ts';
import {isReply} from '../netfilter/ct-view.ts';
import {repeat, undo} from './bindings.ts';
import {isForNode, localPod, podAt, toNetwork, toPod, toTunnel, tunnelFor} from './delivery.ts';
import {isOutside, Magic, markOf, peerAt, peerOfEndpoint} from './identity.ts';
import {passesPolicy} from './policy.ts';
import {balance, doubtMissingService, frontendFor} from './services.ts';
import {ciliumOf, isShownOn, lacksMap, mayMeet, modeAt, uses} from './setup.ts';
import {hideHairpin} from './source-nat.ts';

const NEIGHBOUR_DISCOVERY = {from: 133, to: 137};

function isSpoofed(run: Run, {addresses}: CiliumEndpoint): boolean {
  const {src} = run.header;
  const own = addresses.filter(address => familyOf(address) === familyOf(src));
  return !!src && own.length > 0 && !own.includes(src) && modeAt(run).verifiesSource?.value !== false;
}

/** Where sockets do all the balancing this is usually compiled out, but SCTP or Envoy's balancing bring it back. */
function balancePacket(run: Run): void {
  if (run.connection.flow) {
    repeat(run, 'pod');
    return;
  }
  const frontend = frontendFor(ciliumOf(run), run.header, isShownOn(run.node, 'node-port') !== false);
  const isLeftToSockets = isShownOn(run.node, 'pod-socket-lb') === true;
  if (!frontend) {
    if (!isLeftToSockets) doubtMissingService(run, false);
    return;
  }
  const isNeeded = run.header.protocol === Proto.Sctp || frontend.flags.includes('l7-load-balancer');
  const question = {key: 'per-packet balancing', usually: false, alwaysStated: true};
  if (!isLeftToSockets || isNeeded || guessOnce(run, {about: 'cilium-packet-lb'}, question))
    balance(run, frontend, 'pod');
}

/** With a route for each endpoint, the node's stack does the work, unless BPF host routing is on. */
function forward(run: Run, pod: CiliumEndpoint | undefined): void {
  const isRouted = !modeAt(run).endpointRoutes?.value || uses(run, 'bpf-host-routing');
  const receiver = localPod(run);
  const remote = receiver ? undefined : tunnelFor(run);
  if (receiver && isRouted) toPod(run, receiver, pod && peerOfEndpoint(pod));
  else if (remote) toTunnel(run, remote, pod?.identity);
  else if (receiver || isForNode(run) || groupType(run.node, run.header.dst) || !uses(run, 'bpf-host-routing'))
    run.mark = markOf(Magic.Identity, pod?.identity);
  else toNetwork(run);
}

/** The answer to a packet that a NodePort has translated goes back as that came: past the node's stack. */
export function returnToClient(run: Run, identity: number | undefined): void {
  const remote = tunnelFor(run);
  if (remote) toTunnel(run, remote, identity);
  else toNetwork(run);
}

export function fromPod(run: Run, device: string): void {
  const cilium = ciliumOf(run);
  const {src, dst, protocol, icmpType = 0} = run.header;
  if (protocol === Proto.Icmp6 && NEIGHBOUR_DISCOVERY.from <= icmpType && icmpType <= NEIGHBOUR_DISCOVERY.to) return;
  mayMeet(run, 'cni-chaining');
  const pod = endpointBehind(cilium, device) ?? podAt(cilium, src);
  if (!pod) lacksMap(run, {map: 'endpoint', part: cilium.endpoints.size > 0});
  else if (isSpoofed(run, pod)) {
    drop(run, 'cilium-drop', {reason: 'Invalid source ip', evidence: [pod.place]});
    return;
  }
  if (undo(run, 'node')) {
    returnToClient(run, pod?.identity);
    return;
  }
  const isHairpinReply = undo(run, 'hairpin');
  balancePacket(run);
  if (run.ending) return;
  const isHairpin = run.header.dst === src && dst !== src;
  if (isHairpin && !isHairpinReply) hideHairpin(run);
  const peer = peerAt(cilium, run.header.dst);
  if (pod && isHairpin) toPod(run, pod, 'itself');
  else if (!pod || passesPolicy(run, 'egress', pod, peer)) {
    if (!isReply(run.connection) && (!peer || isOutside(peer.identity))) mayMeet(run, 'egress-gateway');
    forward(run, pod);
  }
}
