// Cilium's identities and frontends, in words.

import {familyOf, formatEndpoint} from '../../base/address.ts';
import {protocolName} from '../../base/protocols.ts';
import {labelsOf} from '../../model/cilium/identities.ts';
import type {Frontend as Row} from '../../model/cilium/state.ts';
import {labelWords} from '../../model/cilium-policy.ts';
import {type Cluster, objectName} from '../../model/cluster.ts';
import {frontendsAt} from '../../model/frontends.ts';
import type {Topology} from '../../model/topology/topology.ts';

/** `identity 4711 (app=web, namespace shop)` */
export function identityName(cluster: Cluster, node: string, id: number, most?: number): string {
  const words = labelWords(labelsOf(cluster, node, id) ?? [], most);
  return `identity ${id}${words && ` (${words})`}`;
}

export const isWildcard = ({address}: Row): boolean => address === '0.0.0.0' || address === '::';

export const rowAddress = (row: Row): string =>
  isWildcard(row) ? `node port ${row.port}` : formatEndpoint(row.address, row.port);

export const rowName = (row: Row): string =>
  `${row.protocol ? `${protocolName(row.protocol)} ` : ''}${rowAddress(row)}`;

/** `namespace/name`. A frontend for any protocol is looked up by that of the packet. */
export function serviceOfRow(topology: Topology, row: Row, protocol: number): string | undefined {
  const dst = isWildcard(row) ? undefined : row.address;
  const frontend = dst
    ? topology.serviceAt(row.protocol || protocol, {dst, dport: row.port})
    : frontendsAt(topology.cluster.objects, row.protocol || protocol, familyOf(row.address), row.port)[0];
  return frontend ? objectName(frontend.service) : row.service;
}
