// CiliumEndpoint, CiliumIdentity and CiliumNode objects, and the ConfigMap that the agents start from.

import {CONFIG_KEYS} from '../../model/cilium/mode.ts';
import type {CiliumObjects, EndpointObject, NodeObject} from '../../model/cilium/objects.ts';
import type {Identity} from '../../model/cilium/state.ts';
import type {Setting} from '../../model/node.ts';
import {objectOf, objectsOf, textOf, textsOf} from '../json.ts';
import type {Kind} from './fields.ts';
import {type KubeItem, nameOf, namespaceOf} from './item.ts';
import {addressesOf, prefixesOf} from './values.ts';

export const CILIUM_CONFIG = 'cilium-config';

function readEndpoint({value, place}: KubeItem): EndpointObject {
  const {id, identity, networking} = objectOf(value.status);
  const {addressing, node} = objectOf(networking);
  const labels = textsOf(objectOf(identity).labels);
  return {
    namespace: namespaceOf(value),
    name: nameOf(value) ?? '',
    id: Number(id) || undefined,
    identity: Number(objectOf(identity).id) || undefined,
    labels: labels.length > 0 ? labels : undefined,
    addresses: objectsOf(addressing).flatMap(({ipv4, ipv6}) => addressesOf([ipv4, ipv6])),
    nodeAddress: addressesOf(node)[0],
    place,
  };
}

function readIdentity({value, place}: KubeItem): Identity[] {
  const pairs = Object.entries(objectOf(value['security-labels']));
  const labels = pairs.map(([key, text]) => (text ? `${key}=${text}` : key));
  const id = Number(nameOf(value));
  return id > 0 && labels.length > 0 ? [{id, labels, place}] : [];
}

function readNode({value, place}: KubeItem): NodeObject {
  const {addresses, ipam} = objectOf(value.spec);
  const listed = (ofRouter: boolean) =>
    objectsOf(addresses).flatMap(({type, ip}) => ((type === 'CiliumInternalIP') === ofRouter ? addressesOf(ip) : []));
  const pooled = objectsOf(objectOf(objectOf(ipam).pools).allocated).flatMap(({cidrs}) => prefixesOf(cidrs));
  const podRanges = [...prefixesOf(objectOf(ipam).podCIDRs), ...pooled];
  return {name: nameOf(value) ?? '', addresses: listed(false), routers: listed(true), podRanges, place};
}

function readConfig({value, place}: KubeItem): Map<string, Setting> {
  const data = objectOf(value.data);
  return new Map(CONFIG_KEYS.flatMap(key => (textOf(data[key]) ? [[key, {value: `${data[key]}`, place}]] : [])));
}

/** Undefined if there are none. */
export function readCiliumObjects(all: (kind: Kind) => KubeItem[]): CiliumObjects | undefined {
  const [config] = all('ConfigMap').map(readConfig);
  const endpoints = all('CiliumEndpoint').map(readEndpoint);
  const identities = all('CiliumIdentity').flatMap(readIdentity);
  const nodes = all('CiliumNode').map(readNode);
  const isEmpty = !config && endpoints.length + identities.length + nodes.length === 0;
  return isEmpty ? undefined : {config, endpoints, identities, nodes};
}
