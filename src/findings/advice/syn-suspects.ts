import type {Connection} from '../../analysis/explain/connection.ts';
import type {Visit} from '../../analysis/explain/replay.ts';
import {type Exit, isOnTunnelDevice, tunnelEntry} from '../../analysis/explain/sender.ts';
import type {Place} from '../../base/problem.ts';
import type {Watch} from '../../correlate/coverage.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {natOf} from '../../dataplane/steps.ts';
import {tunnelOf} from '../../model/devices.ts';
import {Facing, type Topology} from '../../model/topology/topology.ts';
import {turnOffOffload} from '../advice/devices.ts';
import {changeRule} from '../advice/owners.ts';
import {countOf} from '../claims.ts';
import {lacking} from './dumps.ts';

/** Something that drops a SYN and spares its retry, with the command that decides. */
export type Suspect = {readonly text: string; readonly evidence?: readonly (Place | undefined)[]};

/** Where the first SYN vanished: after `last`, and before `absent` if a capture missed it there. */
export type Vanished = {readonly last: Sighting; readonly absent: Watch | undefined};

/** How a counter of conntrack bears on a suspect: `false` if the dumps of all those nodes show that it is 0. */
function byCounter(topology: Topology, nodes: readonly string[], name: string): string | false {
  const counted = nodes.find(node => countOf(topology, node, `conntrack.${name}`));
  if (counted) return `as ${name} is ${countOf(topology, counted, `conntrack.${name}`)?.value} on ${counted}`;
  const isKnown = nodes.every(node => topology.stateOf(node).counters.has(`conntrack.${name}`));
  return !isKnown && `if ${name} rises in \`conntrack -S\` there`;
}

function natSuspects(
  {topology}: Connection,
  {node, changes, walk, after}: Visit,
  seen: Sighting | undefined,
): Suspect[] {
  const suspects: Suspect[] = [];
  const source = changes.find(({side, moved}) => side === 'src' && !moved);
  const rule = source?.step?.via.at(-1);
  const isRandom = rule?.rule.steps.some(
    step => 'action' in step && 'randomPort' in step.action && step.action.randomPort,
  );
  const sign = byCounter(topology, [node], 'insert_failed');
  if (sign && source && !isRandom && seen?.src !== after.src) {
    suspects.push({
      text: `Two connections raced for one masquerade port on ${node}, ${sign}: ${changeRule(rule, 'masquerade with --random-fully')}.`,
      evidence: [source.step?.place, countOf(topology, node, 'conntrack.insert_failed')?.place],
    });
  }
  const reuse = topology.stateOf(node).sysctls.get('net.ipv4.vs.conn_reuse_mode');
  if (natOf(walk, 'dst')?.by === 'ipvs' && reuse?.value !== '0' && seen?.dst !== after.dst) {
    suspects.push({
      text: `IPVS on ${node} still knew the source port${lacking(topology.stateOf(node), after.dst, 'ipvs connections').map(command => ` (${command} there)`)}, and before Linux 5.9 drops such a SYN: upgrade the kernel.`,
      evidence: [reuse?.place],
    });
  }
  return suspects;
}

/** The nodes of the retry's way that the first SYN may have died in. */
function visitsIn({topology, opening: {visits}}: Connection, {last, absent}: Vanished): readonly Visit[] {
  const at = visits.findLastIndex(({node}) => node === last.point.node);
  if (absent?.node === last.point.node) return visits.slice(at, at + 1);
  const hasLeft = last.direction === 'out' && !isOnTunnelDevice(topology, last);
  return visits.slice(hasLeft ? at + 1 : at, absent ? at + 1 : undefined);
}

/** `beyond` stands for the nodes that neither captures nor dumps lead to. */
function inNodes(connection: Connection, vanished: Vanished, beyond: readonly string[]): Suspect[] {
  const {topology} = connection;
  const {last, absent} = vanished;
  const visits = visitsIn(connection, vanished);
  if (visits.length + beyond.length === 0) return [];
  const seenOn = ({node}: Visit): Sighting | undefined => (node === last.point.node ? last : undefined);
  const neverUnwrapped =
    last.tunnel && absent?.node === last.point.node && tunnelOf(topology.stateOf(absent.node), absent.interface);
  // A packet that is seen on its way out has its conntrack entry. The tunnel packet around it still needs one.
  const untracked = visits.filter(visit => seenOn(visit)?.direction !== 'out' || isOnTunnelDevice(topology, last));
  const nodes = (some: readonly Visit[]): string => [...some.map(({node}) => node), ...beyond].join(' or ');
  const full = {
    text: `The conntrack table of ${nodes(untracked)} was full for a moment, if \`dmesg\` there says "table full": raise nf_conntrack_max.`,
    evidence: untracked.map(({node}) => countOf(topology, node, 'conntrack.drop')?.place),
  };
  const mayBeFull = byCounter(topology, [...untracked.map(({node}) => node), ...beyond], 'drop');
  const lacks = [...visits.map(({node}) => node), ...beyond].flatMap(node =>
    lacking(topology.stateOf(node), last.dst, 'rule counters', 'queues'),
  );
  const limit = {
    text: `A rate limit or a device's queue on ${nodes(visits)} dropped it, if a count rises in ${[...new Set(lacks)].join(' or ')} there.`,
  };
  return [
    ...(neverUnwrapped ? [] : visits.flatMap(visit => natSuspects(connection, visit, seenOn(visit)))),
    ...(mayBeFull ? [full] : []),
    ...(lacks.length > 0 ? [limit] : []),
  ];
}

/** A sender's capture shows checksums before the device fills them in, so only a receiver's counts. */
function checksumAt(
  {topology, traffic, opening: {hops}}: Connection,
  {last, absent}: Vanished,
  sender: Exit,
): 'wrong' | 'passed' | 'open' {
  const isInTunnel = (hop: Sighting): boolean => hop.tunnel !== null || isOnTunnelDevice(topology, hop);
  const passed = hops.slice(0, hops.findLastIndex(hop => hop.point === last.point) + 1);
  const hasCrossed = passed.some(hop => hop.direction === 'in' && isInTunnel(hop) && hop.point.node !== sender.node);
  if (!hasCrossed) return 'open';
  const {checksum, outerChecksum} = traffic.detail(last);
  if (checksum === 'wrong' || (last.tunnel && outerChecksum === 'wrong')) return 'wrong';
  if (last.tunnel && (outerChecksum === 'unknown' || outerChecksum === 'offloaded')) return 'open';
  // Only the server looks at the checksum of the SYN itself.
  return !absent && checksum === 'unknown' ? 'open' : 'passed';
}

/** `isShown`: the receiver's capture has the wrong checksum. */
const offload = ({node, device}: Exit, isShown: boolean): Suspect => ({
  text: `Checksum offload on the tunnel damaged it${isShown ? ': it arrived with a wrong checksum' : ', if turning that off ends the delay'}. ${turnOffOffload(node, device)}`,
});

export function suspectsIn(connection: Connection, vanished: Vanished): Suspect[] {
  const {topology, opening, final} = connection;
  const {last, absent} = vanished;
  const sender = tunnelEntry(topology, opening);
  const checksum = sender && checksumAt(connection, vanished, sender);
  if (sender && checksum === 'wrong') return [offload(sender, true)];
  const isWithinNode = absent?.node === last.point.node;
  const diedInSender = isWithinNode && absent?.node === sender?.node;
  const home = topology.homeOf(final.dst);
  const isAtServer =
    home === last.point.node || (last.direction === 'out' && topology.facing(last.point) !== Facing.Network);
  const goesOn = !absent && !isAtServer && opening.visits.at(-1)?.node !== home;
  const [counters] = lacking(topology.stateOf(last.point.node), last.dst, 'link counters');
  const link = {
    text: `A link or a firewall after ${last.point.node} lost it${counters ? `, if errors or drops rise in ${counters} on the nodes at its ends` : ''}.`,
  };
  const queue = {
    text: "The server's listen queue was full, if `nstat -as TcpExtListenDrops` rises in its network namespace.",
  };
  return [
    ...(sender && checksum === 'open' && !diedInSender ? [offload(sender, false)] : []),
    ...inNodes(connection, vanished, goesOn ? [home ?? 'a node further on'] : []),
    ...(isWithinNode || isAtServer ? [] : [link]),
    ...(absent ? [] : [queue]),
  ];
}
