import {type Address, familyOf} from '../../base/address.ts';
import {selectAddress} from '../../model/addresses.ts';
import {cipherOfDevice} from '../../model/ciphers.ts';
import {failedNeighbour, isBridge, portOf, tunnelOf} from '../../model/devices.ts';
import {isMovedTunnel} from '../../model/topology/join.ts';
import {isSealed} from '../cipher/carrier.ts';
import {sendByEsp, sendByInterface} from '../cipher/esp.ts';
import {askPolicies} from '../cipher/policies.ts';
import {sendByWireGuard} from '../cipher/wireguard.ts';
import {assume, assumeRules, drop, envelopeOf, plan, type Run, record, tap} from '../engine/run.ts';
import {pass, passHook} from '../engine/stages.ts';
import {deliversTo} from './bridge-ports.ts';
import {assumeReflected} from './handover.ts';
import {canSendBy} from './links.ts';
import {loopBack} from './receive.ts';
import {routeOutput, sourceFor} from './routing.ts';
import {routesBySource} from './routing-rules.ts';
import {assumeSettings} from './settings.ts';
import {keepLoopbackIn} from './source-check.ts';
import {tapBeneath} from './stacks.ts';
import {encapsulate} from './tunnels.ts';

const deviceOf = ({way}: Run): string | undefined => (way.local ? 'lo' : way.device);

function takeSource(run: Run, src: Address): void {
  run.header = {...run.header, src};
  if (!run.connection.flow) run.connection = {...run.connection, original: run.header, translated: run.header};
}

/** Routing rules may select on the source that is chosen. IPv4 always routes again with it, IPv6 only after a failure, a tunnel never. */
function routeWithoutSource(run: Run): boolean {
  const {node, header, steps, milestones} = run;
  const isIpv4 = familyOf(header.dst) === 4;
  const routed = routeOutput(run);
  if (routed) takeSource(run, sourceFor(run));
  if (routed !== isIpv4 || run.inner || !routesBySource(node)) return routed;
  if (!routed) takeSource(run, selectAddress(node, 'lo', header.dst)?.address ?? '');
  run.steps = steps;
  run.milestones = milestones;
  run.ending = undefined;
  return routeOutput(run);
}

/** A packet of the node's own: routed first, and given a source if it has none. */
export function originate(run: Run): void {
  assumeSettings(run, 'output');
  if (run.header.src === '' ? routeWithoutSource(run) : routeOutput(run))
    plan(run, askPolicies, keepLoopbackIn, output);
}

/** The rules of OUTPUT see the interface of the first route, even after one of them has changed it. */
export function output(run: Run): void {
  run.iif = '';
  run.oif = deviceOf(run);
  passHook(run, 'OUTPUT', postrouting);
}

export function postrouting(run: Run): void {
  run.oif = deviceOf(run);
  passHook(run, 'POSTROUTING', transmit);
}

/** Counts a hop and checks the size of a packet that the node passes on. Drops it and returns false if it cannot go. */
export function mayLeave(run: Run): boolean {
  const {header, way, node} = run;
  if (header.ttl !== undefined && header.ttl <= 1) {
    drop(run, 'ttl', {answer: 'icmp-time-exceeded'});
    return false;
  }
  const device = node.interfaces.get(way.device ?? '');
  const mtu = way.route?.mtu ?? device?.mtu;
  const whole = header.dontFragment || familyOf(header.dst) === 6;
  if (whole && mtu !== undefined && (header.length ?? 0) > mtu) {
    const place = way.route?.mtu ? way.route.place : device?.place;
    drop(run, 'mtu', {
      answer: 'icmp-fragmentation-needed',
      evidence: place ? [place] : [],
      mtu,
      device: way.device,
    });
    return false;
  }
  if (header.ttl !== undefined) run.header = {...header, ttl: header.ttl - 1};
  return true;
}

export function leaveBy(run: Run, device: string | undefined): void {
  tapBeneath(run, device);
  const nextHop = run.way.via ?? run.inner?.envelope.outer.dst ?? run.header.dst;
  run.ending = {kind: 'sent', interface: device, nextHop: nextHop || undefined, envelope: envelopeOf(run)};
}

export function leaveByPort(run: Run, bridge: string, port: string | undefined): void {
  pass(run, 'tc-out', port, next => {
    tap(next, port, 'out');
    const device = next.node.interfaces.get(port ?? '');
    if (device?.tunnel && isMovedTunnel(device) && !next.inner) encapsulate(next, device.name, device.tunnel);
    else leaveBy(next, port ?? bridge);
  });
}

/** Sends the packet the way that has been chosen. */
export function transmit(run: Run): void {
  const {way} = run;
  if (way.local) {
    loopBack(run);
    return;
  }
  const {bundle} = run.ipsec;
  if (bundle && !isSealed(run)) {
    sendByEsp(run, bundle.policy);
    return;
  }
  if (bundle) assumeRules(run, {about: 'tunnel-not-followed', as: 'nested'});
  if (!canSendBy(run, way.device)) return;
  assumeNextHop(run);
  pass(run, 'tc-out', way.device, handToDevice);
}

function handToDevice(run: Run): void {
  const {node, way, header} = run;
  tap(run, way.device, 'out');
  const tunnel = tunnelOf(node, way.device);
  const cipher = cipherOfDevice(node, way.device);
  if (cipher && way.device && !isSealed(run)) (cipher === 'esp' ? sendByInterface : sendByWireGuard)(run, way.device);
  else if (tunnel && way.device && !run.inner) encapsulate(run, way.device, tunnel);
  else if (isBridge(node, way.device)) {
    const port = portOf(node, way.device, way.via ?? header.dst);
    record(run, {kind: 'bridge', bridge: way.device, port});
    if (deliversTo(run, way.device, port)) leaveByPort(run, way.device, port);
  } else {
    if (tunnel || cipher) assumeRules(run, {about: 'tunnel-not-followed', device: way.device, as: 'nested'});
    leaveBy(run, way.device);
  }
}

function assumeNextHop(run: Run): void {
  const {node, way, header} = run;
  assumeSettings(run, 'route');
  if (way.hop?.encap) assume(run, {about: 'route-wraps', encap: way.hop.encap});
  const nextHop = way.via ?? header.dst;
  if (way.device) assumeReflected(run, way.device, nextHop);
  if (way.device && failedNeighbour(node, nextHop, way.device))
    assume(run, {about: 'neighbour-answers', address: nextHop, device: way.device});
}
