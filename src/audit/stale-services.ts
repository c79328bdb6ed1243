import type {Address} from '../base/address.ts';
import type {Place} from '../base/place.ts';
import {devicesWith} from '../kernel/addresses.ts';
import {destinationsOf} from '../kernel/destinations.ts';
import type {NodeState} from '../state/node.ts';
import {type Check, type Context, doorOf, knock} from './check.ts';
import {type Entrance, entrancesOf} from './entrances.ts';
import {frontendKeysOf, hasAllServices, KUBECTL, keyOf, placeName, resync} from './frontends.ts';

type Offer = {
  readonly protocol: number;
  readonly address?: Address;
  readonly port: number;
  readonly place: Place;
  readonly name?: string;
};

/** kube-proxy's comments begin with `namespace/name`. */
const SERVICE_COMMENT = /^([a-z\d-]+\/[a-z\d-]+)(:|\s|$)/;

/** A rule is kube-proxy's if its comment says so, or if most rules beside it are for Services. */
function leftInRules({cluster}: Context, node: NodeState): Offer[] {
  const live = frontendKeysOf(cluster);
  const isDead = ({protocol, address, ports}: Entrance): boolean => !live.has(keyOf(protocol, address, ports[0]));
  return entrancesOf(node).flatMap(list => {
    const dead = list.filter(isDead);
    return dead.flatMap(({protocol, address, ports: [port], family, rule, action, place}) => {
      const name = SERVICE_COMMENT.exec(rule.comment ?? '')?.[1];
      if (!name && (dead.length * 2 > list.length || action.kind === 'DNAT')) return [];
      const door = doorOf(cluster, node, family);
      const {steps} = destinationsOf(node, knock(door, protocol, address ?? door.address, port), door.own);
      return steps.some(step => step.via.some(one => one.rule === rule)) ? {protocol, address, port, place, name} : [];
    });
  });
}

function leftInIpvs({cluster, names}: Context, node: NodeState): Offer[] {
  const live = frontendKeysOf(cluster);
  const services = (node.ipvs ?? []).filter(({named, firewallMark}) => !named && firewallMark === undefined);
  const isNodes = (address: Address): boolean =>
    names.nodeAt(address) === node.name ||
    devicesWith(node, address).some(name => node.interfaces.get(name)?.kind !== 'dummy');
  const dead = services.filter(
    ({protocol, address, port}) =>
      !live.has(keyOf(protocol, address, port)) &&
      !(live.has(keyOf(protocol, undefined, port)) && (!node.allAddressesKnown || isNodes(address))),
  );
  // A table with no Service in it is some other load balancer's.
  if (dead.length === services.length) return [];
  return dead.map(({protocol, address, port, place}) => ({
    protocol,
    address: isNodes(address) ? undefined : address,
    port,
    place,
  }));
}

/** What a node still offers although no Service does. */
export const staleServices: Check = context => {
  const {cluster} = context;
  if (cluster.objects.services.length === 0) return;
  for (const node of cluster.nodes.values()) {
    const offers = [...leftInRules(context, node), ...leftInIpvs(context, node)];
    if (offers.length > 0 && !hasAllServices(cluster)) {
      context.skip('rules left over from deleted Services', `the Services of all namespaces: ${KUBECTL}`, node);
      continue;
    }
    const distinct = new Map(offers.map(offer => [placeName(offer.protocol, offer.address, offer.port), offer]));
    for (const [where, {place, name}] of distinct) {
      const message = `${node.name} still serves ${where}${name ? ` for ${name}` : ''}, but no Service has it.`;
      context.report({code: 'drift', node: node.name, message, fix: resync(node.name), evidence: [place]});
    }
  }
};
