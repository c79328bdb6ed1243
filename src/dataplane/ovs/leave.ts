// What becomes of a packet once the flows are done with it.

import {icmpError} from '../../base/icmp.ts';
import {distinctPlaces} from '../../base/problem.ts';
import {Proto} from '../../base/protocols.ts';
import type {OvsBridge, OvsPort} from '../../model/ovs.ts';
import {assume, drop, leaveOpen, plan, type Run, record, relyOn, tap} from '../engine/run.ts';
import {canSendBy} from '../linux/links.ts';
import {receive} from '../linux/receive.ts';
import {leaveBy, leaveByPort} from '../linux/send.ts';
import {ctViewOf} from '../netfilter/ct-view.ts';
import {meet} from '../opaque.ts';
import type {Premise} from '../premises.ts';
import type {Header} from '../walk.ts';
import {isAddressed} from './course.ts';
import type {SwitchPremises} from './facts.ts';
import {STRANGER} from './frames.ts';
import {macIn} from './normal.ts';
import {numberIn} from './openflow/packet.ts';
import type {ControllerReply, FlowEvent, Lookup} from './openflow/passage.ts';
import {placeOf} from './record.ts';
import {deviceOfPort, sendByTunnel} from './tunnel-ports.ts';

/** The walk cannot tell where the packet goes from here. */
export function loseTrack(run: Run, premise: Premise): void {
  meet(run, premise);
  run.blind = true;
  run.ending = {kind: 'sent'};
}

export const lacks = (run: Run, what: SwitchPremises['switch-lacks']): void =>
  loseTrack(run, {about: 'switch-lacks', ...what});

function toHost(run: Run, {name}: OvsPort, {packet, by}: FlowEvent<'output'>): void {
  const [device, addressed] = [run.node.interfaces.get(name), macIn(packet, 'eth_dst')];
  const isUnicast = addressed && addressed !== STRANGER && Number.parseInt(addressed.slice(0, 2), 16) % 2 === 0;
  if (isUnicast && device?.mac && device.mac !== addressed) {
    tap(run, name, 'in');
    const evidence = distinctPlaces([placeOf(by), device.place]);
    drop(run, 'wrong-mac', {evidence, device: name, mac: device.mac, addressed});
    return;
  }
  // The host's conntrack starts afresh with what an internal port gives it.
  if (!run.inner) run.connection = ctViewOf(run.header, run.connection.flow);
  run.way = {local: false};
  plan(run, next => receive(next, name));
}

export function leave(run: Run, end: FlowEvent<'output'>): void {
  const bridge = end.bridge as OvsBridge;
  const port = bridge.ports.find(each => each === end.port);
  const where = {bridge: bridge.name, port: end.port.name ?? String(end.port.number)};
  record(run, {kind: 'port', ...where, direction: 'out'});
  run.mark = numberIn(end.packet, 'pkt_mark') ?? run.mark;
  if (!port) lacks(run, {lack: 'ports', ...where});
  else if (end.via && bridge.hasUnlistedPorts && !isAddressed(run.node, end))
    lacks(run, {lack: 'ports', bridge: bridge.name});
  else if (port.type === 'internal') toHost(run, port, end);
  else if (port.type === 'system' && port.bond) {
    // A hash chooses among the bond's ports.
    for (const {name, bond} of bridge.ports) if (bond === port.bond) tap(run, name, 'out', true);
    leaveBy(run, port.name);
  } else if (port.type === 'system') {
    if (canSendBy(run, port.name)) leaveByPort(run, bridge.name, port.name);
  } else if (!sendByTunnel(run, bridge, port, end.packet, placeOf(end.by) ?? port.place))
    lacks(run, {lack: port.type === 'patch' ? 'peer' : deviceOfPort(run.node, port) ? 'tunnel' : 'port', ...where});
}

const ICMP_NAMES: Readonly<Record<string, string | undefined>> = {'too-big': 'fragmentation-needed', other: 'error'};

function answerOf(reply: ControllerReply, {protocol, dst}: Header): string {
  if (reply.kind !== 'icmp') return protocol === Proto.Tcp ? 'tcp-reset' : 'icmp-port-unreachable';
  const kind = ((reply.type ?? 3) << 8) | (reply.code ?? 1);
  const error = icmpError(dst.includes(':') ? Proto.Icmp6 : Proto.Icmp, kind) ?? 'other';
  return `icmp-${ICMP_NAMES[error] ?? error}`;
}

/** The dump was cut short, or is of some flows only, so that a miss proves nothing. */
function isBeyondDump({flows, flowDump}: OvsBridge, {table, how}: Lookup): boolean {
  const isShown = flows.some(flow => flow.table === table || (how !== 'entry' && flow.table > table));
  return !flowDump?.isWhole || (flows.length > 0 && !isShown);
}

export function dropAt(run: Run, end: FlowEvent<'drop' | 'controller'>, verdict: Lookup): void {
  const {by: last} = end;
  const bridge = last.bridge as OvsBridge;
  const {name, flowDump: {place, isWhole} = {place: bridge.place, isWhole: false}} = bridge;
  const reason = end.kind === 'drop' ? end.reason : 'controller';
  const reply = end.kind === 'controller' ? end.reply : undefined;
  if (reason === 'no-group') lacks(run, {lack: 'groups', bridge: name});
  else if (reason === 'nowhere' && bridge.hasUnlistedPorts) lacks(run, {lack: 'ports', bridge: name});
  else if (reason === 'miss' && isBeyondDump(bridge, last))
    loseTrack(run, {about: 'some-flows', bridge: name, place, table: isWhole ? last.table : undefined});
  else if (reason === 'controller' && (!reply || reply.kind === 'resolve'))
    loseTrack(run, {about: 'left-to-controller', place: placeOf(last), resolves: !!reply});
  else {
    const evidence = distinctPlaces(
      [verdict, ...(verdict.clauses ?? []), last, last.flow ? [] : (last.caller ?? [])]
        .flat()
        .map(each => ('bridge' in each ? placeOf(each) : each.place)),
    );
    const answer = reply && answerOf(reply, run.header);
    drop(run, 'flow', {
      bridge: name,
      reason,
      reply,
      verdict,
      last,
      answer,
      evidence: evidence.length > 0 ? evidence : [place],
    });
  }
}

/** What is less than sure about the flows of a bridge that the packet passes. */
export function relyOnFlows(run: Run, {name: bridge, flowDump}: OvsBridge): void {
  if (!flowDump) return;
  const {place, clue, isWhole, disputedBy} = flowDump;
  if (clue === 'ports' || clue === 'elimination') assume(run, {about: 'bridge-of-flows', bridge, place, clue});
  if (!isWhole) leaveOpen(run, {about: 'some-flows', bridge, place});
  relyOn(run, {place, disputedBy});
}
