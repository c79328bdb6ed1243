import {restartPlugin} from '../advice/command.ts';
import type {Definition} from '../definition.ts';

export const noTunnelPeer: Definition = {
  code: 'no-tunnel-peer',
  supersedes: ['missing-route'],
  drops: {
    'no-tunnel-peer': {
      clause: drop =>
        drop.lacks === 'device'
          ? `none of its ${drop.tunnel} devices has the packet's port, VNI and peer`
          : `${drop.device} has no ${drop.lacks === 'fdb' ? `FDB entry for ${drop.mac}, the MAC of` : 'neighbour entry for'} ${drop.nextHop}`,
      fix: ({walk}) => restartPlugin(walk.node),
    },
  },
};
