// Compares a node's ipcache with what each node's own agent says of its pods and of itself.

import {addressValue, familyOf} from '../../../base/address.ts';
import {memo} from '../../../base/maps.ts';
import {FIRST_LOCAL_IDENTITY, Reserved} from '../../../model/cilium/identities.ts';
import {endpointAt, ipcacheEntry} from '../../../model/cilium/lookup.ts';
import {modeOf} from '../../../model/cilium/mode.ts';
import type {CiliumState, IpcacheEntry} from '../../../model/cilium/state.ts';
import type {NodeState} from '../../../model/node.ts';
import type {Topology} from '../../../model/topology/topology.ts';
import type {Inspection} from '../inspection.ts';
import type {MapDifference, Resident} from './map-drift.ts';

const FIRST_UNRESERVED = 100;

const isOfPod = (identity = 0): boolean => identity >= FIRST_UNRESERVED && identity < FIRST_LOCAL_IDENTITY;
const isOneAddress = ({prefix}: IpcacheEntry): boolean => prefix.low === prefix.high;

const listsEndpoints = (cilium?: CiliumState): boolean => !!(cilium?.endpointsKnown || cilium?.localAddresses?.whole);

const residentsOf = memo((topology: Topology): Resident[] => {
  const {nodes, objects} = topology.cluster;
  const byAgents = [...nodes.values()].flatMap(({name: home, cilium}) => [
    ...[...(cilium?.endpoints.values() ?? [])].flatMap(({addresses, identity, state = 'ready', place}) =>
      isOfPod(identity) && state === 'ready' ? addresses.map(address => ({address, home, identity, place})) : [],
    ),
    ...(cilium?.nodes?.all ?? []).flatMap(({isLocal, addresses, place}) =>
      isLocal ? addresses.map(address => ({address, home, place})) : [],
    ),
  ]);
  const byObjects = (objects.cilium?.endpoints ?? []).flatMap(({addresses, identity, nodeAddress, place}) => {
    const home = nodeAddress && topology.ownerOf(nodeAddress);
    const isNew = home && isOfPod(identity) && !listsEndpoints(nodes.get(home)?.cilium);
    return isNew ? addresses.map(address => ({address, home, identity, place})) : [];
  });
  return [...new Map([...byObjects, ...byAgents].map(each => [each.address, each])).values()];
});

export function* ipcacheDrift({topology, cluster, skip}: Inspection, node: NodeState): Generator<MapDifference> {
  const {cilium} = node;
  if (!cilium?.ipcache?.whole) skip('ipcache', node);
  if (!cilium?.ipcache) return;
  const lacksIdentity = [...cilium.endpoints.values()].some(
    ({identity, addresses}) => !identity && addresses.length > 0,
  );
  if (!listsEndpoints(cilium) || lacksIdentity) skip('cilium endpoints', node);
  const {all, whole} = cilium.ipcache;
  const families = new Set(all.filter(isOneAddress).map(({prefix}) => familyOf(prefix.address)));
  const isTunnelled = ['vxlan', 'geneve'].includes(modeOf(cilium).routing?.value ?? '');
  // Pods come and go between two dumps, unless a third shows the same.
  const unless = (isConfirmed: unknown) => (isConfirmed ? [] : (['moment'] as const));

  for (const resident of residentsOf(topology)) {
    const {address, home, identity} = resident;
    const entry = ipcacheEntry(cilium, address);
    const excuses = unless(!identity || topology.podAt(address)?.node === home);
    const far = entry?.tunnelEndpoint && topology.ownerOf(entry.tunnelEndpoint);
    const isAstray = entry?.tunnelEndpoint ? far && far !== home : isTunnelled && home !== node.name;
    if (!entry || entry.prefix.low !== addressValue(address) || !isOneAddress(entry)) {
      if (whole && families.has(familyOf(address))) yield {kind: 'unknown-address', resident, entry, excuses};
    } else if (identity ? entry.identity !== identity : entry.identity === Reserved.World || isOfPod(entry.identity))
      yield {kind: 'other-identity', resident, entry, excuses};
    else if (identity && isAstray) yield {kind: 'other-node', resident, entry, excuses};
  }

  const known = new Set(residentsOf(topology).map(({address}) => address));
  for (const entry of all.filter(each => isOneAddress(each) && isOfPod(each.identity))) {
    const {address} = entry.prefix;
    const home = entry.tunnelEndpoint ? topology.ownerOf(entry.tunnelEndpoint) : topology.podHomeOf(address);
    const theirs = home ? cluster.nodes.get(home)?.cilium : undefined;
    if (home && theirs && listsEndpoints(theirs) && !known.has(address) && !endpointAt(theirs, address))
      yield {kind: 'gone', entry, home, excuses: unless(cluster.objects.pods.length > 0 && !topology.podAt(address))};
  }
}
