// What Cilium's monitor or Hubble recorded of captured packets.

import {type Ends, endsOf} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import {hasPorts} from '../../base/protocols.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import type {CiliumEvent, EventEnd} from '../../model/cilium/state.ts';
import {objectName} from '../../model/cluster.ts';
import {backendsOf} from '../../model/frontends.ts';
import type {Topology} from '../../model/topology/topology.ts';
import {kubeNodeNames} from '../check/readings.ts';
import type {Failure} from './connection.ts';

export type SeenDrop = {
  readonly node: string;
  readonly event: CiliumEvent;
  readonly direction?: CiliumEvent['direction'];
};

const flowOf = ({src, dst}: CiliumEvent): string => `${src.address ?? src.name} ${src.port} ${dst.port}`;

/** The line of a drop does not say in which direction. That of the policy's verdict, before it, does. */
export const dropsIn = memo(({cluster}: Topology): SeenDrop[] =>
  [...cluster.nodes.values()].flatMap(({name, cilium}) => {
    const directions = new Map<string, CiliumEvent['direction']>();
    return (cilium?.events ?? []).flatMap(event => {
      if (event.kind === 'verdict') directions.set(flowOf(event), event.direction);
      if (event.kind !== 'drop') return [];
      // Hubble puts the cluster's name before the node's.
      const named = event.node?.replace(/.*\//, '');
      const node = named && (kubeNodeNames(cluster).has(named) || cluster.nodes.has(named)) ? named : name;
      return {node, event, direction: event.direction ?? directions.get(flowOf(event))};
    });
  }),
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

/** A drop in a node that the packet is seen to have left is that of another try. */
export function dropOfFailure(topology: Topology, {replay, last, fate}: Failure): SeenDrop | undefined {
  if (dropsIn(topology).length === 0) return undefined;
  const passed = new Set(replay.hops.map(({point}: Sighting) => point.node));
  if (last.direction !== 'out' || !last.tunnel) passed.delete(last.point.node);
  // A record has the backend, where a capture may have only the Service.
  const frontend = topology.serviceAt(last.protocol, last);
  const translated = (frontend ? backendsOf(frontend) : []).map(({address, port}) => ({
    ...endsOf(last),
    dst: address,
    dport: port,
  }));
  const forms = [...replay.hops, ...replay.visits.map(({after}) => after), ...translated];
  // Hubble's relay gives the flows of all nodes, and its text names none.
  const placed = (seen: SeenDrop): SeenDrop =>
    seen.event.from === 'hubble' && !seen.event.node
      ? {...seen, node: fate.kind === 'lost' ? fate.absent.node : fate.visit.node}
      : seen;
  return dropsOf(topology, last.protocol, forms)
    .map(placed)
    .find(({node}) => !passed.has(node));
}
