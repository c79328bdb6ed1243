import {FAMILIES, type Family, familyOf, parseAddress} from '../../base/address.ts';
import type {Backend, Hidden, Service} from '../../model/cluster.ts';
import {type Json, objectOf, objectsOf, portOf, textOf, textsOf} from '../json.ts';
import {annotationsOf, ignoringLabelOf, type KubeItem} from './item.ts';
import {protocolOf} from './values.ts';

export const OVER_CAPACITY = 'endpoints.kubernetes.io/over-capacity';

const NOT_IN_ENDPOINTS: readonly Hidden[] = ['draining', 'hints'];

type Sources = {
  readonly slices: readonly KubeItem[];
  readonly endpoints: KubeItem | undefined;
  /** The input has every slice in the cluster. */
  readonly allSlices: boolean;
};

type Member = Omit<Backend, 'address' | 'port' | 'portName' | 'protocol' | 'place'> & {readonly ip: unknown};

/** From the slices, which kube-proxy reads, or else the Endpoints. As it is, if neither shows them all. */
export function withBackends(service: Service, {slices, endpoints, allSlices}: Sources): Service {
  const isWhole = (item: KubeItem): boolean =>
    !item.cut &&
    !isTruncated(item) &&
    (!item.unnamedPorts || service.ports.length === 1 || listedIn(item).length === 0);
  const hasEndpoints = endpoints !== undefined && isWhole(endpoints);
  const hasSlices = slices.length > 0 ? slices.every(isWhole) : allSlices;
  // A table of Endpoints tells which are ready, and a table of slices does not.
  const bySlices = hasSlices && !(hasEndpoints && slices.some(({hidden}) => hidden));
  const used = bySlices ? slices : hasEndpoints ? [endpoints] : undefined;
  if (!used) return service;

  const {name: portName, protocol} = service.ports[0] ?? {};
  const backends = used.flatMap(item =>
    item.unnamedPorts ? listedIn(item).map(each => ({...each, portName, protocol})) : listedIn(item),
  );
  // An Endpoints object has only the Service's first family.
  const declared = bySlices ? slices.flatMap(familiesOfSlice) : service.clusterIps.slice(0, 1).map(familyOf);
  const isShown = (family: Family): boolean =>
    declared.includes(family) || backends.some(({address}) => familyOf(address) === family);
  return {
    ...service,
    backends,
    backendFamilies: bySlices && allSlices ? FAMILIES : FAMILIES.filter(isShown),
    hidden: [...service.hidden, ...used.flatMap(({hidden = []}) => hidden), ...(bySlices ? [] : NOT_IN_ENDPOINTS)],
    disputed: service.disputed || used.some(({disputed}) => disputed),
  };
}

const isTruncated = ({value}: KubeItem): boolean =>
  value.kind === 'Endpoints' && annotationsOf(value)[OVER_CAPACITY] === 'truncated';

const familiesOfSlice = ({value}: KubeItem): Family[] =>
  FAMILIES.filter(family => value.addressType === `IPv${family}`);

export const listedIn = (item: KubeItem): Backend[] => (item.value.kind === 'Endpoints' ? ofEndpoints : ofSlice)(item);

function ofEndpoints(item: KubeItem): Backend[] {
  const members = (list: unknown, ready: boolean): Member[] =>
    objectsOf(list).map(of => ({ip: of.ip, ready, draining: false, node: textOf(of.nodeName), pod: podOf(of)}));
  return objectsOf(item.value.subsets).flatMap(({addresses, notReadyAddresses, ports}) =>
    combine([...members(addresses, true), ...members(notReadyAddresses, false)], ports, item),
  );
}

function ofSlice(item: KubeItem): Backend[] {
  const {value} = item;
  if (value.addressType === 'FQDN') return [];
  const ignoredFor = ignoringLabelOf(value);
  const members = objectsOf(value.endpoints).map((of): Member => {
    const {ready, serving, terminating} = objectOf(of.conditions);
    const {forZones, forNodes} = objectOf(of.hints);
    return {
      // kube-proxy uses only an endpoint's first address.
      ip: textsOf(of.addresses)[0],
      ready: ready !== false,
      draining: terminating === true && serving !== false,
      node: textOf(of.nodeName) ?? textOf(objectOf(of.topology)['kubernetes.io/hostname']),
      pod: podOf(of),
      hints: of.hints ? {zones: namesOf(forZones), nodes: namesOf(forNodes)} : undefined,
      ignoredFor,
    };
  });
  return combine(members, value.ports, item);
}

const podOf = ({targetRef}: Json): string | undefined => textOf(objectOf(targetRef).name);
const namesOf = (list: unknown): string[] => objectsOf(list).flatMap(each => textOf(each.name) ?? []);

function combine(members: readonly Member[], ports: unknown, {place}: KubeItem): Backend[] {
  const backends: Backend[] = [];
  for (const each of objectsOf(ports)) {
    const port = portOf(each.port);
    const portName = textOf(each.name) ?? '';
    const protocol = protocolOf(each);
    for (const {ip, ready, draining, node, pod, hints, ignoredFor} of members) {
      const address = parseAddress(textOf(ip) ?? '');
      if (address && port)
        backends.push({address, port, portName, protocol, ready, draining, node, pod, hints, ignoredFor, place});
    }
  }
  return backends;
}
