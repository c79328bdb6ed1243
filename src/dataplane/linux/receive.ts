import {familyOf} from '../../base/address.ts';
import {hasPorts} from '../../base/protocols.ts';
import {forwardingBar, isBridge, portOf} from '../../model/devices.ts';
import {CtStatus} from '../../model/rule.ts';
import {receiveByEsp} from '../cipher/esp.ts';
import {askPolicies, type Ipsec, passesPolicies} from '../cipher/policies.ts';
import {receiveByWireGuard} from '../cipher/wireguard.ts';
import {assume, drop, guess, leaveOpen, plan, type Run, tap} from '../engine/run.ts';
import {pass, passHook} from '../engine/stages.ts';
import {forgetIfInvalid} from '../netfilter/conntrack.ts';
import {enterBridge} from './bridge.ts';
import {handToChild, handToUnseenChild} from './handover.ts';
import {comeInBy} from './links.ts';
import {endsHere, follow, type Lookup, lookUp} from './routing.ts';
import {showsAllRouting} from './routing-rules.ts';
import {mayLeave, postrouting} from './send.ts';
import {assumeSettings, ignoresPing, refusesFamily} from './settings.ts';
import {acceptsSource} from './source-check.ts';
import {bondOf, vlanOf} from './stacks.ts';
import {decapsulate} from './tunnels.ts';
import {vrfOf} from './vrf.ts';

/** A packet comes in by a device, which may be a bridge or one of its ports. */
export function receive(run: Run, device: string | undefined, cameBy?: Ipsec['cameBy']): void {
  const {node} = run;
  run.ipsec = {received: run.header, cameBy};
  if (device === 'lo') {
    // The packet has been through OUTPUT and POSTROUTING, where NAT had its one turn for each end.
    run.connection = {...run.connection, done: CtStatus.Snat | CtStatus.Dnat};
    loopBack(run);
    return;
  }
  run.oif = '';
  run.portIn = device === undefined ? undefined : '';
  comeInBy(run, device);
  if (isBridge(node, device)) {
    const port = portOf(node, device, run.header.src);
    tap(run, port, 'in');
    run.iif = device;
    plan(run, next => pass(next, 'tc-in', port, onward => enterBridge(onward, device, port)));
  } else climb(run, device, []);
}

/** Hands a frame up from device to device, in the order of dev.c. Dumps that contradict each other may form a ring. */
function climb(run: Run, device: string | undefined, beneath: readonly string[]): void {
  tap(run, device, 'in');
  run.iif = device;
  pass(run, 'tc-in', device, next => pass(next, 'device', device, onward => handUp(onward, device, beneath)));
}

function handUp(run: Run, device: string | undefined, beneath: readonly string[]): void {
  if (handToChild(run, device)) return;
  const {node} = run;
  const upper = device && (vlanOf(run, device) ?? bondOf(node, device));
  const master = node.interfaces.get(device ?? '')?.master;
  if (device && upper && !beneath.includes(upper)) plan(run, next => climb(next, upper, [...beneath, device]));
  else if (isBridge(node, master)) {
    run.iif = master;
    plan(run, next => enterBridge(next, master, device));
  } else prerouting(run);
}

/** The packet comes up from its device to IP. */
export function prerouting(run: Run): void {
  if (!refusesFamily(run)) passHook(run, 'PREROUTING', enterVrf);
}

/** A VRF takes the packet from its port, and shows it to PREROUTING once more as its own. */
export function enterVrf(run: Run): void {
  const vrf = vrfOf(run.node, run.iif);
  if (!vrf || vrf === run.iif) {
    routeInput(run);
    return;
  }
  run.iif = vrf;
  tap(run, vrf, 'in');
  forgetIfInvalid(run);
  passHook(run, 'PREROUTING', routeInput);
}

/** A packet from the node to itself keeps its route, unless NAT is undone only now. libpcap keeps only its incoming copy. */
export function loopBack(run: Run): void {
  tap(run, 'lo', 'in');
  run.iif = 'lo';
  run.oif = '';
  run.way = {local: true};
  forgetIfInvalid(run);
  const {dst} = run.header;
  passHook(run, 'PREROUTING', next => (next.header.dst === dst ? input(next) : routeInput(next)));
}

export const lookUpInput = (run: Run): Lookup =>
  lookUp(run, {header: run.header, mark: run.mark, iif: run.iif, vrf: vrfOf(run.node, run.iif)});

/** A transparent proxy needs a routing rule and a table of its own, which the usual dumps do not show. */
function lookUpDiverted(run: Run): Lookup {
  const found = lookUpInput(run);
  if (endsHere(found) || showsAllRouting(run.node, familyOf(run.header.dst))) return found;
  return guess(run, {about: 'routed-to-proxy'}, {key: 'tproxy route', usually: true, alwaysStated: true})
    ? {type: 'local'}
    : found;
}

function routeInput(run: Run): void {
  const found = run.diverted ? lookUpDiverted(run) : lookUpInput(run);
  const local = endsHere(found);
  if (run.brief && !local) {
    run.ending = 'settled';
    return;
  }
  if (!local && handToUnseenChild(run, found)) return;
  const bar = local ? undefined : forwardingBar(run.node, familyOf(run.header.dst), run.iif);
  if (bar) drop(run, 'forwarding-off', {evidence: [bar.place], setting: bar});
  else if (follow(run, found, run.header.dst) && acceptsSource(run)) plan(run, local ? input : forward);
}

function input(run: Run): void {
  assumeSettings(run, 'input');
  passHook(run, 'INPUT', handToProtocol);
}

function handToProtocol(run: Run): void {
  const inner = run.diverted ? undefined : run.inner;
  if (inner?.envelope.kind === 'esp') receiveByEsp(run, inner.envelope);
  else if (!passesPolicies(run, 'in')) return;
  else if (inner?.envelope.kind === 'wireguard') receiveByWireGuard(run, inner.envelope);
  else if (inner) decapsulate(run, inner);
  else deliver(run);
}

function deliver(run: Run): void {
  if (ignoresPing(run)) return;
  const vrf = vrfOf(run.node, run.iif);
  if (vrf && hasPorts(run.header.protocol)) assume(run, {about: 'in-vrf', vrf});
  run.ending = {kind: 'delivered'};
}

/** Hosts of one link do not need a router. A device of another namespace, which no dump here shows, may take the frame. */
function mayBeForAnotherMac({node, way, iif, header, connection}: Run): boolean {
  const staysOnLink = !!iif && way.device === iif && !way.via && !isBridge(node, iif);
  return staysOnLink && !connection.flow && connection.original.dst === header.dst;
}

function forward(run: Run): void {
  if (!passesPolicies(run, 'fwd') || !askPolicies(run)) return;
  run.oif = run.way.device;
  if (mayBeForAnotherMac(run)) leaveOpen(run, {about: 'for-this-mac', address: run.header.dst, device: run.iif});
  if (run.diverted) drop(run, 'tproxy-forwarded', {evidence: [run.diverted]});
  else if (mayLeave(run)) passHook(run, 'FORWARD', postrouting);
}
