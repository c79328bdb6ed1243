import {isDeadForAll} from '../../analysis/stream/stall.ts';
import {SMALLEST_MTU} from '../../base/protocols.ts';
import {pointLabel} from '../../capture/points.ts';
import {NONE} from '../../correlate/traffic.ts';
import {dropOf} from '../../dataplane/steps.ts';
import {sh} from '../advice/command.ts';
import {packetName, pointName} from '../claims.ts';
import type {Definition} from '../definition.ts';

/** IPv4 and TCP with timestamps, for text that shows only the payload's length. */
const USUAL_HEADERS = 52;

export const mtuBlackHole: Definition = {
  code: 'mtu-black-hole',
  supersedes: ['too-big'],

  ofFailure(failure, connection) {
    const {what, byClient, last, fate} = failure;
    const {client, server, errors} = connection.summary;
    const {largest, repeats} = byClient ? client : server;
    const length = last.length ?? last.payload + USUAL_HEADERS;
    const asLargePassed = length <= largest && fate.kind !== 'left' && fate.kind !== 'unknown';
    const hasOtherEnd =
      fate.kind === 'arrived' || (fate.kind === 'dropped' && dropOf(fate.visit.walk)?.cause !== 'mtu');
    if (what !== 'data' || length <= SMALLEST_MTU || asLargePassed || hasOtherEnd) return undefined;
    const [error] = connection.hops(errors?.find(one => connection.errorOf(one) === 'too-big')?.packet ?? NONE);
    if (!error && isDeadForAll(connection, failure)) return undefined;
    const absent = 'absent' in fate ? fate.absent : undefined;
    const where = absent
      ? `are seen at ${pointName(last)} and not at ${pointLabel(absent)}`
      : `are last seen at ${pointName(last)} and never acknowledged`;
    const told = error
      ? `${error.src} reports an MTU of ${error.seq}, but they do not get smaller.`
      : 'No ICMP error tells the sender to use smaller ones.';
    return {
      node: absent && absent.node !== last.point.node ? null : last.point.node,
      message: `Only large packets are lost. The ${packetName(failure)}, in packets of ${length} bytes${last.tunnel ? ` plus the ${last.tunnel.kind} header` : ''}, is sent again and again: these ${where}, while small ones pass. ${told}`,
      restsOn: [
        {absence: absent},
        !repeats?.othersPassed && {
          unless: 'No small one is seen to pass after them, so the path may have died for all.',
        },
      ],
      fix: `Lower the pods' MTU${last.tunnel ? ' by the tunnel overhead below what the path carries' : ''} and recreate the pods, which ends their connections; or raise the MTU of the path. ${sh`tracepath -n ${(last.tunnel ?? last).dst}`} on ${last.point.node} looks for the limit.`,
    };
  },
};
