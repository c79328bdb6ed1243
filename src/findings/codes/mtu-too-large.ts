import {STRANGERS} from '../../analysis/check/probes.ts';
import type {Address} from '../../base/address.ts';
import {overheadOf} from '../../dataplane/linux/tunnels.ts';
import {interfaceTowards} from '../../model/addresses.ts';
import {isBridge, tunnelOf} from '../../model/devices.ts';
import type {Interface, NodeState} from '../../model/node.ts';
import {Facing, facingOf} from '../../model/topology/topology.ts';
import {foundOnTheWay} from '../bearing.ts';
import type {Claim, Definition} from '../definition.ts';

/** Docker's own bridge, beside the plugin's, carries nothing into the tunnel. */
function podLinks(node: NodeState): Interface[] {
  const devices = [...node.interfaces.values()];
  const hasSeveralBridges = devices.filter(({name}) => isBridge(node, name)).length > 1;
  const isDockers = ({master = ''}: Interface): boolean => hasSeveralBridges && /^(docker|br-)/.test(master);
  return devices.filter(
    device => device.kind === 'veth' && facingOf(node, device.name) === Facing.Pod && !isDockers(device),
  );
}

function exceeds(node: NodeState, pod: Interface, name: string, via: Address | undefined): Claim | undefined {
  const tunnel = tunnelOf(node, name);
  if (!tunnel || !pod.mtu) return undefined;
  const remote = node.fdb?.find(entry => entry.device === name && entry.remote)?.remote;
  const peer = tunnel.remote ?? remote ?? tunnel.local ?? (tunnel.kind === 'ipip' ? via : undefined) ?? STRANGERS[4];
  const underlay = node.interfaces.get(tunnel.device ?? interfaceTowards(node, peer) ?? '');
  const overhead = overheadOf(tunnel.kind, peer);
  if (!underlay?.mtu || underlay.name === name || pod.mtu + overhead <= underlay.mtu) return undefined;
  return {
    node: node.name,
    message: `${pod.name} on ${node.name} has an MTU of ${pod.mtu}, and ${name} adds ${overhead} bytes, but ${underlay.name} carries only ${underlay.mtu}. Full-size packets to other nodes depend on ICMP or fragments getting through.`,
    fix: `Set the network plugin's MTU to ${underlay.mtu - overhead} and recreate the pods, which ends their connections.`,
    evidence: [pod.place, node.interfaces.get(name)?.place, underlay.place],
  };
}

export const mtuTooLarge: Definition = {
  code: 'mtu-too-large',

  besideFault: (connection, {code}) =>
    (connection.failure?.what === 'data' || code === 'packet-loss') && foundOnTheWay(mtuTooLarge, connection)[0],

  inState: ({cluster, skip}) =>
    [...cluster.nodes.values()].flatMap(node => {
      if (!node.allAddressesKnown) skip('pod MTU', node);
      const gateways = new Map(
        (node.routes ?? []).flatMap(({nextHops}) =>
          nextHops.flatMap(({device = '', via}) => (via ? [[device, via]] : [])),
        ),
      );
      const [widest] = podLinks(node).sort((a, b) => (b.mtu ?? 0) - (a.mtu ?? 0));
      return (widest && [...gateways].map(([name, via]) => exceeds(node, widest, name, via)).find(Boolean)) ?? [];
    }),
};
