import type {Address} from '../base/address.ts';
import type {Packet} from '../correlate/traffic.ts';
import {objectName} from '../model/cluster.ts';
import {containerAt, publicationAt} from '../model/topology/containers.ts';
import {nodeLabel, type Topology} from '../model/topology/topology.ts';

/** Swarm ends the name of a task's container with the task's ID. */
const withoutTaskId = (name: string): string => name.replace(/\.[\da-z]{25}$/, '');

/** `at` is the node where the address was seen: on each host, 172.17.0.2 is another container. */
export function nameOf(
  topology: Topology,
  protocol: number,
  address: Address,
  port: number | null,
  short = false,
  at?: string,
): string | undefined {
  const match = topology.serviceAt(protocol, {dst: address, dport: port});
  if (match && !short) return `service ${objectName(match.service)} (${match.as})`;
  // Every node has the same NodePort, and they fail apart.
  if (match) return match.service.name + (match.as === 'NodePort' ? `@${topology.ownerOf(address) ?? address}` : '');
  const pod = topology.podAt(address);
  if (pod) return short ? pod.name : `pod ${objectName(pod)}`;
  const offer = publicationAt(topology.cluster, {protocol, address, port}, at);
  if (offer) {
    const name = withoutTaskId((offer.container ?? offer.service).name);
    const kind = offer.service ? 'Swarm service' : 'container';
    return short ? `${name}@${offer.home.name}` : `${kind} ${name} (published on ${offer.home.name})`;
  }
  const tenant = containerAt(topology.cluster, address, at);
  const node = topology.ownerOf(address);
  // The nodes of kind and k3d are containers, and go by the name of their dumps.
  if (tenant && !topology.cluster.objects.nodes.some(({name}) => name === node))
    return `${short ? '' : 'container '}${withoutTaskId(tenant.container.name)}`;
  return node && (short ? node : nodeLabel(topology.cluster, node));
}

/** The nodes at which a connection's client and server were seen. */
export const nodesAtEnds = ({request}: {readonly request: Packet | null}): (string | undefined)[] =>
  [0, -1].map(index => request?.hops.at(index)?.point.node);
