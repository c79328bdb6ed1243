import {SHOW_POLICIES, SHOW_STATES} from '../advice/ciphers.ts';
import type {Definition} from '../definition.ts';

/** IPsec itself drops the packet. */
export const ipsecPolicy: Definition = {
  code: 'ipsec-policy',
  supersedes: ['missing-route'],
  drops: {
    'ipsec-policy': {
      clause: ({flaw, device}) =>
        ({
          blocks: 'an IPsec policy blocks it',
          clear: 'it came in clear, and an IPsec policy asks for it encrypted',
          unasked: 'it came through an IPsec tunnel, and no policy admits those addresses',
          other: 'it came through another IPsec tunnel than its policy asks for',
          none: `no IPsec policy with the ID of ${device} takes it`,
        })[flaw],
      fix: () =>
        `If this traffic should pass, make the traffic selectors of both ends mirror each other and cover it, in the IKE daemon's configuration. ${SHOW_POLICIES} on each shows what is in force.`,
    },
    'ipsec-state': {
      clause: ({peer, direction}) => `it has no IPsec state for packets ${direction === 'out' ? 'to' : 'from'} ${peer}`,
      fix: ({walk}) =>
        `See in the log of the IKE daemon on ${walk.node} why the tunnel is not up, and that UDP ports 500 and 4500 pass both ways. ${SHOW_STATES} lists the states.`,
    },
  },
};
