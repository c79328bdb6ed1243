import {type Address, parseAddress} from '../base/address.ts';
import type {Cluster} from '../model/cluster.ts';
import type {NodeState, Route} from '../model/node.ts';
import {byWord} from './words.ts';

export type ResolveHost = (name: string) => Address | undefined;

/** What /etc/networks, /etc/hosts and the DNS call these addresses everywhere. */
export const NETWORK_NAMES = byWord({default: '0.0.0.0', loopback: '127.0.0.0', 'link-local': '169.254.0.0'});
export const HOST_NAMES = byWord({
  'localhost localhost.localdomain localhost4': '127.0.0.1',
  'localhost6 ip6-localhost ip6-loopback': '::1',
  'base-address.mcast.net': '224.0.0.0',
  'all-systems.mcast.net': '224.0.0.1',
  'mdns.mcast.net': '224.0.0.251',
  'ip6-mcastprefix': 'ff00::',
  'ip6-allnodes': 'ff02::1',
  'ip6-allrouters': 'ff02::2',
});
/** Names that spell their address: EC2's `ip-10-0-0-1.…` and cluster DNS's `10-0-0-1.web.…`. */
const SPELLED = /^(?:ip-)?(\d+)-(\d+)-(\d+)-(\d+)(?:$|\.(?:.+\.(?:svc|pod)\b|.*internal$))/;

/** Resolves the names that tools print without -n, from the dumps alone. `here` is the node that printed them. */
export function hostResolver(cluster: Cluster, here?: NodeState): ResolveHost {
  let ofObjects: Map<string, Address | undefined> | undefined;
  return name => {
    if (name === '_gateway' || name === 'gateway') return gatewayOf(here ? [here] : [...cluster.nodes.values()]);
    ofObjects ??= namesOfObjects(cluster);
    const short = name.split('.')[0];
    const node = cluster.nodes.get(name) ?? cluster.nodes.get(short);
    return (
      HOST_NAMES.get(name) ??
      ofObjects.get(name.replace(/\.svc\..*/, '.svc')) ??
      parseAddress(SPELLED.exec(name)?.slice(1).join('.') ?? '') ??
      (node && (ofObjects.get(node.name) ?? mainAddress(node)))
    );
  };
}

function namesOfObjects({objects}: Cluster): Map<string, Address | undefined> {
  const names = new Map<string, Address | undefined>();
  // Pods of two namespaces may have one name, which then tells nothing.
  for (const {name, addresses} of objects.pods) names.set(name, names.has(name) ? undefined : addresses[0]);
  for (const {name, namespace = 'default', clusterIps} of objects.services)
    names.set(`${name}.${namespace}.svc`, clusterIps[0]);
  for (const {name, addresses} of objects.nodes) names.set(name, addresses[0]).set(name.split('.')[0], addresses[0]);
  return names;
}

const defaultRoute = (node: NodeState): Route | undefined =>
  node.routes?.find(route => route.prefix.length === 0 && route.table === 'main');

function gatewayOf(nodes: readonly NodeState[]): Address | undefined {
  const gateways = new Set(nodes.flatMap(node => parseAddress(defaultRoute(node)?.nextHops[0]?.via ?? '') ?? []));
  return gateways.size === 1 ? [...gateways][0] : undefined;
}

/** The address of the device that the default route leaves by. */
function mainAddress(node: NodeState): Address | undefined {
  const route = defaultRoute(node);
  const device = node.interfaces.get(route?.nextHops[0]?.device ?? '');
  return route?.source ?? device?.addresses.find(({scope}) => scope === 'global')?.prefix.address;
}
