// What Cilium's monitor or Hubble recorded of captured packets.

import type {Ends} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import {hasPorts} from '../../base/protocols.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import type {CiliumEvent, EventEnd} from '../../model/cilium/state.ts';
import {objectName} from '../../model/cluster.ts';
import type {Topology} from '../../model/topology/topology.ts';
import type {Failure} from './connection.ts';

export type SeenDrop = {readonly node: string; readonly event: CiliumEvent};

const NEARBY = 20;

export const dropsIn = memo(({cluster}: Topology): SeenDrop[] =>
  [...cluster.nodes.values()].flatMap(({name: node, cilium}) =>
    (cilium?.events ?? []).flatMap(event => (event.kind === 'drop' ? {node, event} : [])),
  ),
);

const dropsByPort = memo((topology: Topology) => groupBy(dropsIn(topology), ({event}) => event.src.port ?? null));

/** Undefined if the input does not tell whose name that is. */
export function isAt(topology: Topology, {address, name}: EventEnd, wanted: string): boolean | undefined {
  if (address) return address === wanted;
  const pod = topology.podAt(wanted);
  return pod && name?.includes('/') ? [objectName(pod), pod.name].includes(name) : undefined;
}

/** The drops of a packet that had any of these ends. Two ports tell packets apart well enough, where names cannot. */
export function dropsOf(topology: Topology, protocol: number, forms: readonly Ends[]): SeenDrop[] {
  const found = forms.flatMap(({src, sport, dst, dport}) =>
    (dropsByPort(topology).get(hasPorts(protocol) ? sport : null) ?? []).filter(({event}) => {
      const answers = [isAt(topology, event.src, src), isAt(topology, event.dst, dst)];
      if ((event.protocol ?? protocol) !== protocol) return false;
      return hasPorts(protocol) ? event.dst.port === dport && !answers.includes(false) : answers.every(Boolean);
    }),
  );
  return [...new Set(found)];
}

/** The line of a drop does not say in which direction. That of the policy's verdict, just before it, does. */
export function directionOf(topology: Topology, {node, event}: SeenDrop): CiliumEvent['direction'] {
  const events = topology.stateOf(node).cilium?.events ?? [];
  const at = events.indexOf(event);
  const isItsVerdict = ({kind, src, dst}: CiliumEvent): boolean =>
    kind === 'verdict' &&
    src.port === event.src.port &&
    dst.port === event.dst.port &&
    src.address === event.src.address;
  return event.direction ?? events.slice(Math.max(0, at - NEARBY), at).findLast(isItsVerdict)?.direction;
}

/** A drop in a node that the packet is seen to have left is that of another try. */
export function dropOfFailure(topology: Topology, {replay, last}: Failure): SeenDrop | undefined {
  if (dropsIn(topology).length === 0) return undefined;
  const passed = new Set(replay.hops.map(({point}: Sighting) => point.node));
  if (last.direction !== 'out' || !last.tunnel) passed.delete(last.point.node);
  const forms = [...replay.hops, ...replay.visits.map(({after}) => after)];
  return dropsOf(topology, last.protocol, forms).find(({node}) => !passed.has(node));
}
