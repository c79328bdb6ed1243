// What Cilium's programs do with a packet, in words.

import type {Balancer, BpfNat, CiliumStep, Peer, PolicyLookup} from '../../dataplane/cilium/facts.ts';
import type {Drop} from '../../dataplane/drops.ts';
import {rowAddress} from '../../findings/cilium/names.ts';
import {RESERVED_NAMES} from '../../model/cilium/identities.ts';
import {portWords} from '../../model/cilium/policy-row.ts';
import {labelWords} from '../../model/cilium-policy.ts';
import type {NodeState} from '../../model/node.ts';
import type {StepLine} from '../section.ts';

const BALANCERS: Readonly<Record<Balancer, string>> = {socket: 'socket LB', pod: 'BPF LB', node: 'BPF node port'};

const SOURCE_NATS = {
  hairpin: 'as the pod is its own backend',
  'node-port': "so that the other node's answer comes back here",
  masquerade: 'by BPF',
};

export const bpfStage = (nat: BpfNat): string => (nat.role === 'service' ? BALANCERS[nat.at] : 'BPF NAT');

export const bpfDetail = (nat: BpfNat): string =>
  nat.role === 'service'
    ? `backend ${nat.turn.join(' of ')} of ${rowAddress(nat.frontend)} in the lb map${nat.direct ? ', with direct server return' : ''}`
    : SOURCE_NATS[nat.role];

function numbered(id: number, state: NodeState | undefined): string {
  const words = RESERVED_NAMES[id] ?? labelWords(state?.cilium?.identities.get(id)?.labels ?? [], 2);
  return `identity ${id}${words && ` (${words})`}`;
}

const ORIGINS: Readonly<Record<Peer['from'], string>> = {
  vni: 'by the VNI',
  ipcache: 'by the ipcache',
  endpoint: 'as an endpoint of this node',
  node: 'as it comes from the node',
};

const peerText = ({direction, peer}: PolicyLookup, state?: NodeState): string =>
  `the ${direction === 'ingress' ? 'sender' : 'receiver'} has ${numbered(peer.identity, state)}, ${ORIGINS[peer.from]}`;

const REDIRECTS = {
  pod: 'to the pod',
  peer: 'into the pod, past any capture on',
  tunnel: 'to the tunnel',
  network: 'to the network',
  host: 'to the node',
};

export function ciliumLine(step: CiliumStep, state?: NodeState) {
  if (step.kind === 'redirect') {
    const {to, device, identity, place} = step;
    const text =
      to === 'peer'
        ? `${REDIRECTS.peer} ${device ?? 'its device'}`
        : `${REDIRECTS[to]}${device ? `, by ${device}` : ''}`;
    const because = identity === undefined ? [] : [`the VNI is ${numbered(identity, state)}`];
    return {kind: 'route', stage: 'BPF', text, because, place} as const;
  }
  const {direction, endpoint, row, map, audited} = step;
  const matched =
    row && `${row.deny ? 'Deny' : 'Allow'} ${row.identity === 0 ? 'anyone' : 'that identity'} on ${portWords(row)}`;
  const text = `endpoint ${endpoint.id}: ${matched ?? 'no row'}${audited ? ', but only audited' : ''}`;
  return {
    kind: 'rule',
    stage: `${direction} policy`,
    text,
    because: [peerText(step, state)],
    place: row?.place ?? map,
  } as const;
}

/** Undefined for a drop that is not Cilium's. */
export function ciliumStage(drop: Drop): string | undefined {
  if (drop.cause === 'cilium-policy') return `${drop.direction} policy`;
  if (drop.cause === 'cilium-no-backend') return BALANCERS[drop.at];
  return drop.cause === 'cilium-drop' ? 'BPF' : undefined;
}

export const ciliumReasons = (drop: Drop, state: NodeState): NonNullable<StepLine['reasons']> =>
  drop.cause === 'cilium-policy' ? [{text: peerText(drop, state), place: drop.peer.place}] : [];
