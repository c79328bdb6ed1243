// What the claims of several codes have in common.

import type {Connection, Failure} from '../analysis/explain/connection.ts';
import {PATIENCE, watchForAnswer} from '../analysis/explain/outcome.ts';
import {tunnelEntry} from '../analysis/explain/sender.ts';
import type {Toll} from '../analysis/stream/figures.ts';
import {type Address, formatEnd, formatEndpoint, inRange} from '../base/address.ts';
import {type IcmpError, icmpError} from '../base/icmp.ts';
import {hasPorts, Proto, protocolName} from '../base/protocols.ts';
import {duration} from '../base/words.ts';
import {pointLabel} from '../capture/points.ts';
import type {Sighting} from '../correlate/sighting.ts';
import {Gap} from '../correlate/stream/timing-exchanges.ts';
import {NONE} from '../correlate/traffic.ts';
import type {Drop} from '../dataplane/drops.ts';
import {entryOf, MOST_PLACES, placesOf} from '../dataplane/steps.ts';
import type {Walk} from '../dataplane/walk.ts';
import {objectName} from '../model/cluster.ts';
import {type Frontend, rangesOf} from '../model/frontends.ts';
import type {Setting, VirtualService} from '../model/node.ts';
import type {Topology} from '../model/topology/topology.ts';
import {turnOffOffload} from './advice/devices.ts';
import {lacking} from './advice/dumps.ts';
import type {Ground} from './certainty.ts';
import type {Claim, Dropped} from './definition.ts';

export const pointName = ({point}: Sighting): string => pointLabel(point);

export const packetName = ({what, byClient, last}: Failure): string =>
  what === 'data'
    ? `${byClient ? "client's" : "server's"} ${last.protocol === Proto.Tcp && last.payload === 0 ? 'acknowledgement' : 'data'}`
    : what;

/** One of a node's counters, if a dump shows it above 0. */
export function countOf(topology: Topology, node: string, name: string): Setting | undefined {
  const counter = topology.stateOf(node).counters.get(name);
  return Number(counter?.value) > 0 ? counter : undefined;
}

/** The walk must end in a drop. */
export const droppedIn = (topology: Topology, walk: Walk, isAnswer: boolean): Dropped => ({
  topology,
  state: topology.stateOf(walk.node),
  walk,
  drop: walk.ending as Drop,
  isAnswer,
});

/** Of a walk that drops a packet's outer one. */
export function outerName({steps}: Walk): string {
  const last = steps.findLast(step => step.kind === 'encrypt' || step.kind === 'tap');
  const cipher = last && 'envelope' in last ? last.envelope?.kind : undefined;
  return `the ${cipher === 'wireguard' ? 'WireGuard' : cipher === 'esp' ? 'ESP' : 'tunnel'} packet`;
}

export function droppedPacket({walk, drop}: Dropped): string {
  const {header, node} = walk;
  const inner = `${protocolName(header.protocol)} from ${header.src || node} to ${formatEnd(header, 'dst')}`;
  return drop.outer ? `${outerName(walk)} that carries ${inner}` : inner;
}

/** What drops or rejects the packet, to begin a sentence. */
export function dropperOf(drop: Drop): string {
  if (drop.cause === 'flow') return `A flow in ${drop.bridge} table ${drop.verdict.table}`;
  const rule = drop.via.at(-1);
  return rule ? `A rule in ${rule.table} ${rule.chains.join(' › ')}` : 'The policy of a chain';
}

export function dropClaim({walk, drop}: Dropped, message: string, fix: Claim['fix']): Claim {
  const evidence = [
    ...drop.evidence,
    ...drop.via.map(entryOf),
    ...placesOf([drop.markedBy, drop.via], MOST_PLACES - 4),
  ];
  return {node: walk.node, message, fix, evidence, restsOn: [{drop: walk}]};
}

/** The Service that the dropped packet was addressed to. */
export const serviceDropped = ({topology, walk: {header}, drop}: Dropped): Frontend | undefined =>
  drop.outer ? undefined : topology.serviceAt(header.protocol, header);

export function isOutsideRanges(frontend: Frontend, client: Address): boolean {
  const ranges = rangesOf(frontend);
  return ranges.length > 0 && !ranges.some(range => inRange(range, client));
}

/** That no answer came. A client that tries again shows that itself, unless the capture could hide how its last try ended. */
export function silenceAfter({what}: Failure, connection: Connection): Ground | false {
  const retry = connection.hops(connection.summary.client.repeats?.lastOpening ?? NONE);
  if (what !== 'request') return false;
  const absence = watchForAnswer(connection, retry.length > 0 ? retry : connection.request);
  if (absence && retry.length > 0) return false;
  const isBrief = !connection.traffic.coverage.outlasted(connection.request[0], PATIENCE);
  return {absence: absence && isBrief ? {...absence, weakness: absence.weakness ?? 'brief'} : absence};
}

/** An ICMP error refused the request, and no dump shows what sent it. `meanings` says what each error may be. */
export function byIcmpError(
  {refusal, topology}: Connection,
  meanings: Partial<Record<IcmpError, string>>,
): Claim | undefined {
  const [sent] = refusal ?? [];
  const error = sent && icmpError(sent.protocol, sent.kind ?? 0);
  const meaning = error && meanings[error];
  if (!meaning) return undefined;
  const node = topology.ownerOf(sent.src) ?? (sent.direction === 'out' ? sent.point.node : null);
  const commands = lacking(topology.stateOf(node ?? ''), sent.src, 'rules', 'nft', 'routes');
  return {
    node,
    tells: 'guess',
    message: `${sent.src} answers with ICMP "${error.replace('-', ' ')}".`,
    restsOn: [{unless: meaning}],
    fix:
      commands.length > 0
        ? `The output of ${commands.join(', ').replace(/, (?=[^,]*$)/, ' and ')} on ${node ?? sent.src} would show the line.`
        : `No rule or route in the dumps of ${node} does that, so see whether they are from the time of the capture.`,
  };
}

/** A NIC or hypervisor drops a tunnel packet whose checksum is bad before any capture sees it. ICMP is never offloaded. */
export function orOffload(topology: Topology, {last, replay}: Failure): string {
  const exit = hasPorts(last.protocol) && tunnelEntry(topology, replay);
  return exit
    ? ` If ping passes between the same two ends, suspect checksum offload. ${turnOffOffload(exit.node, exit.device)}`
    : '';
}

export const serviceLabel = ({firewallMark, address, port}: VirtualService): string =>
  firewallMark === undefined ? formatEndpoint(address, port) : `fwmark ${firewallMark}`;

export const placeName = (protocol: number, address: Address | undefined, port: number): string =>
  `${protocolName(protocol)} ${address ? formatEndpoint(address, port) : `port ${port}`}`;

export const describeFrontend = ({service, port, as, address, number}: Frontend): string =>
  `${placeName(port.protocol, address, number)} (${as} of Service ${objectName(service)})`;

export const longestWaitIn = ({longestWait}: Toll): string =>
  longestWait >= Gap.Prompt ? `waiting up to ${duration(longestWait)}` : '';
