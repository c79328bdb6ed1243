// Socket load balancing: `connect()` is given a backend before any packet exists. After bpf/bpf_sock.c.

import {type Address, familyOf} from '../../base/address.ts';
import {Proto} from '../../base/protocols.ts';
import {isLoopback} from '../../model/addresses.ts';
import {Reserved} from '../../model/cilium/identities.ts';
import {endpointAt, frontendsTo} from '../../model/cilium/lookup.ts';
import type {CiliumState, Frontend} from '../../model/cilium/state.ts';
import type {NodeState} from '../../model/node.ts';
import type {Run} from '../engine/run.ts';
import {knownLocal} from '../linux/own-address.ts';
import type {Header} from '../walk.ts';
import {repeat} from './bindings.ts';
import {isRemoteNode, peerAt} from './identity.ts';
import {balance, doubtMissingService, frontendFor, servicesOf} from './services.ts';
import {ciliumOf, isLikelyOn, isPodDevice, isShownOn, uses} from './setup.ts';

const switchFor = (byPod: boolean) => (byPod ? 'pod-socket-lb' : 'socket-lb');

const isBalanced = (protocol: number): boolean => protocol === Proto.Tcp || protocol === Proto.Udp;

const isOwn = (cilium: CiliumState, address: Address): boolean => peerAt(cilium, address)?.identity === Reserved.Host;

/** An external address is left alone unless it is the node's, so that no Service can take over a stranger's. */
const isLeftAlone = (cilium: CiliumState, {flags, address}: Frontend): boolean =>
  flags.includes('l7-load-balancer') || (flags.includes('ExternalIPs') && !isOwn(cilium, address));

/** A NodePort is served on any node's address, and a host port on this one's. */
function frontendCalled(run: Run, byPod: boolean): Frontend | undefined {
  const {header} = run;
  const cilium = ciliumOf(run);
  const exact = frontendFor(cilium, header, true);
  if (exact) return isLeftAlone(cilium, exact) ? undefined : exact;
  const wildcard = frontendFor(cilium, header, true, familyOf(header.dst) === 4 ? '0.0.0.0' : '::');
  const isHere = isLoopback(header.dst) ? !byPod : isOwn(cilium, header.dst) || knownLocal(run, header.dst);
  const isNodePort = !wildcard?.flags.includes('HostPort');
  return isHere || (isNodePort && isRemoteNode(peerAt(cilium, header.dst)?.identity)) ? wildcard : undefined;
}

function connect(run: Run, byPod: boolean): void {
  const setting = switchFor(byPod);
  if (run.options.pastSocket || !isBalanced(run.header.protocol) || isShownOn(run.node, setting) === false) return;
  if (run.connection.flow) {
    repeat(run, 'socket');
    return;
  }
  const frontend = frontendCalled(run, byPod);
  if (!frontend) doubtMissingService(run, true);
  else if (uses(run, setting)) balance(run, frontend, 'socket');
}

export const connectFromNode = (run: Run): void => connect(run, false);

export function connectFromPod(run: Run, device: string | undefined): void {
  if (!device || !isPodDevice(ciliumOf(run), device)) return;
  const called = run.header.dst;
  connect(run, true);
  // A pod that is its own backend talks to itself, and sends the node nothing.
  const {src, dst} = run.header;
  if (!run.ending && dst !== called && dst === src) run.ending = {kind: 'sent', interface: device};
}

/** The frontends that a socket on the node may have asked for, if its first packet looks like this. */
export function calledAs(node: NodeState, {protocol, src, dst, dport}: Header): Frontend[] {
  const {cilium} = node;
  if (!cilium || dport === null || !isBalanced(protocol)) return [];
  const byPod = endpointAt(cilium, src) !== undefined && !isOwn(cilium, src);
  const isSender = byPod || isOwn(cilium, src) || knownLocal({node, options: {}}, src);
  if (!isSender || !isLikelyOn(node, switchFor(byPod))) return [];
  const isSeenFromInside = (frontend: Frontend): boolean =>
    frontendFor(cilium, {protocol, src, sport: null, dst: frontend.address, dport: frontend.port}, true) === frontend;
  return frontendsTo(servicesOf(cilium), {address: dst, port: dport, protocol}).filter(
    frontend => isSeenFromInside(frontend) && !isLeftAlone(cilium, frontend),
  );
}
