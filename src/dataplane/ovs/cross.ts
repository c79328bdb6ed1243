// Takes a packet from a port through the node's bridges.

import {inRange} from '../../base/address.ts';
import {formatPlace} from '../../base/problem.ts';
import {Icmp6Type, IcmpType, Proto} from '../../base/protocols.ts';
import {macValue, VLAN_PRESENT} from '../../model/openflow/fields.ts';
import type {Action, Bits, Bucket} from '../../model/openflow/flow.ts';
import type {OvsBridge, OvsPort} from '../../model/ovs.ts';
import {subnetAround} from '../../model/ovs-ports.ts';
import {draw, guess, leaveOpen, type Run, record, testsClientPort} from '../engine/run.ts';
import {isReply} from '../netfilter/ct-view.ts';
import {tcpFlagsOf} from '../netfilter/fields.ts';
import {stepsOf} from '../steps.ts';
import type {Link} from '../walk.ts';
import {endOf, wayTo} from './course.ts';
import type {SwitchPremises} from './facts.ts';
import {dropAt, lacks, leave, loseTrack, relyOnFlows} from './leave.ts';
import {normalOf} from './normal.ts';
import {interpret} from './openflow/interpret.ts';
import {packetOf, type Values} from './openflow/packet.ts';
import type {OpenMatch, Packet, Passage} from './openflow/passage.ts';
import {verdictOf} from './openflow/provenance.ts';
import {placeOf, recordPassage} from './record.ts';
import {Zones} from './zones.ts';

type Lack = SwitchPremises['switch-lacks']['lack'];

/** Stands for the size of a first packet, which fits every link. */
const SMALL = 100;

function packetFor(run: Run, {src, dst, vlan}: Link, more: Values): Packet {
  const {header, connection, mark} = run;
  const [echo, answer] =
    header.protocol === Proto.Icmp ? [IcmpType.Echo, IcmpType.EchoReply] : [Icmp6Type.Echo, Icmp6Type.EchoReply];
  const {ttl = 64, length = SMALL, icmpType = isReply(connection) ? answer : echo} = header;
  return packetOf(
    {...header, ttl, length, icmpType, tcpFlags: tcpFlagsOf(run)},
    {
      eth_src: src === undefined ? undefined : macValue(src),
      eth_dst: dst === undefined ? undefined : macValue(dst),
      vlan_tci: vlan ? vlan | Number(VLAN_PRESENT) : 0,
      pkt_mark: mark,
      ...more,
    },
  );
}

/** Where flows steer by these, a guess at each test would only lead to some catch-all's drop. */
const lackIn = ({tests}: OpenMatch): Lack | undefined =>
  tests
    .map(test => (test.kind !== 'bits' ? '' : test.field))
    .map((field): Lack | undefined =>
      /^eth_/.test(field) ? 'frame' : /^tun_/.test(field) ? 'tunnel-header' : undefined,
    )
    .find(Boolean);

function boundsOf({value, mask}: Bits, port: number): number[] {
  const size = (~Number(mask) & 0xffff) + 1;
  return size & (size - 1) ? [port, port + 1] : [Number(value), Number(value) + size];
}

/** Where captures show the backend, the buckets that name another need not be walked. A group may have thousands. */
function wanted<Outcome>(
  {options: {acceptsDestination}, inner}: Run,
  outcomes: readonly Outcome[],
): readonly Outcome[] {
  if (!acceptsDestination || inner) return outcomes;
  const isAnother = (action: Action): boolean => {
    const {side, addresses: [first, last] = [], ports} = (action.kind === 'ct' && action.nat) || {};
    return side === 'dst' && !!first && first === last && !acceptsDestination(first, ports?.[0] ?? null);
  };
  const kept = outcomes.filter(outcome => !(outcome as Partial<Bucket>).actions?.some(isAnother));
  return kept.length > 0 ? kept : outcomes;
}

function passageOf(run: Run, zones: Zones, bridge: OvsBridge, port: OvsPort, packet: Packet): Passage | Lack {
  let lack: Lack | undefined;
  const opening = run.inner ? undefined : run.connection.flow?.opening;
  const passage = interpret(
    {bridge, port, packet},
    {
      bridges: [...(run.node.ovs?.bridges.values() ?? [])],
      conntrack: zones.track,
      earlier: opening ? stepsOf(opening, 'lookup').map(({lookup}) => lookup) : [],
      normal: normalOf(run.node),
      draw: (outcomes, share) => (lack ? outcomes[0] : draw(run, wanted(run, outcomes), share)),
      holds(match) {
        lack ??= lackIn(match);
        const [{place}, text] = [match.flow, match.tests.map(test => test.text).join()];
        return !lack && guess(run, {about: 'flow-matches', place, text}, {key: formatPlace(place), usually: false});
      },
      testsSourcePort: test => run.inner || testsClientPort(run, boundsOf(test, run.clientPorts.port ?? 0)),
    },
  );
  return lack ?? passage;
}

export function cross(run: Run, bridge: OvsBridge, port: OvsPort, link: Link, more: Values = {}): void {
  record(run, {kind: 'port', bridge: bridge.name, port: port.name, direction: 'in'});
  if (run.inner && bridge.isUserspace) leaveOpen(run, {about: 'userspace-tunnel', bridge: bridge.name});
  const zones = new Zones(run);
  const passage = passageOf(run, zones, bridge, port, packetFor(run, link, more));
  if (typeof passage === 'string' || zones.isUnsure) {
    const subnet = link.src && !link.dst ? subnetAround(run.node, run.header.src) : undefined;
    const address = subnet && inRange(subnet, run.header.dst) ? run.header.dst : undefined;
    lacks(run, {
      lack: typeof passage === 'string' ? passage : 'entries',
      bridge: bridge.name,
      port: port.name,
      address,
    });
    return;
  }
  const {end, rivals} = endOf(run.node, passage);
  const verdict = end.kind === 'drop' || end.kind === 'controller' ? verdictOf(end) : undefined;
  const {dst} = run.header;
  for (const each of new Set(wayTo(end.by).map(lookup => lookup.bridge))) relyOnFlows(run, each as OvsBridge);
  const isAnswered = recordPassage(run, passage, zones, end, verdict);
  if (run.ending) return;
  // The host's gateway is the next hop only of what the host sends through unchanged.
  if (port.type !== 'internal' || run.header.dst !== dst) run.way = {local: false};
  if (rivals.length > 0 && 'port' in end)
    leaveOpen(run, {about: 'one-copy', bridge: end.bridge.name, port: end.port.name ?? String(end.port.number)});
  if (isAnswered) loseTrack(run, {about: 'flows-answer', place: placeOf(end.by)});
  else if (end.kind === 'patch') lacks(run, {lack: 'flows', bridge: end.to.name});
  else if (end.kind === 'output') leave(run, end);
  else dropAt(run, end, verdict ?? end.by);
}
