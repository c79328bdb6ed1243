import {arrivalBy, uplinkOf} from '../../analysis/check/probes.ts';
import {type Address, familyOf} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import {journeysFrom} from '../../dataplane/journey.ts';
import {dropOf, natOf, routingOf, stepsOf} from '../../dataplane/steps.ts';
import type {DispatchStep, Walk} from '../../dataplane/walk.ts';
import {hasAddress, interfaceTowards, knowsAddresses} from '../../model/addresses.ts';
import type {Cluster} from '../../model/cluster.ts';
import type {Topology} from '../../model/topology/topology.ts';
import {on, quoted, sh} from '../advice/command.ts';
import {serviceLabel} from '../claims.ts';
import type {Claim, Definition} from '../definition.ts';

type Dispatched = Pick<DispatchStep, 'service' | 'server'> & {readonly director: string};

/** By virtual address. */
const dispatchedIn = memo(({nodes}: Cluster) =>
  groupBy(
    [...nodes.values()].flatMap(({name: director, ipvs = []}) =>
      ipvs.flatMap(service =>
        service.servers.flatMap((server): Dispatched[] =>
          server.method === 'nat' ? [] : [{director, service, server}],
        ),
      ),
    ),
    ({service}) => service.address,
  ),
);

function giveAddress(node: string, address: Address, tunnel?: string): string {
  if (familyOf(address) === 6)
    return `${on(node, sh`ip addr add ${address}/128 dev ${tunnel ?? 'lo'}`)} It lasts until a reboot.`;
  const silence = sh`sysctl -w net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2`;
  return `${on(node, silence, sh`ip addr add ${address}/32 dev ${tunnel ?? 'lo'}`)} The settings come first, or ${quoted(node)} would answer ARP for that address in the director's place. With them each of its interfaces answers only for its own addresses. All this lasts until a reboot.`;
}

/** The walk is on a real server, which neither takes the packet nor routes it to something behind itself. */
function lackedIn(topology: Topology, walk: Walk, dispatched: Dispatched | undefined): Claim | undefined {
  const [state, {dst}] = [topology.stateOf(walk.node), walk.header];
  if (!dispatched || !hasAddress(state, dispatched.server.address) || hasAddress(state, dst)) return undefined;
  const {director, service, server} = dispatched;
  const route = routingOf(walk);
  const isTurnedAway =
    dropOf(walk)?.cause === 'forwarding-off' ||
    (route && !route.local && route.device === interfaceTowards(state, server.address));
  if (!isTurnedAway || natOf(walk, 'dst') || !knowsAddresses(state, familyOf(dst))) return undefined;
  const tunnel = walk.steps.find(step => step.kind === 'decapsulate');
  const how = server.method === 'route' ? 'by direct routing' : 'through a tunnel';
  return {
    node: walk.node,
    message: `${director} passes packets for ${serviceLabel(service)} to ${walk.node} ${how}, still addressed to ${dst}, but ${walk.node} does not have that address.`,
    restsOn: [walk.blind && {unless: 'A rule that redirects them would do as well, and no dump shows its rules.'}],
    fix: giveAddress(walk.node, dst, tunnel && 'device' in tunnel ? tunnel.device : undefined),
    evidence: [server.place, state.interfaces.get('lo')?.place],
  };
}

/** By the walks' own choice, which holds for a service by firewall mark too. */
function lackedAlong(topology: Topology, visits: readonly {readonly walk: Walk}[]): Claim | undefined {
  const at = visits.findIndex(({walk}) => stepsOf(walk, 'dispatch').length > 0);
  if (at < 0 || at + 1 === visits.length) return undefined;
  const [{walk}, {walk: next}] = visits.slice(at);
  const isVirtual = hasAddress(topology.stateOf(walk.node), next.header.dst);
  return isVirtual ? lackedIn(topology, next, {director: walk.node, ...stepsOf(walk, 'dispatch')[0]}) : undefined;
}

export const vipMissing: Definition = {
  code: 'vip-missing',
  supersedes: ['forwarding-off', 'rule-drop', 'routing-loop', 'ttl-exceeded', 'martian', 'no-neighbour'],

  ofDrop({topology, walk, state, isAnswer}) {
    const {protocol, dst, dport} = walk.header;
    const isFor = ({service, server}: Dispatched): boolean =>
      service.protocol === protocol && [0, dport].includes(service.port) && hasAddress(state, server.address);
    return !isAnswer && lackedIn(topology, walk, dispatchedIn(topology.cluster).get(dst)?.find(isFor));
  },

  ofFailure: ({what, replay}, {topology}) => what === 'request' && lackedAlong(topology, replay.visits),

  ofJourney: ({topology, journey, request}) => !request && lackedAlong(topology, journey.visits),

  *inState({topology, cluster}) {
    for (const [address, all] of dispatchedIn(cluster))
      for (const [service, [{director}]] of groupBy(all, each => each.service)) {
        if (service.named || service.firewallMark !== undefined) continue;
        const node = topology.stateOf(director);
        const arrival = arrivalBy(uplinkOf(cluster, node, familyOf(address)), service.protocol, address, service.port);
        const claims = journeysFrom(topology, {node, arrival}, {}).flatMap(
          ({visits}) => lackedAlong(topology, visits) ?? [],
        );
        for (const [claim] of groupBy(claims, claim => claim.node).values()) yield claim;
      }
  },
};
