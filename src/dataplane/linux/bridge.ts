import {familyOf} from '../../base/address.ts';
import {groupType, subnetOf} from '../../model/addresses.ts';
import {bridgeCallsNetfilter, bridgeNetfilterName, deviceSetting, forwardingBar, portOf} from '../../model/devices.ts';
import {longestMatch} from '../../model/route-table.ts';
import {drop, guess, guessOnce, type Move, type Run, record, tap} from '../engine/run.ts';
import {passHook} from '../engine/stages.ts';
import {untrack} from '../netfilter/conntrack.ts';
import {admits, assumeVlans, deliversTo, isForwarding, mayCross} from './bridge-ports.ts';
import {isLocal} from './own-address.ts';
import {enterVrf, lookUpInput, prerouting} from './receive.ts';
import {devicesOf, follow} from './routing.ts';
import {leaveByPort} from './send.ts';
import {acceptsSource} from './source-check.ts';

// br_input.c and br_netfilter_hooks.c

function callsNetfilter(run: Run, bridge: string): boolean {
  const family = familyOf(run.header.dst);
  const known = bridgeCallsNetfilter(run.node, bridge, family);
  if (known) return known.on;
  const name = bridgeNetfilterName(family);
  return guessOnce(run, {about: 'bridge-netfilter', name}, {key: name, usually: true});
}

/** Whether the sender addressed the frame to another port, and not to the node as its gateway. */
function isForNeighbour(run: Run, bridge: string): boolean {
  const {node, header, way} = run;
  if (way.via && portOf(node, bridge, way.via) && !isLocal(run, way.via)) return true;
  if (way.via) run.way = {local: false};
  const hop = longestMatch(node, 'main', header.dst)?.nextHops[0];
  const onLink = subnetOf(node, header.dst)?.device.name === bridge || (hop?.device === bridge && !hop.via);
  const unnumbered = node.allAddressesKnown && node.interfaces.get(bridge)?.addresses.length === 0;
  const isNeighbour = (onLink || unnumbered) && !groupType(node, header.dst) && !isLocal(run, header.dst);
  return isNeighbour && !answersArp(run, bridge, hop?.device);
}

/** Whether the node claims the neighbour's address, which it would route out of the device `onward`. */
function answersArp(run: Run, bridge: string, onward: string | undefined): boolean {
  const {node, header} = run;
  const name = onward === bridge ? 'proxy_arp_pvlan' : 'proxy_arp';
  const setting = [bridge, 'all'].map(device => deviceSetting(node, device, name)).find(one => one?.value === '1');
  if (!setting || !onward || familyOf(header.dst) === 6 || forwardingBar(node, 4, bridge)) return false;
  return guessOnce(run, {about: 'proxy-arp', name: setting.name, address: header.dst}, {key: name, usually: true});
}

const isPromiscuous = ({node, options}: Run, bridge: string): boolean =>
  !!(node.interfaces.get(bridge)?.promiscuous || options.promiscuous?.has(bridge));

function allowsHairpin(run: Run, port: string | undefined): boolean {
  return (
    run.node.interfaces.get(port ?? '')?.hairpin?.on ??
    guess(run, {about: 'hairpin', port}, {key: 'hairpin', usually: true})
  );
}

function capturedPromiscuously(run: Run, bridge: string): boolean {
  return (
    isPromiscuous(run, bridge) &&
    guess(run, {about: 'capture-promiscuous', bridge}, {key: 'promiscuous', usually: false})
  );
}

function passUp(run: Run, bridge: string, filtered: boolean): void {
  tap(run, bridge, 'in');
  assumeVlans(run, bridge);
  if (filtered) enterVrf(run);
  else prerouting(run);
}

function switchFrame(run: Run, bridge: string, from: string | undefined, filtered: boolean): void {
  const {node, header, way} = run;
  const toSender = !way.via && header.src === header.dst;
  const known = portOf(node, bridge, way.via ?? header.dst);
  const port = known ?? (toSender ? from : undefined);
  const turnsBack = known !== undefined && from !== undefined ? known === from : toSender;
  if (turnsBack && !allowsHairpin(run, from)) {
    // A promiscuous bridge hands a copy to the node, which routes it back.
    if (node.interfaces.get(bridge)?.promiscuous || capturedPromiscuously(run, bridge)) passUp(run, bridge, filtered);
    else {
      const place = node.interfaces.get(from ?? '')?.hairpin?.place;
      drop(run, 'hairpin-off', {evidence: place ? [place] : [], port: from});
    }
    return;
  }
  tap(run, bridge, 'in', !isPromiscuous(run, bridge));
  record(run, {kind: 'bridge', bridge, port});
  if (!mayCross(run, bridge, from, port) || !deliversTo(run, bridge, port)) return;
  const leave: Move = next => leaveByPort(next, bridge, port);
  run.bridged = true;
  run.oif = bridge;
  run.portOut = port;
  if (filtered) {
    passHook(run, 'FORWARD', next => {
      next.iif = '';
      passHook(next, 'POSTROUTING', leave);
    });
    return;
  }
  const setting = bridgeCallsNetfilter(node, bridge, familyOf(header.dst));
  if (setting) untrack(run, setting.place);
  leave(run);
}

/** With bridge netfilter, PREROUTING comes before the bridge decides, and a new destination decides anew. */
export function enterBridge(run: Run, bridge: string, port: string | undefined): void {
  if (!isForwarding(run, port)) return;
  const {src, dst} = run.header;
  const forNeighbour = isForNeighbour(run, bridge);
  const filtered = callsNetfilter(run, bridge);
  const onward = (next: Run): void => {
    if (!admits(next, bridge, port, src)) return;
    if (next.header.dst !== dst) redirect(next, bridge, port);
    else if (forNeighbour) switchFrame(next, bridge, port, filtered);
    else passUp(next, bridge, filtered);
  };
  if (filtered) {
    run.portIn = port;
    passHook(run, 'PREROUTING', onward);
  } else onward(run);
}

/** A new destination that lies on the same bridge is bridged to, even by a node that does not forward. */
function redirect(run: Run, bridge: string, port: string | undefined): void {
  const found = lookUpInput(run);
  const staysOnBridge = found.type === 'unicast' && devicesOf(found).every(device => device === bridge);
  if (!staysOnBridge) passUp(run, bridge, true);
  else if (follow(run, found, run.header.dst) && (forwardingBar(run.node, 4, bridge) || acceptsSource(run)))
    switchFrame(run, bridge, port, true);
}
