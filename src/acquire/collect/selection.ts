import type {Address} from '../../base/address.ts';
import {UserError} from '../../base/problem.ts';
import type {CaptureFilter} from '../../input/manifest.ts';
import type {KubeObjects, Pod, Service} from '../../model/cluster.ts';
import type {NodeState} from '../../model/node.ts';
import {passing, type Stream, withoutStreams} from './bpf.ts';

/** The Services and pods that the user asked about. */
export type Selection = {
  /** With those that lead to one of the pods, since their addresses are the pods' own before NAT. */
  readonly services: readonly Service[];
  readonly pods: readonly Pod[];
  readonly nodes: readonly string[];
  /** What the pods' packets may be masqueraded to, as far as the objects tell. */
  readonly nodeAddresses: readonly Address[];
};

const USUAL_TUNNEL_PORTS = [8472, 4789, 6081];

/** Of several with one name, that in `namespace` is meant. */
export function select(
  objects: KubeObjects,
  serviceNames: readonly string[],
  podNames: readonly string[],
  namespace?: string,
): Selection {
  const pods = findPods(objects, podNames, namespace);
  const named = serviceNames.map(name => find('Service', objects.services, name, namespace));
  const podAddresses = new Set(pods.flatMap(pod => pod.addresses));
  const leading = objects.services.filter(service => service.backends?.some(({address}) => podAddresses.has(address)));
  const podNodes = objects.nodes.filter(node => pods.some(pod => pod.node === node.name));
  const nodes = [...pods, ...named.flatMap(service => service.backends ?? [])].flatMap(({node}) => node ?? []);
  return {
    services: [...new Set([...named, ...leading])],
    pods,
    nodes: [...new Set(nodes)],
    nodeAddresses: podNodes.flatMap(node => node.addresses),
  };
}

export function findPods(objects: KubeObjects, names: readonly string[], namespace?: string): Pod[] {
  const pods = names.map(name => find('pod', objects.pods, name, namespace));
  const waiting = pods.find(pod => pod.addresses.length === 0);
  if (waiting) throw new UserError(`pod ${waiting.namespace}/${waiting.name} has no address yet`);
  return pods;
}

function find<T extends Pod | Service>(kind: string, objects: readonly T[], wanted: string, namespace?: string): T {
  const fullName = (object: T): string => `${object.namespace}/${object.name}`;
  const found = objects.filter(object => object.name === wanted || fullName(object) === wanted);
  if (found.length === 0) throw new UserError(`the cluster has no ${kind} ${wanted}`);
  const meant = found.length > 1 ? found.find(object => object.namespace === namespace) : found[0];
  if (!meant) throw new UserError(`which ${kind}? ${found.map(fullName).join(', ')}`);
  return meant;
}

/** One filter for all nodes: a packet that only some of them kept would look lost between them. `bpf` is the user's own. */
export function captureFilter(
  {selection, bpf}: {readonly selection?: Selection; readonly bpf?: string},
  nodes: readonly NodeState[],
  streams: readonly Stream[],
): CaptureFilter {
  const join = (...terms: string[]): string => terms.filter(Boolean).join(' and ');
  const base = withoutStreams(streams);
  if (bpf) return {expression: join(base, `(${bpf})`), keeps: 'unknown'};
  if (!selection) return {expression: base, keeps: 'everything'};

  const {services, pods} = selection;
  const interfacesOf = (chosen: readonly NodeState[]) => chosen.flatMap(node => [...node.interfaces.values()]);
  const addresses = [
    ...services.flatMap(service => [...service.clusterIps, ...service.externalIps, ...service.loadBalancerIps]),
    ...pods.flatMap(pod => pod.addresses),
  ];
  const ports = services.flatMap(service => service.ports.flatMap(port => port.nodePort ?? []));
  const backends = services.flatMap(service => service.backends ?? []).map(backend => backend.address);
  const masquerades = interfacesOf(nodes.filter(node => pods.some(pod => pod.node === node.name)))
    .filter(device => device.kind !== 'dummy')
    .flatMap(device => device.addresses.filter(({scope}) => scope === 'global').map(({prefix}) => prefix.address));
  const tunnels = interfacesOf(nodes).flatMap(({tunnel}) => tunnel?.port ?? []);
  const wanted = passing({
    addresses: [...addresses, ...backends, ...masquerades, ...selection.nodeAddresses],
    ports,
    tunnelPorts: [...new Set([...USUAL_TUNNEL_PORTS, ...tunnels])],
  });
  return {expression: join(base, wanted), keeps: 'selection', addresses, ports};
}
