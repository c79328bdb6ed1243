// IPVS's direct routing and tunnelling leave a packet's addresses alone, so other signs must tell which real server got it.

import type {Address} from '../../base/address.ts';
import {groupBy} from '../../base/maps.ts';
import {macKey, type Sighting} from '../../correlate/sighting.ts';
import {stepsOf} from '../../dataplane/steps.ts';
import type {DispatchStep, Walk} from '../../dataplane/walk.ts';
import {hasAddress} from '../../model/addresses.ts';
import {neighbourOf} from '../../model/devices.ts';
import type {Topology} from '../../model/topology/topology.ts';

/** Undefined where nothing tells. */
export type WentTo = (server: Address) => boolean | undefined;

/** By the frame that left the director, else by the other nodes that saw the packet or its answer. */
export const wentTo =
  (topology: Topology, director: string, own: readonly Sighting[], others: readonly Sighting[]): WentTo =>
  server => {
    const left = own.findLast(({direction}) => direction === 'out');
    if (left?.tunnel) return left.tunnel.dst === server;
    const mac = left?.dstMac && neighbourOf(topology.stateOf(director), server, left.point.interface)?.mac;
    if (mac) return macKey(mac) === left.dstMac;
    const owner = topology.ownerOf(server);
    if (others.some(({point}) => point.node === owner && owner !== director)) return true;
    const isAnother = ({point: {node}}: Sighting): boolean => {
      const state = topology.stateOf(node);
      const pool = topology
        .stateOf(director)
        .ipvs?.find(({servers}) => servers.some(({address}) => address === server));
      return node !== director && !!pool?.servers.some(({address}) => address !== server && hasAddress(state, address));
    };
    return others.some(isAnother) ? false : undefined;
  };

/** One for each real server that the captures allow. */
export const dispatchesAmong = (rivals: readonly Walk[]): DispatchStep[] =>
  [
    ...groupBy(
      rivals.flatMap(walk => stepsOf(walk, 'dispatch')),
      ({server}) => server,
    ).values(),
  ].map(([step]) => step);

/** The last director's choice, if only one is possible. */
export function dispatchIn(visits: readonly {readonly rivals: readonly Walk[]}[]): DispatchStep | undefined {
  const [step, ...others] = visits.map(({rivals}) => dispatchesAmong(rivals)).findLast(({length}) => length > 0) ?? [];
  return others.length === 0 ? step : undefined;
}
