import {groupBy} from '../../base/maps.ts';
import type {ReportProblem} from '../../base/problem.ts';
import type {KubeNode, KubeObjects, Pod, Service} from '../../model/cluster.ts';
import {objectOf} from '../json.ts';
import {withBackends} from './backends.ts';
import {CILIUM_CONFIG, readCiliumObjects} from './cilium.ts';
import {readCiliumPolicy} from './cilium-policy.ts';
import {oneOfEach, withNamespaces} from './copies.ts';
import {isKind, type Kind} from './fields.ts';
import {type KubeItem, nameOf, namespaceOf, ownerOf} from './item.ts';
import {isKubernetesPolicy, readNamespace, readNetworkPolicy} from './network-policy.ts';
import {readNode, readPod} from './node-and-pod.ts';
import {readService} from './service.ts';
import {prefixesOf} from './values.ts';

/** Joins the objects of all dumps. */
export function readKubeObjects(items: readonly KubeItem[], report: ReportProblem = () => {}): KubeObjects {
  const usable = items
    .filter(({value}) => isKind(value.kind) && nameOf(value) !== undefined)
    .filter(item => item.value.kind !== 'NetworkPolicy' || isKubernetesPolicy(item))
    .filter(({value}) => value.kind !== 'ConfigMap' || nameOf(value) === CILIUM_CONFIG);
  const byKind = groupBy(withNamespaces(usable), ({value}) => value.kind);
  const all = (kind: Kind): KubeItem[] => oneOfEach(kind, byKind.get(kind) ?? [], report);
  const byOwner = (some: KubeItem[]) => groupBy(some, ({value}) => `${namespaceOf(value)}/${ownerOf(value)}`);

  const nodes = all('Node').map(readNode);
  const pods = markHostNetwork(all('Pod').map(readPod), nodes);
  const [slices, endpoints] = [all('EndpointSlice'), all('Endpoints')];
  const [slicesOf, endpointsOf] = [byOwner(slices), byOwner(endpoints)];
  // Before this version of the API, kube-proxy might read Endpoints that no slice mirrored.
  const allSlices = slices.some(({listing, value}) => listing && value.apiVersion === 'discovery.k8s.io/v1');
  const services = all('Service').map(item => {
    const service = readService(item);
    const key = `${service.namespace}/${service.name}`;
    return withBackends(service, {
      slices: slicesOf.get(key) ?? [],
      endpoints: endpointsOf.get(key)?.[0],
      allSlices: allSlices && service.namespace !== undefined,
    });
  });
  const serviceRanges = all('ServiceCIDR').flatMap(({value, place}) =>
    prefixesOf(objectOf(value.spec).cidrs).map(range => ({range, place})),
  );
  const [policies, namespaces] = [all('NetworkPolicy').map(readNetworkPolicy), all('Namespace').map(readNamespace)];
  const ciliumRules = [...all('CiliumNetworkPolicy'), ...all('CiliumClusterwideNetworkPolicy')].flatMap(
    readCiliumPolicy,
  );
  const cilium = readCiliumObjects(all);
  return {
    pods,
    services: withNodesOfPods(services, pods),
    nodes,
    ...(serviceRanges.length > 0 && {serviceRanges}),
    ...(policies.length > 0 && {policies}),
    ...(ciliumRules.length > 0 && {ciliumRules}),
    ...(cilium && {cilium}),
    ...(namespaces.length > 0 && {namespaces}),
  };
}

/** A table does not say hostNetwork, but shows the node's address, which all such pods of the node share. */
function markHostNetwork(pods: readonly Pod[], nodes: readonly KubeNode[]): Pod[] {
  const ofNodes = new Set(nodes.flatMap(node => node.addresses));
  return pods.map(pod => (!pod.hostNetwork && ofNodes.has(pod.addresses[0]) ? {...pod, hostNetwork: true} : pod));
}

/** A table of endpoints does not show their nodes, but one of pods does. */
function withNodesOfPods(services: Service[], pods: readonly Pod[]): Service[] {
  if (!services.some(({hidden}) => hidden.includes('nodes'))) return services;
  const nodeAt = new Map(pods.flatMap(({addresses, node}) => addresses.map(address => [address, node] as const)));
  return services.map(service => {
    if (!service.hidden.includes('nodes')) return service;
    const backends = service.backends?.map(each => ({...each, node: each.node ?? nodeAt.get(each.address)}));
    const placed = backends?.every(({node}) => node !== undefined);
    return {...service, backends, hidden: service.hidden.filter(field => field !== 'nodes' || !placed)};
  });
}

/** The same objects, with the user's names for the nodes. */
export function withNodeNames(objects: KubeObjects, aliases: ReadonlyMap<string, string>): KubeObjects {
  if (aliases.size === 0) return objects;
  const renamed = (name: string): string => aliases.get(name) ?? name;
  const {cilium} = objects;
  return {
    ...objects,
    ...(cilium && {cilium: {...cilium, nodes: cilium.nodes.map(node => ({...node, name: renamed(node.name)}))}}),
    pods: objects.pods.map(pod => ({...pod, node: pod.node && renamed(pod.node)})),
    services: objects.services.map(service => ({
      ...service,
      backends: service.backends?.map(({node, hints, ...rest}) => ({
        ...rest,
        node: node && renamed(node),
        hints: hints && {...hints, nodes: hints.nodes.map(renamed)},
      })),
    })),
    nodes: objects.nodes.map(node => ({...node, name: renamed(node.name)})),
  };
}
