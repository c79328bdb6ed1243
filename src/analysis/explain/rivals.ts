// Addresses that more than one MAC claims on one link.

import type {Address} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import {Proto, TcpFlag} from '../../base/protocols.ts';
import type {Point} from '../../capture/points.ts';
import {lastFourBytes} from '../../capture/text/names.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {type Kept, type MacClaim, NONE, type Traffic} from '../../correlate/traffic.ts';
import {hasAddress} from '../../model/addresses.ts';
import type {NodeState} from '../../model/node.ts';
import type {Topology} from '../../model/topology/topology.ts';

/** One MAC's use of an address on a link. Times are on the common clock. */
export type Claimant = {
  /** Its last four bytes, as in a sighting. */
  readonly mac: number;
  /** The first frame that shows it. */
  readonly frame: Pick<Sighting, 'point' | 'position' | 'frame'>;
  readonly first: number;
  readonly last: number;
};

export type Contest = {
  readonly address: Address;
  readonly link: string;
  /** By ARP or neighbour discovery, in order of time. With one, it has announced the address unasked. */
  readonly claimants: readonly Claimant[];
};

/** A claimant, and the ports on which it answered. */
export type Server = Claimant & {readonly ports: ReadonlySet<number | null>};

/** The ports of a bridge or a bond are one link with it. */
export const linkOf = (topology: Topology, point: Point): string =>
  `${point.node}/${topology.stateOf(point.node).interfaces.get(point.interface)?.master ?? point.interface}`;

function merged<Each extends Claimant>(all: readonly Each[]): Each[] {
  const inOrder = all.toSorted((a, b) => a.first - b.first);
  return [...groupBy(inOrder, ({mac}) => mac).values()].map(same => ({
    ...same[0],
    last: Math.max(...same.map(({last}) => last)),
  }));
}

/** One host answers from several MACs if its bond balances, or it has two devices on the link. */
const areOneHosts = ({cluster}: Topology, claimants: readonly Claimant[]): boolean =>
  claimants.length > 1 && [...cluster.nodes.values()].some(node => claimants.every(({mac}) => macsOf(node).has(mac)));

const macsOf = memo(({interfaces}: NodeState) => new Set([...interfaces.values()].map(({mac}) => lastFourBytes(mac))));

export const contestsIn = memo((traffic: Traffic): ReadonlyMap<Address, Contest[]> => {
  const {topology, points} = traffic;
  const contests = traffic.disputedAddresses().flatMap(({address, claims}) => {
    // A node's answer for an address that is not its own is a proxy's.
    const isByProxy = ({point, mac, isOwn}: MacClaim): boolean => {
      const node = topology.stateOf(points[point].node);
      return !isOwn && macsOf(node).has(mac) && node.allAddressesKnown && !hasAddress(node, address);
    };
    const byLink = groupBy(
      claims.filter(claim => !isByProxy(claim)),
      ({point}) => linkOf(topology, points[point]),
    );
    return [...byLink].flatMap(([link, some]) => {
      const claimants = merged(some.map(claim => ({...claim, frame: {...claim, point: points[claim.point]}})));
      const isOpen = claimants.length > 1 || some.some(({isAnnounced}) => isAnnounced);
      return isOpen && !areOneHosts(topology, claimants) ? {address, link, claimants} : [];
    });
  });
  return groupBy(contests, ({address}) => address);
});

/** The first to claim it did so again after the second had, so it has not just moved. */
export const overlap = ([first, second]: readonly Claimant[]): boolean => first.last > second?.first;

const serversIn = memo((traffic: Traffic) => {
  const [contests, servers] = [contestsIn(traffic), new Map<string, Map<number, Server>>()];
  for (const {server, proceeded, protocol} of traffic.summaries) {
    const isServed =
      server.first !== NONE && (protocol === Proto.Tcp ? proceeded && !isReset(traffic, server.first) : true);
    if (!isServed || !traffic.hasEnd(server.first, address => contests.has(address))) continue;
    for (const hop of traffic.sightings(server.first)) {
      if (hop.tunnel || hop.srcMac === 0 || !contests.has(hop.src) || isRouted(hop)) continue;
      const [key, time] = [`${hop.src} ${linkOf(traffic.topology, hop.point)}`, traffic.clocks.commonTime(hop)];
      const byMac = servers.get(key) ?? new Map<number, Server>();
      const known = byMac.get(hop.srcMac) ?? {
        mac: hop.srcMac,
        frame: hop,
        first: time,
        ports: new Set<number | null>(),
      };
      (known.ports as Set<number | null>).add(hop.sport);
      servers.set(key, byMac.set(hop.srcMac, {...known, last: time}));
    }
  }
  return servers;
});

const isReset = (traffic: Traffic, packet: Kept): boolean =>
  ((traffic.sightings(packet)[0].kind ?? 0) & TcpFlag.Rst) !== 0;

/** In a capture of several interfaces, what the node passes on has the node's own MAC. */
const isRouted = ({point, direction}: Sighting): boolean => point.mixed && direction === 'out';

/** The MACs from which connections to the address were answered on that link. */
export const serversOf = (traffic: Traffic, {address, link}: Contest): Server[] => [
  ...(serversIn(traffic).get(`${address} ${link}`)?.values() ?? []),
];

/** With those that only the answers to connections show. */
export const allClaimantsOf = (traffic: Traffic, contest: Contest): Claimant[] =>
  merged([...contest.claimants, ...serversOf(traffic, contest)]);

/** Rows keep only the end of a MAC, so the frame is read again. */
export function macOf(traffic: Traffic, {mac, frame}: Claimant): string {
  const {layers, text = []} = traffic.detail(frame);
  const printed = [...text, ...layers.flatMap(({fields}) => fields.map(([, value]) => value))].join(' ');
  const whole = printed.match(/\b(?:[\da-f]{2}:){5}[\da-f]{2}\b/g)?.find(each => lastFourBytes(each) === mac);
  return whole ?? `…${(mac >>> 0).toString(16).padStart(8, '0').replace(/../g, ':$&')}`;
}

/** A trunk carries several links. */
export const areOnOneVlan = (traffic: Traffic, claimants: readonly Claimant[]): boolean =>
  new Set(
    claimants.map(({frame}) => {
      const {layers, text = []} = traffic.detail(frame);
      return layers.find(({name}) => name === 'VLAN')?.fields[0][1] ?? /\bvlan (\d+)/.exec(text[0] ?? '')?.[1];
    }),
  ).size === 1;
