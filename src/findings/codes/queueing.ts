import {endName} from '../../analysis/stream/aborts.ts';
import {queueOf} from '../../analysis/stream/time.ts';
import {duration, grouped} from '../../base/words.ts';
import type {Queue} from '../../model/node.ts';
import {quoted} from '../advice/command.ts';
import {holds} from '../advice/dumps.ts';
import type {Definition} from '../definition.ts';
import {stretchName} from './slow.ts';

const holdsBack = ({kind, overlimits, backlog, delayMs}: Queue): boolean =>
  kind === 'tbf' || !!(overlimits || backlog || delayMs);

export const queueing: Definition = {
  code: 'queueing',
  supersedes: ['slow'],

  ofConnection(connection) {
    const queue = queueOf(connection);
    if (!queue) return undefined;
    const {from, to, byClient, packets, time} = queue;
    const heldUp = `${grouped(packets)} of the ${endName(byClient)}'s packets were held up on the way. The slowest waited ${duration(time)} ${stretchName(queue)}.`;
    if (from.point.node !== to.point.node)
      return {
        node: null,
        isNote: true,
        message: heldUp,
        restsOn: [{unless: 'A change of route, or of the clock of either node, would look the same.'}],
        fix: `Look for a full link or a shaper between ${from.point.node} and ${to.point.node}, and compare the traffic with the bandwidth that they are allowed.`,
      };
    // A capture sees a packet that leaves only after the device's queue.
    const {node, interface: device} = to.point;
    const state = connection.topology.stateOf(node);
    const shaper = state.interfaces.get(device)?.queues?.find(holdsBack);
    const unshaped = holds(state, 'queues', to.dst)
      ? `No queue of ${device} is seen to hold packets back, so look at the CPU load of ${node}, and at queues on ifb devices.`
      : `\`tc -s qdisc show dev ${quoted(device)}\` on ${node} shows any backlog or rate limit. If there is none, look at the node's CPU load.`;
    return {
      node,
      isNote: true,
      message: shaper ? `${heldUp} The queue of ${device} is \`${shaper.kind} ${shaper.options}\`.` : heldUp,
      evidence: [shaper?.place],
      fix: shaper
        ? "Send less, or raise that queue's rate; a pod's bandwidth annotation may have set it. A shorter queue would cut the wait, and drop more."
        : unshaped,
    };
  },
};
