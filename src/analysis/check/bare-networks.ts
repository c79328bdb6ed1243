import {familyOf} from '../../base/address.ts';
import {Proto} from '../../base/protocols.ts';
import {natOf} from '../../dataplane/steps.ts';
import type {Walk} from '../../dataplane/walk.ts';
import {walkNode} from '../../dataplane/walk-node.ts';
import {addressesOfContainer, type ContainerNetwork} from '../../model/containers.ts';
import type {NodeState} from '../../model/node.ts';
import {networkAt} from '../../model/topology/containers.ts';
import {STRANGERS} from './probes.ts';

type BareNetwork = {readonly network: ContainerNetwork; readonly walk: Walk};

const ANY_PORT = 443;

/** The networks that their engine means to masquerade, and whose containers' packets leave as they are. */
export function bareNetworksOf(node: NodeState): BareNetwork[] {
  const {containers = [], networks = []} = node.containers ?? {};
  const addresses = containers.flatMap(addressesOfContainer).filter(address => familyOf(address) === 4);
  // A rootless engine has its bridges in a namespace of its own.
  const masquerading = networks.filter(({masquerades, bridge = ''}) => masquerades && node.interfaces.has(bridge));
  return masquerading.flatMap(network => {
    const src = addresses.find(address => networkAt(node, address) === network);
    if (!src) return [];
    const [walk] = walkNode(node, {
      header: {protocol: Proto.Tcp, src, sport: null, dst: STRANGERS[4], dport: ANY_PORT},
    });
    return walk.ending.kind === 'sent' && !walk.blind && !natOf(walk, 'src') ? {network, walk} : [];
  });
}
