import {distinctPlaces} from '../../base/problem.ts';
import type {Interface} from '../../model/node.ts';
import {assume, drop, guessOnce, type Run} from '../engine/run.ts';
import type {DataPlane} from '../engine/stages.ts';
import type {LinkState} from '../premises.ts';

/** Kinds of device that make another packet of this one, or hand it to a program. The walk ends at them. */
export const BEYOND_THE_MODEL = ['erspan'];
const LOSSY_QDISCS = ['netem', 'blackhole'];

function outageOf(device: Interface | undefined): LinkState | undefined {
  if (device?.up === false) return 'down';
  return device?.carrier === false ? 'no-carrier' : undefined;
}

/** The state of a link changes more often than rules do, so a capture may well show a packet that the dump forbids. */
export const stillHolds = (run: Run, device: string, state: LinkState): boolean =>
  guessOnce(run, {about: 'link-state', device, state}, {key: `state ${device} ${typeof state}`, usually: true});

export function comeInBy(run: Run, device = ''): void {
  const state = outageOf(run.node.interfaces.get(device));
  if (state) assume(run, {about: 'comes-in-anyway', device, state});
}

/** Whether a device takes a packet to send. Drops the packet if not. */
export function canSendBy(run: Run, name: string | undefined): boolean {
  if (name === undefined) return true;
  const {node, way} = run;
  const device = node.interfaces.get(name);
  const outage = outageOf(device) ?? (name === way.device && way.hop?.linkDown ? 'no-carrier' : undefined);
  const swallows = device?.kind === 'dummy' && way.route !== undefined;
  const state = swallows ? 'dummy' : outage && stillHolds(run, name, outage) && outage;
  if (state) {
    drop(run, 'link-down', {evidence: distinctPlaces([device?.place, way.route?.place]), device: name, state});
    return false;
  }
  const {kind = '', qdisc = ''} = device ?? {};
  if (BEYOND_THE_MODEL.includes(kind)) assume(run, {about: 'end-of-model', device: name, kind});
  const options = device?.queues?.find(queue => queue.kind === qdisc)?.options;
  if (LOSSY_QDISCS.includes(qdisc)) assume(run, {about: 'qdisc', device: name, qdisc, options});
  return true;
}

/** Linux itself carries the packet from station to station, so it has no stage of its own. */
export const linux: DataPlane = {
  stages: () => [],
  devices: [
    ...['veth', 'bridge', 'dummy', 'vlan', 'bond', 'team', 'vrf', 'macvlan', 'ipvlan', 'tun', 'loopback'],
    ...['vxlan', 'geneve', 'ipip', 'gre', 'gretap', 'sit', 'ip6tnl', 'ip6gre', 'ip6gretap'],
    ...['wireguard', 'xfrm', 'vti', 'vti6'],
    ...BEYOND_THE_MODEL,
  ],
};
