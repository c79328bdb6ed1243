// Matches on what the kernel knows about a packet and no dump shows.

import {hidden, toMatch} from '../../rules/steps.ts';
import type {MatchExtension, OptionReader} from '../extension.ts';
import {policy} from './policy.ts';

const wasSeen: OptionReader = (_, options) =>
  hidden(false, `no dump shows which addresses are on the recent list ${options.get('name') ?? 'DEFAULT'}`);

const RATE = 'no dump shows whether the rate limit was reached';
const COUNT = 'no dump shows whether the limit on connections was reached';

const underRate: OptionReader = () => hidden(true, RATE);

const HASHLIMIT_QUALIFIERS =
  'burst mode name srcmask dstmask htable-size htable-max htable-expire htable-gcinterval rate-match rate-interval';

export const UNSEEN_MATCHES: Record<string, MatchExtension> = {
  recent: {
    options: {
      set: () => undefined,
      'rcheck update remove': wasSeen,
      'name seconds reap hitcount rttl rsource rdest mask': null,
    },
    listed: [
      [/(! )?recent: CHECK/, '-m recent $1--rcheck'],
      [/(! )?recent: (SET|UPDATE|REMOVE)/, (bang, verb) => `-m recent ${bang}--${verb.toLowerCase()}`],
      [/(seconds|name|mask): (\S+)/, '--$1 $2'],
      [/hit_count: (\d+)/, '--hitcount $1'],
      [/reap/, '--reap'],
      [/TTL-Match/, '--rttl'],
      [/side: (source|dest)/, '--r$1'],
    ],
  },
  limit: {
    options: {limit: underRate, 'limit-burst': null},
    listed: [[/limit: avg (\S+) burst (\d+)/, '-m limit --limit $1 --limit-burst $2']],
  },
  hashlimit: {
    options: {
      'hashlimit hashlimit-upto': underRate,
      'hashlimit-above': () => hidden(false, RATE),
      [HASHLIMIT_QUALIFIERS.replace(/\S+/g, 'hashlimit-$&')]: null,
    },
    listed: [
      [
        /limit: (above|up to) (\S+)(?: (?:burst|mode|htable-\w+|srcmask|dstmask) \S+){0,9}/,
        (side, rate) => `-m hashlimit --hashlimit-${side.replace(' ', '')} ${rate}`,
      ],
    ],
  },
  connlimit: {
    options: {
      'connlimit-upto': () => hidden(true, COUNT),
      'connlimit-above': () => hidden(false, COUNT),
      'connlimit-mask connlimit-saddr connlimit-daddr': null,
    },
    listed: [
      [/#conn ?\S+ > (\d+)/, '-m connlimit --connlimit-above $1'],
      [/#conn ?\S+ <= (\d+)/, '-m connlimit --connlimit-upto $1'],
    ],
  },
  'owner cgroup': {
    options: {
      'uid-owner gid-owner cgroup path': () => hidden(false, 'no dump shows which process sent the packet'),
      'socket-exists': () => hidden(true, 'no dump shows whether a socket sent the packet'),
      'suppl-groups': null,
    },
    listed: [
      [/(! )?owner ([UG])ID match (\S+)/, (bang, kind, id) => `-m owner ${bang}--${kind.toLowerCase()}id-owner ${id}`],
      [/(! )?owner socket exists/, '-m owner $1--socket-exists'],
      [/incl\. suppl\. groups/, '--suppl-groups'],
      [/cgroup (! )?(\S+)/, '-m cgroup $1--cgroup $2'],
    ],
  },
  socket: {
    options: {'transparent nowildcard restore-skmark': null},
    whole: (_, text) => toMatch(hidden(false, "no dump shows the node's sockets"), text),
    listed: [[/socket((?: --[\w-]+){0,3})/, '-m socket$1']],
  },
  policy,
  mac: {
    options: {'mac-source': () => hidden(false, "the sender's MAC address is not modelled")},
    listed: [[/MAC ?(!?) ?([\dA-Fa-f:]{17})/, '-m mac $1--mac-source $2']],
  },
};
