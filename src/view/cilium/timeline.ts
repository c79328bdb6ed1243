// The lines that Cilium adds to a timeline.

import {isAt} from '../../analysis/explain/cilium-events.ts';
import type {Connection} from '../../analysis/explain/connection.ts';
import {type SocketCall, socketCallsOf} from '../../analysis/explain/socket-calls.ts';
import {formatEndpoint} from '../../base/address.ts';
import {groupBy} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {identityName, isWildcard, rowAddress, serviceOfRow} from '../../findings/cilium/names.ts';
import {witnessName} from '../../findings/cilium/witness.ts';
import type {Topology} from '../../model/topology/topology.ts';
import type {StepLine} from '../section.ts';

/** A Service that the client may have called, if socket load balancing chose the `target`. */
export type CalledAs = {
  /** `namespace/name`; null if the input does not name it. */
  service: string | null;
  /** Its ClusterIP and port, or the address that `seen` shows. */
  address: string;
  /** The slot of the lb map that leads to the target. */
  rule: Place;
  /** Where Hubble or the monitor shows a socket call it, and get this target. */
  seen?: Place;
};

const MOST_SERVICES = 3;

const rank = ({seen, row}: SocketCall): number =>
  seen ? 0 : row.flags.includes('ClusterIP') ? 1 : isWildcard(row) ? 3 : 2;

/** One for each Service. Without names, only ClusterIPs tell Services apart. */
function callsOf(connection: Connection): (SocketCall & {service?: string})[] {
  const {topology, summary} = connection;
  const calls = socketCallsOf(connection)
    .map(call => ({...call, service: serviceOfRow(topology, call.row, summary.protocol)}))
    .filter(call => call.service || rank(call) < 2)
    .sort((a, b) => rank(a) - rank(b) || (a.row.address < b.row.address ? -1 : 1));
  return [...groupBy(calls, call => call.service ?? call).values()].map(([first]) => first);
}

const cited = ({file, line}: Place): Place => ({file, line});

export const calledAs = (connection: Connection): CalledAs[] =>
  callsOf(connection).map(({service = null, row, place, seen}) => ({
    service,
    address: formatEndpoint(row.address, row.port),
    rule: cited(place),
    ...(seen && {seen: cited(seen.place)}),
  }));

export function socketLine(connection: Connection): StepLine | undefined {
  const {topology, original} = connection;
  const calls = callsOf(connection);
  if (calls.length === 0) return undefined;
  const reasons = calls
    .slice(0, MOST_SERVICES)
    .flatMap(({service, row, place, seen}) => [
      {text: service ? `Service ${service} (${rowAddress(row)})` : rowAddress(row), place},
      ...(seen
        ? [
            {
              text: `  ${witnessName(seen)} saw ${isAt(topology, seen.src, original.src) ? 'this client' : 'a socket'} call that`,
              place: seen.place,
            },
          ]
        : []),
    ]);
  const more = calls.length > MOST_SERVICES ? [{text: `and ${calls.length - MOST_SERVICES} more`}] : [];
  const text = 'may have been called as a Service, which socket load balancing hides';
  return {kind: 'lookup', node: calls[0].node, label: 'socket', text, reasons: [...reasons, ...more]};
}

/** In Cilium's own tunnel the VNI is the sender's identity. */
export function vniName(topology: Topology, {tunnel, point}: Sighting, hops: readonly Sighting[]): string {
  const {interfaces} = topology.stateOf(point.node);
  const device = `cilium_${tunnel?.kind === 'geneve' ? 'geneve' : 'vxlan'}`;
  const port = interfaces.get(device)?.tunnel?.port;
  const isOwn = port ? port === tunnel?.dport : hops.some(hop => hop.point.interface === device);
  return isOwn && tunnel ? `from ${identityName(topology.cluster, point.node, tunnel.vni, 2)}` : `VNI ${tunnel?.vni}`;
}
