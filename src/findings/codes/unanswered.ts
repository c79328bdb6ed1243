import type {Connection, Failure} from '../../analysis/explain/connection.ts';
import {isOnTunnelDevice} from '../../analysis/explain/sender.ts';
import {formatEnd} from '../../base/address.ts';
import {isLogged} from '../../correlate/hops/logged-hops.ts';
import {objectName} from '../../model/cluster.ts';
import {Facing, type Topology} from '../../model/topology/topology.ts';
import {showRules} from '../advice/command.ts';
import {isOutsideRanges, orOffload, packetName, pointName, silenceAfter} from '../claims.ts';
import type {Claim, Definition} from '../definition.ts';
import {entryOfFailure} from '../logged-drops.ts';
import {SOURCE_RANGES_FIX} from './rule-drop.ts';

function whereToLook(topology: Topology, failure: Failure): string {
  const {what, fate, last} = failure;
  const [{dst}, {node}, isLeaving] = [fate.visit.after, last.point, last.direction === 'out'];
  if (fate.kind === 'arrived' && node === fate.visit.node)
    return 'Look at the receiver itself: its own firewall, its routes, and whether its queue is full (`ss -lnt` and `nstat -as` in its network namespace).';
  if (topology.ownerOf(dst) === node && !isLeaving)
    return `Look at the firewall of ${node}, whose own address that is: add its ${showRules(dst)} and \`nft list ruleset\`.`;
  const further = `Capture further along the way to ${dst}, and add the state of the nodes there.`;
  const carrier = last.tunnel?.dport
    ? `UDP port ${last.tunnel.dport}`
    : 'its packets (usually UDP 8472, 4789 or 6081, or IP protocol 4)';
  if (last.direction !== 'in' && (last.tunnel || isOnTunnelDevice(topology, last)))
    return `${further} It travels in a tunnel, so see that firewalls and security groups between the nodes pass ${carrier} in both directions.${orOffload(topology, failure)}`;
  const keepsPodSource =
    what === 'request' &&
    isLeaving &&
    fate.visit.hops.some(hop => hop.src === last.src && topology.facing(hop.point) !== Facing.Network);
  return keepsPodSource
    ? `${further} It leaves with the pod's own address, so if ${dst} is outside the cluster, it lacks a masquerade rule or a route back.`
    : further;
}

function onlyLogged(failure: Failure, {topology, refusal}: Connection): Claim | undefined {
  const entry = entryOfFailure(topology, failure);
  if (!entry?.packet.resent || refusal || !failure.replay.hops.every(isLogged)) return undefined;
  return {
    node: null,
    message: `The client sends its SYN again, so no answer had reached it. The SYN is last logged at ${pointName(failure.last)}.`,
    restsOn: [{unless: 'A log holds only what a rule logs, so it does not show whether a later try got through.'}],
    fix: `Capture on ${entry.node} with \`tcpdump -i any -w FILE\`, and add its rules.`,
    evidence: [entry.packet.first.place],
  };
}

/** Where no rule drops such a client, the node leaves its request untranslated and routes it away. */
function outsideRanges({what, fate}: Failure, {topology, summary, original}: Connection): Claim | undefined {
  const leftAsItCame = what === 'request' && fate.kind === 'left' && fate.visit.after.dst === original.dst;
  const frontend = leftAsItCame ? topology.serviceAt(summary.protocol, original) : undefined;
  if (!frontend || !isOutsideRanges(frontend, original.src)) return undefined;
  return {
    node: null,
    message: `${original.src} is outside the source ranges of Service ${objectName(frontend.service)}. ${fate.visit.node} routes the request on untranslated, and nothing comes back.`,
    fix: SOURCE_RANGES_FIX,
    evidence: [frontend.service.place],
  };
}

function lastSeen(failure: Failure, {topology}: Connection): Claim {
  const {fate, last, what} = failure;
  const [target, isLeaving] = [formatEnd(fate.visit.after, 'dst'), last.direction === 'out'];
  const arrives =
    last.point.node === fate.visit.node && isLeaving
      ? 'reaches'
      : `is last seen at ${pointName(last)}, from where the dumps lead it to`;
  const leaves =
    fate.kind === 'left' && isLeaving
      ? `leaves the captured network at ${pointName(last)}, for ${target}`
      : `is last seen at ${pointName(last)}`;
  const where = fate.kind === 'arrived' ? `${arrives} ${target} on ${fate.visit.node}` : leaves;
  const silence = what === 'request' ? 'nothing comes back' : 'it is never acknowledged';
  return {
    node: null,
    message: `The ${packetName(failure)} ${where}, and ${silence}. No cause is known.`,
    fix: () => whereToLook(topology, failure),
  };
}

export const unanswered: Definition = {
  code: 'unanswered',

  ofFailure(failure, connection) {
    const claim =
      onlyLogged(failure, connection) ?? outsideRanges(failure, connection) ?? lastSeen(failure, connection);
    return {restsOn: [silenceAfter(failure, connection)], ...claim, tells: 'place'};
  },
};
