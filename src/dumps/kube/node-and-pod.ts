import type {KubeNode, Pod} from '../../model/cluster.ts';
import {objectOf, objectsOf, textOf} from '../json.ts';
import {annotationsOf, type KubeItem, labelsOf, nameOf, namespaceOf, shownLabelsOf} from './item.ts';
import {addressesOf, prefixesOf, protocolOf} from './values.ts';

export const ZONE = 'topology.kubernetes.io/zone';
export const OS = 'kubernetes.io/os';
export const FLANNEL_DATA = 'flannel.alpha.coreos.com/backend-data';

export function readNode({value, place}: KubeItem): KubeNode {
  const spec = objectOf(value.spec);
  const labels = labelsOf(value);
  const listed = objectsOf(objectOf(value.status).addresses);
  const internalFirst = listed.toSorted((a, b) => Number(b.type === 'InternalIP') - Number(a.type === 'InternalIP'));
  const os = textOf(labels[OS]);
  return {
    name: nameOf(value) ?? '',
    addresses: [...new Set(addressesOf(internalFirst.map(each => each.address)))],
    podRanges: prefixesOf(spec.podCIDRs ?? spec.podCIDR),
    // The kubelet labels every node with its OS, so without that label the others have been left out as well.
    zone: textOf(labels[ZONE]) ?? (os && ''),
    os: os ?? textOf(objectOf(objectOf(value.status).nodeInfo).operatingSystem),
    vtepMac: /"VtepMAC": ?"([\da-f:]{17})"/.exec(textOf(annotationsOf(value)[FLANNEL_DATA]) ?? '')?.[1],
    place,
  };
}

export function readPod(item: KubeItem): Pod {
  const {value, place} = item;
  const spec = objectOf(value.spec);
  const status = objectOf(value.status);
  const [namespace, name = ''] = [namespaceOf(value), nameOf(value)];
  // A finished pod still shows its address, which may be another's by now.
  const finished = status.phase === 'Succeeded' || status.phase === 'Failed';
  const listed = status.podIPs ? objectsOf(status.podIPs).map(each => each.ip) : status.podIP;
  const terminating = Boolean(objectOf(value.metadata).deletionTimestamp);
  const isProxy = namespace === 'kube-system' && name.startsWith('kube-proxy-');
  const labels = shownLabelsOf(item);
  const namedPorts = objectsOf(spec.containers)
    .flatMap(({ports}) => objectsOf(ports))
    .flatMap(each =>
      each.name ? {name: `${each.name}`, protocol: protocolOf(each), port: Number(each.containerPort)} : [],
    );
  return {
    namespace,
    name,
    node: textOf(spec.nodeName),
    addresses: finished ? [] : addressesOf(listed),
    hostNetwork: spec.hostNetwork === true,
    terminating: terminating || undefined,
    kubeProxy: (isProxy && !finished && !terminating) || undefined,
    ...(labels && {labels}),
    ...(namedPorts.length > 0 && {namedPorts}),
    place,
  };
}
