import {entrancesOf} from '../../analysis/check/entrances.ts';
import {presenceOn} from '../../analysis/check/proxy-presence.ts';
import {FAMILIES, type Family} from '../../base/address.ts';
import {hasAddress, interfaceTowards} from '../../model/addresses.ts';
import type {Cluster} from '../../model/cluster.ts';
import {bridgeCallsNetfilter, isBridge} from '../../model/devices.ts';
import type {NodeState} from '../../model/node.ts';
import {podsOn} from '../../model/topology/pod-network.ts';
import {filterBridge, whyUnfiltered} from '../advice/devices.ts';
import {foundOnTheWay} from '../bearing.ts';
import type {Claim, Definition} from '../definition.ts';

/** By the objects, or by NAT for an address that is not the node's. Undefined if no dump shows its NAT. */
function hasServices(cluster: Cluster, node: NodeState, family: Family): boolean | undefined {
  if (cluster.objects.services.length > 0 || presenceOn(cluster, node, family)) return true;
  if (
    entrancesOf(node)
      .flat()
      .some(({address}) => address && !hasAddress(node, address))
  )
    return true;
  const showsNat = node.rules.tables.some(
    ({whole, baseChains}) => whole && baseChains.some(({base}) => base?.type === 'nat'),
  );
  return showsNat || node.rules.completeFamilies.includes(family) ? false : undefined;
}

function* unfilteredBridges(cluster: Cluster, node: NodeState, family: Family): Generator<Claim> {
  const devices = podsOn(cluster, node, family).map(address => interfaceTowards(node, address));
  for (const bridge of new Set(devices.filter(device => isBridge(node, device)))) {
    const filter = bridgeCallsNetfilter(node, bridge, family);
    const matters = filter?.on === false && hasServices(cluster, node, family);
    if (matters === false) continue;
    yield {
      node: node.name,
      message: `On ${node.name}, ${whyUnfiltered(node, family)}. When a pod on ${bridge} calls a Service and gets another pod there, the answer crosses the bridge with its NAT not undone.`,
      restsOn: [!matters && {unless: 'No dump shows whether the node has Services.'}],
      fix: filterBridge(node, bridge, family),
      evidence: [filter?.place],
    };
  }
}

export const bridgeNetfilterOff: Definition = {
  code: 'bridge-netfilter-off',
  besideFault(connection, {code}) {
    const {topology, original, final} = connection;
    const home =
      original.dst === final.dst || code === 'reply-not-translated' ? undefined : topology.podHomeOf(final.dst);
    const isOnOneNode = !!home && home === topology.podHomeOf(original.src);
    return isOnOneNode && foundOnTheWay(bridgeNetfilterOff, connection).find(({node}) => node === home);
  },

  inState: ({cluster}) =>
    [...cluster.nodes.values()].flatMap(node =>
      FAMILIES.flatMap(family => [...unfilteredBridges(cluster, node, family)]),
    ),
};
