// Socket load balancing turns a Service into a backend before there is a packet, so a capture never shows the Service.

import {groupBy, memo} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import {calledAs} from '../../dataplane/cilium/socket.ts';
import type {CiliumEvent, CiliumState, Frontend} from '../../model/cilium/state.ts';
import {isAt} from './cilium-events.ts';
import type {Connection} from './connection.ts';

/** A frontend that leads to the server by the slot at `place`. `seen` tells of a socket that called it, and got this server. */
export type SocketCall = {
  readonly node: string;
  readonly row: Frontend;
  readonly place: Place;
  readonly seen?: CiliumEvent;
};

/** What sockets asked for and got, by the backend's port. */
const translationsIn = memo(({events = []}: CiliumState) => {
  const asking = new Map<string, CiliumEvent>();
  const pairs = events.flatMap(event => {
    const socket = `${event.place.file} ${event.cookie ?? event.src.name ?? event.src.address}`;
    if (event.kind === 'pre-xlate') asking.set(socket, event);
    const asked = event.kind === 'post-xlate' && asking.get(socket);
    return asked ? {asked, got: event} : [];
  });
  return groupBy(pairs, ({got}) => got.dst.port);
});

export function socketCallsOf({topology, summary: {protocol}, original, request}: Connection): SocketCall[] {
  const {src, dst, dport} = original;
  const node =
    topology.homeOf(src) ?? (request[0]?.point.interface.startsWith('lxc') ? request[0].point.node : undefined);
  const cilium = node ? topology.cluster.nodes.get(node)?.cilium : undefined;
  if (!node || !cilium || dport === null) return [];
  const pairs = (translationsIn(cilium).get(dport) ?? []).filter(
    ({asked, got}) => isAt(topology, got.dst, dst) && isAt(topology, asked.src, src) !== false,
  );
  const rows = calledAs(topology.stateOf(node), {...original, protocol});
  return rows.flatMap(row => {
    const slot = row.slots.find(({backend}) => backend?.address === dst && backend.port === dport);
    const calls = pairs.filter(({asked}) => asked.dst.port === row.port && asked.dst.address === row.address);
    const seen = (calls.find(({asked}) => isAt(topology, asked.src, src)) ?? calls[0])?.asked;
    return slot ? {node, row, place: slot.place, seen} : [];
  });
}
