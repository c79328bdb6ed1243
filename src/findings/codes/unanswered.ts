import type {Connection, Failure} from '../../analysis/explain/connection.ts';
import {isOnTunnelDevice} from '../../analysis/explain/sender.ts';
import {formatEnd} from '../../base/address.ts';
import {isLogged} from '../../correlate/hops/logged-hops.ts';
import {runsCilium} from '../../model/cilium/role.ts';
import {objectName} from '../../model/cluster.ts';
import {emptyNode} from '../../model/node.ts';
import {Facing, type Topology} from '../../model/topology/topology.ts';
import {type Comparison, comparedWithSiblings} from '../advice/backends.ts';
import {admitCarrier} from '../advice/ciphers.ts';
import {holds, lacking} from '../advice/dumps.ts';
import {watchDrops} from '../cilium/agent.ts';
import {endsUnmapped, saveMaps} from '../cilium/unmapped.ts';
import {isOutsideRanges, orOffload, packetName, pointName, silenceAfter} from '../claims.ts';
import type {Claim, Definition} from '../definition.ts';
import {entryOfFailure} from '../logged-drops.ts';
import {saveFlows} from '../switch/advice.ts';
import {ADD_NAMESPACES, unseenEnd} from '../unseen-namespace.ts';
import {SOURCE_RANGES_FIX} from './rule-drop.ts';

function whereToLook(topology: Topology, failure: Failure, {blamed}: Comparison): string {
  const {what, fate, last} = failure;
  const [{dst}, {node}, isLeaving] = [fate.visit.after, last.point, last.direction === 'out'];
  const owner = topology.ownerOf(dst);
  // A pod's namespace has dumps of its own, if any.
  const receiver = owner ? topology.stateOf(owner) : emptyNode('');
  if (fate.kind === 'arrived' && node === fate.visit.node) {
    const commands = lacking(receiver, dst, 'sockets', 'nstat').join(' and ');
    return `Look at ${blamed ?? 'the receiver'} itself: its own firewall, its routes, and whether its queue is full${commands && ` (${commands} in its network namespace)`}.`;
  }
  if (owner === node && !isLeaving) {
    const commands = lacking(receiver, dst, 'rules', 'nft').join(' and ');
    return commands
      ? `Look at the firewall of ${node}, whose own address that is: add its ${commands}.`
      : `The rules of ${node}, whose own address that is, let it in. Look at the program that should answer.`;
  }
  const home = topology.homeOf(dst);
  const hasState = !!home && holds(topology.stateOf(home), 'rules', dst);
  const further = `${blamed ? `Look at ${blamed} and its node first. ` : ''}Capture further along the way to ${dst}${hasState ? '' : ', and add the state of the nodes there'}.`;
  if (fate.encryption) return `${further} ${admitCarrier(fate.encryption)}`;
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
    fix: `Capture on ${entry.node} with \`tcpdump -i any -w FILE\`${holds(topology.stateOf(entry.node), 'rules', failure.last.dst) ? '' : ', and add its rules'}.`,
    evidence: [entry.packet.first.place],
    citesOwnRecord: true,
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

/** A data plane that had the packet last knows most about it. */
function adviceOn(topology: Topology, failure: Failure, comparison: Comparison): string {
  const {fate, last} = failure;
  const [state, isLeaving] = [topology.stateOf(fate.visit.node), last.direction === 'out'];
  if (endsUnmapped(topology, failure)) return saveMaps(topology, state.name);
  const watch = runsCilium(state) && !(fate.kind === 'left' && isLeaving) ? `${watchDrops(state.name)} ` : '';
  return (!isLeaving && saveFlows(state)) || watch + whereToLook(topology, failure, comparison);
}

function lastSeen(failure: Failure, connection: Connection): Claim {
  const comparison = comparedWithSiblings(connection);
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
  const isPassedOn = connection.topology.isInner(fate.visit.node) && fate.visit.walk.ending.kind === 'sent';
  const where =
    fate.kind === 'arrived'
      ? `${arrives} ${target} ${isPassedOn ? 'in a namespace behind' : 'on'} ${fate.visit.node}`
      : leaves;
  const silence = what === 'request' ? 'nothing comes back' : 'it is never acknowledged';
  const unseen = fate.kind === 'left' && unseenEnd(fate.visit.walk);
  if (unseen)
    return {
      node: null,
      message: `The ${packetName(failure)} is last seen at ${pointName(last)}, and ${silence}.${fate.opaque.length > 0 ? '' : ` It is taken to go on to ${unseen}, of which there is no dump.`} No cause is known.${comparison.told}`,
      fix: `Find the namespace that takes it, and ${ADD_NAMESPACES}.`,
    };
  return {
    node: null,
    message: `The ${packetName(failure)} ${where}, and ${silence}. No cause is known.${comparison.told}`,
    fix: () => adviceOn(connection.topology, failure, comparison),
  };
}

export const unanswered: Definition = {
  code: 'unanswered',
  isAboutTarget: true,

  ofFailure(failure, connection) {
    const claim =
      onlyLogged(failure, connection) ?? outsideRanges(failure, connection) ?? lastSeen(failure, connection);
    return {restsOn: [silenceAfter(failure, connection)], ...claim, tells: 'place'};
  },
};
