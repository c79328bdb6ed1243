// A line of one node, as the node that it is compared with would have it.

import {addressValue, inRange, parsePrefix} from '../../base/address.ts';
import type {NodeState} from '../../model/node.ts';
import {type Both, other, WHENS} from './both.ts';
import type {Counterparts} from './counterparts.ts';
import type {Reword} from './lines/line.ts';
import {isVacant} from './surroundings.ts';

export const ADDRESS = /(?<!\d)\d+\.\d+\.\d+\.\d+|(?<![\da-f])[\da-f]*:[\da-f]*:[\da-f:]*/g;
const PREFIX = new RegExp(`(${ADDRESS.source})(/\\d+)?`, 'g');

export function rewordFor({sides: {topologies}, mirror}: Counterparts, pair: Both<NodeState>): Reword {
  const macs = new Map(
    WHENS.flatMap(when =>
      [...pair[when].interfaces.values()].map(({name, mac}) => [mac, pair[other(when)].interfaces.get(name)?.mac]),
    ),
  );
  const mirrored = (text: string, address: string, length = ''): string => {
    const prefix = parsePrefix(text);
    if (!prefix) return macs.get(text) ?? text;
    const image = mirror(address);
    // Both nodes send to the same pods, and the cluster's range may begin where that of one node does.
    const isShared =
      prefix.low === prefix.high
        ? topologies.some(topology => topology.podAt(address) || isVacant(topology, address))
        : addressValue(address) === prefix.low && inRange(prefix, image);
    return isShared ? text : image + length;
  };
  return key => key.replace(PREFIX, mirrored);
}
