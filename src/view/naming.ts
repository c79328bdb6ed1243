import type {Address} from '../base/address.ts';
import {objectName} from '../model/cluster.ts';
import type {Topology} from '../model/topology/topology.ts';

export function nameOf(
  topology: Topology,
  protocol: number,
  address: Address,
  port: number | null,
  short = false,
): string | undefined {
  const match = topology.serviceAt(protocol, {dst: address, dport: port});
  if (match && !short) return `service ${objectName(match.service)} (${match.as})`;
  // Every node has the same NodePort, and they fail apart.
  if (match) return match.service.name + (match.as === 'NodePort' ? `@${topology.ownerOf(address) ?? address}` : '');
  const pod = topology.podAt(address);
  if (pod) return short ? pod.name : `pod ${objectName(pod)}`;
  const node = topology.ownerOf(address);
  return node && (short ? node : `node ${node}`);
}
