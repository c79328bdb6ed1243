// Socket load balancing turns a Service into a backend before there is a packet, so a capture never shows the Service.

import {groupBy, memo} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import {calledAs} from '../../dataplane/cilium/socket.ts';
import type {CiliumEvent, CiliumState, Frontend} from '../../model/cilium/state.ts';
import type {Cluster} from '../../model/cluster.ts';
import {isAt} from './cilium-events.ts';
import type {Connection} from './connection.ts';

/** A frontend that leads to the server by the slot at `place`. `seen` is a call of it just before the first packet. */
export type SocketCall = {
  readonly node: string;
  readonly row: Frontend;
  readonly place: Place;
  readonly seen?: CiliumEvent;
};

/** By the client's port: what a socket asked for just before the first packet to the backend that it got. */
const callsIn = memo(({events = []}: CiliumState) => {
  const [asking, waiting] = [new Map<string, CiliumEvent>(), new Map<string, CiliumEvent>()];
  const flows = new Set<string>();
  const calls = events.flatMap(event => {
    const {kind, cookie, src, dst, place} = event;
    const [socket, backend] = [cookie ?? src.name ?? src.address, `${dst.address ?? dst.name} ${dst.port}`].map(
      key => `${place.file} ${key}`,
    );
    if (kind === 'pre-xlate') asking.set(socket, event);
    const asked = kind === 'post-xlate' && asking.get(socket);
    if (asked) waiting.set(backend, asked);
    const flow = `${backend} ${src.address ?? src.name} ${src.port}`;
    if (!['drop', 'verdict', 'forward'].includes(kind) || flows.has(flow)) return [];
    flows.add(flow);
    const call = waiting.get(backend);
    waiting.delete(backend);
    return call ? {asked: call, packet: event} : [];
  });
  return groupBy(calls, ({packet}) => packet.src.port);
});

const hasCilium = memo(({nodes}: Cluster) => [...nodes.values()].some(({cilium}) => cilium));

export function socketCallsOf({topology, summary: {protocol}, original, request}: Connection): SocketCall[] {
  if (!hasCilium(topology.cluster)) return [];
  const {src, dst, dport} = original;
  const node =
    topology.homeOf(src) ?? (request[0]?.point.interface.startsWith('lxc') ? request[0].point.node : undefined);
  const cilium = node ? topology.cluster.nodes.get(node)?.cilium : undefined;
  if (!node || !cilium || dport === null) return [];
  const asked = callsIn(cilium)
    .get(original.sport ?? -1)
    ?.find(
      ({packet}) =>
        packet.dst.port === dport &&
        isAt(topology, packet.dst, dst) !== false &&
        isAt(topology, packet.src, src) !== false,
    )?.asked;
  const rows = calledAs(topology.stateOf(node), {...original, protocol});
  return rows.flatMap(row => {
    const slot = row.slots.find(({backend}) => backend?.address === dst && backend.port === dport);
    const seen = asked?.dst.port === row.port && asked.dst.address === row.address ? asked : undefined;
    return slot ? {node, row, place: slot.place, seen} : [];
  });
}
