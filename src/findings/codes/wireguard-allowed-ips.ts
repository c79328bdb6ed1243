import {unadmittedRoutes} from '../../analysis/check/tunnels.ts';
import {formatPrefix} from '../../base/address.ts';
import {allowedLines} from '../../model/ciphers.ts';
import {allowAddress, SHOW_WIREGUARD} from '../advice/ciphers.ts';
import type {Definition} from '../definition.ts';

export const wireGuardAllowedIps: Definition = {
  code: 'wireguard-allowed-ips',
  supersedes: ['missing-route', 'lost-between-nodes', 'lost-in-node'],

  drops: {
    'allowed-ips': {
      clause({device, side, packet, peer, isAnothers}) {
        if (side === 'dst') return `no peer of ${device} has ${packet.dst} in its AllowedIPs`;
        const sender = peer ? `its peer at ${peer}` : 'the peer that sent it';
        return isAnothers
          ? `${device} has ${packet.src} in the AllowedIPs of another peer than ${sender}`
          : `${packet.src} is not in the AllowedIPs that ${device} has for ${sender}`;
      },
      fix: ({walk, drop: {device, side, packet}}) =>
        allowAddress(walk.node, device, packet[side], side === 'src' ? 'that peer' : 'the peer that leads there'),
    },
  },

  *inState({cluster}) {
    for (const node of cluster.nodes.values())
      for (const {route, device} of unadmittedRoutes(node))
        yield {
          node: node.name,
          message: `${node.name} routes ${formatPrefix(route.prefix)} into ${device.name}, where no peer has any of it in its AllowedIPs.`,
          restsOn: [device.extent !== 'whole' && {unless: `${SHOW_WIREGUARD} would tell what the device has now.`}],
          fix: allowAddress(node.name, device.name, formatPrefix(route.prefix), 'the peer that leads there'),
          evidence: [route.place, ...allowedLines(device.peers)],
        };
  },
};
