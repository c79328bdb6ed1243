import {headerOf} from '../../analysis/explain/arrival.ts';
import type {Connection} from '../../analysis/explain/connection.ts';
import {isDeadForAll} from '../../analysis/stream/stall.ts';
import {SMALLEST_MTU} from '../../base/protocols.ts';
import {pointLabel} from '../../capture/points.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {NONE} from '../../correlate/traffic.ts';
import {isByRules} from '../../dataplane/drops.ts';
import {dropOf} from '../../dataplane/steps.ts';
import type {Walk} from '../../dataplane/walk.ts';
import {quoted, sh} from '../advice/command.ts';
import {isWithoutKubernetes} from '../advice/owners.ts';
import {packetName, pointName} from '../claims.ts';
import type {Definition} from '../definition.ts';

/** IPv4 and TCP with timestamps, for text that shows only the payload's length. */
const USUAL_HEADERS = 52;

/** The walk in which a rule drops the error, at the node that it was last seen to enter. */
function refusedBySender(
  {scene, opening}: Connection,
  error: readonly Sighting[],
  byClient: boolean,
): Walk | undefined {
  const last = error[error.length - 1];
  const {node, interface: device, mixed} = last.point;
  if (last.direction !== 'in' || last.tunnel || mixed || scene.topology.ownerOf(last.dst) !== node) return undefined;
  const flow = {
    state: 'related',
    direction: byClient ? 'reply' : 'original',
    opening: opening.visits.find(visit => visit.node === node)?.walk,
  } as const;
  const [walk] = scene.walks(node, {header: headerOf(last, last), interface: device, flow});
  return walk?.ending.kind === 'dropped' && isByRules(walk.ending) ? walk : undefined;
}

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
    const reported = connection.hops(errors?.find(one => connection.errorOf(one) === 'too-big')?.packet ?? NONE);
    const [error] = reported;
    if (!error && isDeadForAll(connection, failure)) return undefined;
    const absent = 'absent' in fate ? fate.absent : undefined;
    const where = absent
      ? `are seen at ${pointName(last)} and not at ${pointLabel(absent)}`
      : `are last seen at ${pointName(last)} and never acknowledged`;
    const deaf = error && refusedBySender(connection, reported, byClient);
    const told = error
      ? `${error.src} reports an MTU of ${error.seq}, but ${deaf ? `the firewall of ${deaf.node} drops that ICMP error` : 'they do not get smaller'}.`
      : 'No ICMP error tells the sender to use smaller ones.';
    const by = last.tunnel ? ' by the tunnel overhead below what the path carries' : '';
    const lower = isWithoutKubernetes(connection.topology.cluster)
      ? `Lower the sender's MTU${by}, or clamp the MSS`
      : `Lower the pods' MTU${by} and recreate the pods, which ends their connections`;
    return {
      node: absent && absent.node !== last.point.node ? null : last.point.node,
      message: `Only large packets are lost. The ${packetName(failure)}, in packets of ${length} bytes${last.tunnel ? ` plus the ${last.tunnel.kind} header` : ''}, is sent again and again: these ${where}, while small ones pass. ${told}`,
      restsOn: [
        fate.kind === 'dropped' ? {drop: fate.visit.walk} : {absence: absent},
        deaf && {drop: deaf},
        !repeats?.othersPassed && {
          unless: 'No small one is seen to pass after them, so the path may have died for all.',
        },
      ],
      fix: deaf
        ? `Have ${quoted(deaf.node)} accept RELATED packets ahead of that line, so that it learns the MTU. Or clamp the MSS where the path narrows.`
        : `${lower}; or raise the MTU of the path. ${sh`tracepath -n ${(last.tunnel ?? last).dst}`} on ${last.point.node} looks for the limit.`,
      evidence: deaf ? dropOf(deaf)?.evidence : undefined,
    };
  },
};
