// The lines that Cilium adds to a timeline.

import {dropOfFailure} from '../../analysis/explain/cilium-events.ts';
import type {Connection, Failure} from '../../analysis/explain/connection.ts';
import type {Visit} from '../../analysis/explain/replay.ts';
import type {Change} from '../../analysis/explain/rewrites.ts';
import {type SocketCall, socketCallsOf} from '../../analysis/explain/socket-calls.ts';
import {formatEndpoint} from '../../base/address.ts';
import {groupBy} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {isBypassed} from '../../dataplane/planes.ts';
import {stepsOf} from '../../dataplane/steps.ts';
import {isWildcard, rowAddress, serviceOfRow} from '../../findings/cilium/names.ts';
import {endsUnmapped} from '../../findings/cilium/unmapped.ts';
import {isModelled, witnessName} from '../../findings/cilium/witness.ts';
import {inQuotes} from '../../findings/logged-drops.ts';
import {labelsOf} from '../../model/cilium/identities.ts';
import {natEntries} from '../../model/cilium/lookup.ts';
import {labelWords} from '../../model/cilium-policy.ts';
import type {Topology} from '../../model/topology/topology.ts';
import type {StepLine} from '../section.ts';
import {ciliumLine} from './steps.ts';

/** A Service that the client may have called, if socket load balancing chose the `target`. */
export type CalledAs = {
  /** `namespace/name`; null if the input does not name it. */
  service: string | null;
  /** Its ClusterIP and port, or the address that `seen` shows. */
  address: string;
  /** The slot of the lb map that leads to the target. */
  rule: Place;
  /** Where Hubble or the monitor shows a call of it just before the first packet. */
  seen?: Place;
};

const MOST_SERVICES = 3;

const rank = ({seen, row}: SocketCall): number =>
  seen ? 0 : row.flags.includes('ClusterIP') ? 1 : isWildcard(row) ? 3 : 2;

/** One for each Service. Without names, only ClusterIPs tell Services apart. */
function callsOf(connection: Connection): (SocketCall & {service?: string})[] {
  const {topology, summary} = connection;
  const calls = socketCallsOf(connection)
    .map(call => ({...call, service: serviceOfRow(topology, call.row, summary.protocol)}))
    .filter(call => call.service || rank(call) < 2)
    .sort((a, b) => rank(a) - rank(b) || (a.row.address < b.row.address ? -1 : 1));
  return [...groupBy(calls, call => call.service ?? call).values()].map(([first]) => first);
}

const cited = ({file, line}: Place): Place => ({file, line});

export const calledAs = (connection: Connection): CalledAs[] =>
  callsOf(connection).map(({service = null, row, place, seen}) => ({
    service,
    address: formatEndpoint(row.address, row.port),
    rule: cited(place),
    ...(seen && {seen: cited(seen.place)}),
  }));

export function socketLine(connection: Connection): StepLine | undefined {
  const calls = callsOf(connection);
  if (calls.length === 0) return undefined;
  const reasons = calls.slice(0, MOST_SERVICES).flatMap(({service, row, place, seen}) => [
    {text: service ? `Service ${service} (${rowAddress(row)})` : rowAddress(row), place},
    ...(seen
      ? [
          {
            text: `  ${witnessName(seen)} saw that call just before this packet`,
            place: seen.place,
          },
        ]
      : []),
  ]);
  const more = calls.length > MOST_SERVICES ? [{text: `and ${calls.length - MOST_SERVICES} more`}] : [];
  const text = 'may have been called as a Service, which socket load balancing hides';
  return {kind: 'lookup', node: calls[0].node, label: 'socket', text, reasons: [...reasons, ...more]};
}

/** In Cilium's own tunnel the VNI is the sender's identity. */
export function vniName(topology: Topology, {tunnel, point}: Sighting, hops: readonly Sighting[]): string {
  const {interfaces} = topology.stateOf(point.node);
  const device = `cilium_${tunnel?.kind === 'geneve' ? 'geneve' : 'vxlan'}`;
  const port = interfaces.get(device)?.tunnel?.port;
  const isOwn = port ? port === tunnel?.dport : hops.some(hop => hop.point.interface === device);
  if (!isOwn || !tunnel) return `VNI ${tunnel?.vni}`;
  const [label] = labelWords(labelsOf(topology.cluster, point.node, tunnel.vni) ?? []).split(',');
  return `VNI: identity ${tunnel.vni}${label && ` (${label})`}`;
}

/** The mode decides a source NAT, and the NAT map may still have its result. */
export function natEntryReasons(
  topology: Topology,
  {node, side, before, after, step}: Change,
): NonNullable<StepLine['reasons']> {
  const {cilium} = topology.stateOf(node);
  const entries = cilium && side === 'src' && step?.bpf ? natEntries(cilium, step.before.protocol, before) : [];
  const entry = entries.find(({kind, to}) => kind === 'OUT' && to.address === after.src);
  return entry ? [{text: 'as its entry in the NAT map shows', place: entry.place}] : [];
}

/** Where a packet ends that the maps do not lead to a drop. */
export function unmodelledEndLine(topology: Topology, failure: Failure): StepLine | undefined {
  const seen = dropOfFailure(topology, failure);
  if (seen && !isModelled(failure, seen)) {
    const {node, event} = seen;
    const text = `on ${node}: ${witnessName(event)} shows ${inQuotes(event.detail)}`;
    return {kind: 'drop', node, label: 'DROP', text, place: event.place};
  }
  const {kind, visit} = failure.fate;
  return kind === 'vanished' && endsUnmapped(topology, failure)
    ? {kind: 'lost', node: visit.node, label: 'LOST', text: `not seen again after Cilium on ${visit.node} took it`}
    : undefined;
}

/** The timeline would otherwise stop at the node, as that of a lost packet does. */
export function intoPodLine({node, walk, agrees}: Visit): StepLine | undefined {
  const step = stepsOf(walk, 'redirect').at(-1);
  if (!agrees || step?.to !== 'peer' || walk.ending.kind !== 'sent') return undefined;
  const {stage, text, place} = ciliumLine(step);
  return {kind: 'route', node, label: stage, text, place};
}

/** The same for an answer that the client has acted on. */
export function backIntoPodLine({topology, request: [first], reply, summary}: Connection): StepLine | undefined {
  if (!first || !summary.proceeded) return undefined;
  const {node, interface: device} = first.point;
  if (reply.at(-1)?.point.node !== node || reply.some(({point}) => point === first.point)) return undefined;
  const text = `into the pod, past any capture on ${device}`;
  return isBypassed(topology.stateOf(node), device) ? {kind: 'route', node, label: 'BPF', text} : undefined;
}
