// The terms that say who. Each looks at either end, or after `src` or `dst` at the client's or the server's alone.

import {type Address, inRange, parseEndpoint, parsePrefix, type Side} from '../base/address.ts';
import {UserError} from '../base/problem.ts';
import type {Service} from '../model/cluster.ts';
import {addressesOfContainer} from '../model/containers.ts';
import {containerAt, containersCalled, containersIn} from '../model/topology/containers.ts';
import {Facing} from '../model/topology/topology.ts';
import {misplaced, type Term, takeComparison, takeWord, unknown} from './filter-term.ts';
import type {Kind, Survey} from './survey.ts';

/** For a term that does not look at the client's port, in which alone the connections of one kind differ. */
function perKind(term: Term): Term {
  const known = new Map<Kind, boolean | undefined>();
  return candidate => {
    if (!known.has(candidate.kind)) known.set(candidate.kind, term(candidate));
    return known.get(candidate.kind);
  };
}

type Wanted = {readonly address?: (address: Address) => boolean; readonly port?: (port: number) => boolean};

/** Matches at any point, before and after NAT; without a side, outside a tunnel too. */
function withEnd(survey: Survey, side: Side | undefined, {address: isAddress, port: isPort}: Wanted): Term {
  const {traffic} = survey.scene;
  const fits = (address: Address, port: number | null): boolean =>
    (!isPort || (port !== null && isPort(port))) && (!isAddress || isAddress(address));
  const inReply = side && (side === 'src' ? 'dst' : 'src');
  const term: Term = ({summary: {id, client, server}, kind: {final}}) => {
    // Ends that only the dumps show come first.
    const {src, sport, dst, dport} = survey.endsOf(id);
    if (side !== 'dst' && (fits(src, sport) || fits(final.src, null))) return true;
    if (side !== 'src' && (fits(dst, dport) || fits(final.dst, final.dport))) return true;
    return (
      traffic.hasEnd(client.first, fits, side) ||
      traffic.hasEnd(client.widest, fits, side) ||
      traffic.hasEnd(server.first, fits, inReply)
    );
  };
  return isPort && side !== 'dst' ? term : perKind(term);
}

const calledBy =
  (typed: string) =>
  ({name, namespace}: {name: string; namespace?: string}): boolean =>
    [name, `${namespace}/${name}`, `${name}.${namespace}`].includes(typed);

const namesOf = (objects: readonly {name: string}[]): string[] => objects.map(({name}) => name);

const backendsOf = (services: readonly Service[]): Set<Address> =>
  new Set(services.flatMap(({backends}) => (backends ?? []).map(({address}) => address)));

export function address(survey: Survey, value: string, side?: Side): Term {
  const [prefix, endpoint] = [parsePrefix(value), parseEndpoint(value)];
  const port = endpoint && endpoint.port !== null ? (one: number) => one === endpoint.port : undefined;
  if (endpoint) return withEnd(survey, side, {address: one => one === endpoint.address, port});
  if (prefix) return withEnd(survey, side, {address: one => inRange(prefix, one)});
  return misplaced(value, 'an address or a range');
}

/** "80", "30000-32767", "> 1023" */
export function port(survey: Survey, words: string[], side?: Side): Term {
  const compare = takeComparison(words);
  const value = takeWord(words, 'port');
  const [low, high = low] = /^\d+(-\d+)?$/.test(value) ? value.split('-').map(Number) : [];
  if (!(low <= high && high <= 0xffff) || (compare && low < high)) misplaced(value, 'a port number');
  // A protocol without ports has 0 in their place.
  const isPort = (one: number): boolean => (compare ? one > 0 && compare(one, low) : one >= low && one <= high);
  return withEnd(survey, side, {port: isPort});
}

export function pod(survey: Survey, value: string, side?: Side): Term {
  const {pods} = survey.scene.topology.cluster.objects;
  const exact = pods.filter(calledBy(value));
  const addresses = new Set(
    (exact.length > 0 ? exact : pods.filter(({name}) => name.startsWith(`${value}-`))).flatMap(one => one.addresses),
  );
  if (addresses.size === 0) unknown('pod', value, namesOf(pods));
  return withEnd(survey, side, {address: one => addresses.has(one)});
}

/** Another host's container may have the same address, so each end is looked up where it was seen. */
export function container(survey: Survey, value: string, side?: Side): Term {
  const {topology, traffic} = survey.scene;
  const {cluster} = topology;
  const named = containersCalled(cluster, value).map(each => each.container);
  if (named.length === 0) unknown('container', value, namesOf(containersIn(cluster).map(each => each.container)));
  if (named.every(each => addressesOfContainer(each).length === 0))
    throw new UserError(
      `no dump shows an address of container ${value}; add the output of \`${named[0].engine} inspect\``,
    );
  const isNamed = (one: Address, at: string | undefined): boolean =>
    named.some(each => each === containerAt(cluster, one, at)?.container);
  return perKind(({summary, kind: {outline, final}}) => {
    const hops = traffic.hops(summary.client.first);
    const [first, last] = [hops[0]?.point.node, hops.at(-1)?.point.node];
    if (side !== 'dst' && isNamed(outline.original.src, first)) return true;
    return side !== 'src' && (isNamed(outline.original.dst, first) || isNamed(final.dst, last));
  });
}

/** A Service opens nothing itself, so as a source it stands for its backends. */
export function service(survey: Survey, value: string, side?: Side): Term {
  const {topology} = survey.scene;
  const {services} = topology.cluster.objects;
  const named = services.filter(calledBy(value));
  if (named.length === 0) unknown('Service', value, namesOf(services));
  const backends = backendsOf(side === 'src' ? named : named.filter(({clusterIps}) => clusterIps.length === 0));
  if (side === 'src') return withEnd(survey, side, {address: one => backends.has(one)});
  return perKind(({summary, kind}) => {
    const {original} = kind.outline;
    const match = topology.serviceAt(summary.protocol, original);
    return match ? named.includes(match.service) : backends.has(original.dst);
  });
}

export function node(survey: Survey, value: string, side?: Side): Term {
  const {topology, traffic} = survey.scene;
  const nodes = [...topology.cluster.nodes.keys(), ...traffic.points.map(point => point.node)];
  if (!nodes.includes(value)) unknown('node', value, nodes);
  if (!side) return ({kind}) => kind.outline.nodes.includes(value) || topology.homeOf(kind.final.dst) === value;
  return perKind(({summary, kind: {outline, final}}) => {
    if (side === 'dst' && topology.ownerOf(outline.original.dst) === value) return true;
    const home = topology.homeOf(side === 'src' ? outline.original.src : final.dst);
    if (home) return home === value;
    // Without dumps, a pod's link shows where it lives.
    const hop = traffic.hops(summary.client.first).at(side === 'src' ? 0 : -1);
    const isPods = hop?.direction === (side === 'src' ? 'in' : 'out') && topology.facing(hop.point) === Facing.Pod;
    return isPods ? hop.point.node === value : side === 'src' && outline.openedAt === value;
  });
}
