import {dropOfFailure, dropsIn, dropsOf, type SeenDrop} from '../../analysis/explain/cilium-events.ts';
import {reversed} from '../../base/address.ts';
import {groupBy} from '../../base/maps.ts';
import {counted} from '../../base/words.ts';
import {modeOf} from '../../model/cilium/mode.ts';
import {inAgent, restartAgent} from '../cilium/agent.ts';
import {eventEnds, isByPolicy, isModelled, isOfReason, isRoutine, witnessName} from '../cilium/witness.ts';
import {packetName} from '../claims.ts';
import type {Claim, Definition, Dropped} from '../definition.ts';
import {inQuotes} from '../logged-drops.ts';

/** By the names in Cilium's pkg/monitor/api/drop.go: what each means, and what to do. */
const REASONS = {
  'Invalid source ip': [
    "the packet's source is not the pod's own address",
    'Have the pod send from its own address. One that routes for others must masquerade them.',
  ],
  'Stale or unroutable IP': [
    'the address is in the pod range, and the node knows no endpoint that has it',
    'Find where the client has that address from. The pod that had it is gone.',
  ],
  'Is a ClusterIP': [
    'a ClusterIP may not be called from outside the cluster',
    "Call a node port or a load balancer's address. bpf.lbExternalClusterIP would open every ClusterIP to the network.",
  ],
  'Service backend not found': [
    'the Service has no backend for this node',
    'See that its pods are ready, and whether it has a Local traffic policy.',
  ],
  'Denied by LB src range check': [
    "the client is outside the Service's source ranges",
    "If the client should get in, add it to the Service's loadBalancerSourceRanges.",
  ],
  'CT: Map insertion failed': [
    "Cilium's conntrack map has no room",
    'Raise bpf-map-dynamic-size-ratio or the bpf-ct-global limits. Resizing the maps may break open connections.',
  ],
  'No mapping for NAT masquerade': [
    "Cilium's NAT map has no entry for it, or no free port",
    'Keep connections to that server open for longer, and see how full the NAT map is.',
  ],
  'FIB lookup failed': ['the node has no route or neighbour for it', 'Look at `ip route` and `ip neigh` there.'],
  'Fragmentation needed': ['it is too big for the next link', "Lower Cilium's MTU and recreate the pods."],
  'Missed tail call': [
    'one of its programs is not loaded',
    "That passes within moments of an upgrade or a pod's start. If it lasts, read the agent's log.",
  ],
} as const satisfies Record<string, readonly [meaning: string, fix: string]>;

function wordsOf({node, event}: SeenDrop): {reason: string; fix: string} {
  const known = Object.entries(REASONS).find(([reason]) => isOfReason(event, reason))?.[1];
  const general = isByPolicy(event)
    ? '`hopline trace` with those two ends names the policies, and the rule that would admit it.'
    : `Look that reason up in Cilium's manual. \`cilium-dbg bpf metrics list\` ${inAgent(node)} counts it.`;
  return {reason: `${inQuotes(event.detail)}${known ? `: ${known[0]}` : ''}`, fix: known?.[1] ?? general};
}

function claimOf(seen: SeenDrop, what: string, more = ''): Claim {
  const {node, event} = seen;
  const {reason, fix} = wordsOf(seen);
  const message = `${witnessName(event)} on ${node} shows ${what} dropped as ${reason}.${more}`;
  return {node, message, fix, evidence: [event.place], citesOwnRecord: true};
}

/** What the ipcache lacks of another node's pods went by a map of their ranges. */
function mayGoByRange({topology, state: {cilium}, walk, drop}: Dropped<'cilium-drop'>): boolean {
  const {routing, version} = (cilium && modeOf(cilium)) ?? {};
  const hasMap = routing?.value !== 'native' && /^1\.1[0-7]\./.test(version?.value ?? '1.17.');
  const isFar = topology.podHomeOf(walk.header.dst) !== walk.node;
  return drop.reason === 'Stale or unroutable IP' && hasMap && isFar && !cilium?.tunnels;
}

export const ciliumDrop: Definition = {
  code: 'cilium-drop',
  supersedes: ['rule-drop', 'lost-in-node', 'lost-between-nodes', 'no-masquerade', 'no-neighbour'],
  drops: {
    'cilium-drop': {
      clause: ({reason}) => `Cilium's "${reason}": ${REASONS[reason][0]}`,
      fix: ({topology, walk, drop}) =>
        drop.reason === 'Stale or unroutable IP' && topology.podAt(walk.header.dst)
          ? `A pod has that address. ${restartAgent(walk.node)}`
          : REASONS[drop.reason][1],
      restsOn: dropped =>
        mayGoByRange(dropped) && {
          unless: 'Before 1.18 the tunnel map may still lead there; `cilium-dbg bpf tunnel list` would tell.',
        },
    },
  },

  ofFailure(failure, {topology}) {
    const seen = dropOfFailure(topology, failure);
    return (
      seen &&
      !isModelled(failure, seen) &&
      claimOf(seen, `the ${packetName(failure)}`, ' The saved maps do not explain that.')
    );
  },

  noteOn({topology, summary, request, failure}) {
    if (dropsIn(topology).length === 0 || (failure && dropOfFailure(topology, failure))) return undefined;
    const [seen] = dropsOf(topology, summary.protocol, [...request, ...request.map(reversed)]);
    return seen && claimOf(seen, 'a packet with these addresses and ports');
  },

  /** Several files may tell of the same packets, so only the first is counted. */
  inState: ({topology}) =>
    [...groupBy(dropsIn(topology), ({node, event}) => `${node} ${event.detail}`).values()].flatMap(alike => {
      const [first] = alike;
      const count = alike.filter(({event}) => event.place.file === first.event.place.file).length;
      const example = ` The first is ${eventEnds(first.event)}.`;
      return isRoutine(first.event) ? [] : {...claimOf(first, counted(count, 'packet'), example), isNote: true};
    }),
};
