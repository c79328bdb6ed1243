import type {Address} from '../../base/address.ts';
import {fdbEntriesOf, neighbourOf, tunnelOf} from '../../model/devices.ts';
import type {Interface} from '../../model/node.ts';
import {isMovedTunnel} from '../../model/topology/join.ts';
import {assume, drop, guess, type Run} from '../engine/run.ts';
import {canSendBy, stillHolds} from './links.ts';
import {portsOf} from './stacks.ts';

// br_handle_frame_finish in br_input.c and should_deliver in br_forward.c. Each test drops the packet if it fails.

const forwards = ({bridgePort}: Interface): boolean => (bridgePort?.state?.value ?? 'forwarding') === 'forwarding';

/** The port itself or, if no dump tells which it is, all that it may be. */
function candidates({node}: Run, bridge: string, port: string | undefined): Interface[] {
  const known = node.interfaces.get(port ?? '');
  return port === undefined ? (portsOf(node).get(bridge) ?? []).filter(forwards) : known ? [known] : [];
}

export function isForwarding(run: Run, port: string | undefined): boolean {
  const device = run.node.interfaces.get(port ?? '');
  const state = device?.bridgePort?.state;
  if (!device || !state || forwards(device) || !stillHolds(run, device.name, {port: state.value})) return true;
  drop(run, 'bridge-port', {evidence: [state.place], bar: 'state', state: state.value, port});
  return false;
}

/** A locked port admits only the MACs that the FDB has behind it. */
export function admits(run: Run, bridge: string, port: string | undefined, sender: Address): boolean {
  const {node} = run;
  const locked = candidates(run, bridge, port).find(({bridgePort}) => bridgePort?.locked?.on)?.bridgePort?.locked;
  if (!locked) return true;
  const mac = neighbourOf(node, sender, bridge)?.mac;
  if (fdbEntriesOf(node, mac).some(entry => entry.device === port && entry.master && !entry.permanent)) return true;
  if (
    !(mac && port && node.fdbKnown) &&
    guess(run, {about: 'port-admits', bridge, port}, {key: `locked ${bridge}`, usually: true})
  )
    return true;
  drop(run, 'bridge-port', {evidence: [locked.place], bar: 'locked', port});
  return false;
}

/** No frame goes from one isolated port to another. */
export function mayCross(run: Run, bridge: string, from: string | undefined, to: string | undefined): boolean {
  const ends = [from, to].map(port => candidates(run, bridge, port));
  const isolated = ends.map(ports => ports.filter(({bridgePort}) => bridgePort?.isolated?.on));
  if (isolated.some(ports => ports.length === 0)) return true;
  const certain = ends.every((ports, end) => ports.length === isolated[end].length);
  if (!certain && !guess(run, {about: 'ports-isolated', bridge}, {key: `isolated ${bridge}`, usually: false}))
    return true;
  const evidence = isolated.flatMap(([{bridgePort}]) => bridgePort?.isolated?.place ?? []);
  drop(run, 'bridge-port', {evidence, bar: 'isolated', bridge, from, port: to});
  return false;
}

export function assumeVlans(run: Run, bridge: string): void {
  if (run.node.interfaces.get(bridge)?.filtersVlans) assume(run, {about: 'common-vlan', bridge});
}

/** Whether the bridge gives a frame to a port. */
export function deliversTo(run: Run, bridge: string, port: string | undefined): boolean {
  assumeVlans(run, bridge);
  const unflooded = !port && candidates(run, bridge, port).find(({bridgePort}) => bridgePort?.unflooded?.on);
  if (unflooded) assume(run, {about: 'mac-known', bridge, port: unflooded.name});
  if (port === undefined) return true;
  if (tunnelOf(run.node, port) && !isMovedTunnel(run.node.interfaces.get(port)))
    assume(run, {about: 'tunnel-not-followed', device: port, as: 'port'});
  const {mtu = Number.POSITIVE_INFINITY} = run.node.interfaces.get(port) ?? {};
  if ((run.header.length ?? 0) > mtu) assume(run, {about: 'segmented', port});
  return isForwarding(run, port) && canSendBy(run, port);
}
