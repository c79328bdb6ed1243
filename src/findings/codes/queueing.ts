import {queueOf} from '../../analysis/stream/time.ts';
import {duration, grouped} from '../../base/words.ts';
import {quoted} from '../advice/command.ts';
import type {Definition} from '../definition.ts';
import {stretchName} from './slow.ts';

export const queueing: Definition = {
  code: 'queueing',
  supersedes: ['slow'],

  ofConnection(connection) {
    const queue = queueOf(connection);
    if (!queue) return undefined;
    const {from, to, time, byClient, packets} = queue;
    const isInside = from.point.node === to.point.node;
    // A capture sees a packet that leaves only after the device's queue.
    const {node, interface: device} = to.point;
    return {
      node: isInside ? node : null,
      isNote: true,
      message: `${grouped(packets)} of the ${byClient ? 'client' : 'server'}'s packets were held up on the way. The slowest waited ${duration(time)} ${stretchName(queue)}.`,
      restsOn: [!isInside && {unless: 'A change of route, or of the clock of either node, would look the same.'}],
      fix: isInside
        ? `\`tc -s qdisc show dev ${quoted(device)}\` on ${node} shows the backlog and any rate limit, such as a pod's bandwidth annotation sets. If there is none, look at the node's CPU load.`
        : `Look for a full link or a shaper between ${from.point.node} and ${node}, and compare the traffic with the bandwidth that they are allowed.`,
    };
  },
};
