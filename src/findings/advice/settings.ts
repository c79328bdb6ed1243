import {type Family, familyOf, inRange, type Prefix, parsePrefix} from '../../base/address.ts';
import type {Drop} from '../../dataplane/drops.ts';
import type {Walk} from '../../dataplane/walk.ts';
import {interfaceTowards} from '../../model/addresses.ts';
import {deviceSetting, settingOf} from '../../model/devices.ts';
import type {NodeState} from '../../model/node.ts';
import {hasTable} from '../../model/route-table.ts';
import {type Command, iptablesOf, on, quoted, sh} from './command.ts';

export const UNTIL_REBOOT = 'To outlast a reboot it needs a line in /etc/sysctl.d.';

const LINK_LOCAL = parsePrefix('fe80::/10') as Prefix;

/** Every sysctl program reads a path, but they disagree on how a dotted name holds the dot of `eth0.7`. */
function setOnDevice(family: Family, device: string, name: string, value: number): Command {
  const key = ['net', `ipv${family}`, 'conf', device, name].join(device.includes('.') ? '/' : '.');
  return sh`sysctl -w ${key}=${value}`;
}

/** The device that routing takes the packet to have come in by. */
export function deviceIn(walk: Walk, state: NodeState): string | undefined {
  const tap = walk.steps.findLast(step => step.kind === 'tap');
  return tap?.direction === 'in' ? (state.interfaces.get(tap.interface)?.master ?? tap.interface) : undefined;
}

function forwardIpv6(state: NodeState): string {
  const forward = setOnDevice(6, 'all', 'forwarding', 1);
  const effect =
    'That makes the node a router between all of its IPv6 networks, and it forgets default routes from router advertisements wherever accept_ra is not 2.';
  if (state.routesKnown === 'some' || !hasTable(state, 'main', 6))
    return `Look at \`ip -6 route show default\` on ${quoted(state.name)}. If an advertisement gave that route, set accept_ra to 2 on its interface first. Then set net.ipv6.conf.all.forwarding to 1. ${effect}`;
  // Advertisements come from link-local addresses. Where accept_ra is 0, a program of the node listens to them.
  const learning = (state.routes ?? [])
    .flatMap(({prefix, nextHops}) => (prefix.length === 0 && familyOf(prefix.address) === 6 ? nextHops : []))
    .flatMap(({via, device}) => (via && device && inRange(LINK_LOCAL, via) ? device : []))
    .map(device => ({device, now: settingOf(state, `net.ipv6.conf.${device.replaceAll('.', '/')}.accept_ra`)?.value}))
    .filter(({now}) => now !== '0' && now !== '2');
  const keep = new Set(learning.map(({device}) => setOnDevice(6, device, 'accept_ra', 2)));
  const doubt = learning.some(({now}) => now === undefined) ? ' Where accept_ra is 0 now, leave it so.' : '';
  return `${on(state.name, ...keep, forward)} ${effect}${doubt} ${UNTIL_REBOOT}`;
}

const ROUTER =
  'makes the node a router between all of its networks, overwrites the forwarding setting of each interface, and turns off accept_redirects and LRO';

export const forwardAll = (state: NodeState, family: Family): string =>
  family === 6
    ? forwardIpv6(state)
    : `${on(state.name, sh`sysctl -w net.ipv4.ip_forward=1`)} That ${ROUTER}. ${UNTIL_REBOOT}`;

/** It would leave, as it is, by the device that it came in by. */
export const turnsBack = (walk: Walk, state: NodeState): boolean =>
  deviceIn(walk, state) === (interfaceTowards(state, walk.header.dst) ?? null) &&
  !walk.steps.some(step => step.kind === 'nat');

/** IPv4 forwards by the setting of the device that a packet comes in by, and the answer comes in by another. */
export function forward(walk: Walk, state: NodeState, setting: string, hasPods: boolean): string {
  const {dst} = walk.header;
  if (familyOf(dst) === 6) return forwardIpv6(state);
  const [inward, outward] = [deviceIn(walk, state), interfaceTowards(state, dst)];
  if (inward && turnsBack(walk, state))
    return `The packet would leave by ${quoted(inward)} again, so forwarding is unlikely to be the cure. If ${dst} is a virtual address that ${quoted(state.name)} should serve, give it that address; if not, correct the sender's route.`;
  const isOn = (device: string): boolean =>
    (deviceSetting(state, device, 'forwarding') ?? settingOf(state, 'net.ipv4.ip_forward'))?.value === '1';
  const isAllOff = !/conf\.(?!all\.)/.test(setting);
  if (!inward || (isAllOff && (hasPods || !outward))) return forwardAll(state, 4);
  const devices = [...new Set([inward, outward ?? inward])].filter(device => !isOn(device));
  const commands = devices.map(device => setOnDevice(4, device, 'forwarding', 1));
  const wider = isAllOff ? ` A node with pods or containers needs net.ipv4.ip_forward=1 instead, which ${ROUTER}.` : '';
  return `${on(state.name, ...commands)} The node then routes all that comes in by ${devices.map(quoted).join(' or ')} and that its rules admit.${wider} ${UNTIL_REBOOT}`;
}

/** The higher of the values for all devices and for one counts, so 2 on one device is loose whatever the other says. */
export function loosenFilter(walk: Walk, state: NodeState): string {
  const device = deviceIn(walk, state);
  const route = `Give ${quoted(state.name)} a route back to the sender by the interface that its packets come in by.`;
  const {evidence} = walk.ending as Drop;
  const hasWayBack = state.routes?.some(({type, place}) => type === 'unicast' && evidence.includes(place));
  if (!device || !hasWayBack) return route;
  const addresses = state.interfaces.get(device)?.addresses ?? [];
  // On a device without an address, loose is as strict as strict.
  if (state.allAddressesKnown && !addresses.some(({prefix}) => familyOf(prefix.address) === 4)) {
    if (deviceSetting(state, 'all', 'rp_filter')?.value !== '0')
      return `${route} Or give ${quoted(device)} an address, and rp_filter=2. Setting it to 0 does nothing while the value for all interfaces is higher.`;
    return `${route} Or turn the filter off for that one. ${on(state.name, setOnDevice(4, device, 'rp_filter', 0))} Senders there can then forge any source. ${UNTIL_REBOOT}`;
  }
  return `${route} Or loosen the filter for that one. ${on(state.name, setOnDevice(4, device, 'rp_filter', 2))} Senders there can then forge any source that the node has a route to. ${UNTIL_REBOOT}`;
}

const EXPOSES = 'lets other hosts on that link reach all that listens on loopback (CVE-2020-8558)';

/** The raw table comes before NAT, so its rules stop what is sent to or from loopback and spare what is translated. */
function admitToLoopback(walk: Walk, state: NodeState): string {
  const device = deviceIn(walk, state);
  if (!device) return `Call an address of the node other than loopback. Setting route_localnet instead ${EXPOSES}.`;
  if (!walk.steps.some(step => step.kind === 'nat'))
    return `Correct the sender: no packet for loopback belongs on a link. Setting route_localnet ${EXPOSES}.`;
  const better = 'Make the server listen on an address of the node other than loopback, and translate to that.';
  const backend = state.rules.tables.flatMap(table => (table.backend === 'nftables' ? [] : table.backend)).at(0);
  if (!backend) return `${better} Setting route_localnet instead ${EXPOSES}.`;
  const guards = ['-d', '-s'].map(
    end => sh`${iptablesOf(backend, 4)} -t raw -I PREROUTING -i ${device} ${end} 127.0.0.0/8 -j DROP`,
  );
  return `${better} Or let translated packets through. ${on(state.name, ...guards, setOnDevice(4, device, 'route_localnet', 1))} Keep the two rules for as long as the setting, which alone ${EXPOSES}.`;
}

export const admitMartian = (walk: Walk, state: NodeState, isLoopback: boolean): string =>
  isLoopback
    ? admitToLoopback(walk, state)
    : `Take that address off ${quoted(state.name)} if it is the sender's, or masquerade the packet before it comes back. Setting accept_local on the interface would admit it, and also whatever forges the node's addresses there.`;

/** `most` is the limit now. */
export function growConntrack(node: string, most: number | undefined): string {
  const cure = most
    ? on(node, sh`sysctl -w net.netfilter.nf_conntrack_max=${Math.max(2 * most, 2 ** 17)}`)
    : `Raise net.netfilter.nf_conntrack_max on ${quoted(node)}.`;
  return `${cure} The limit is the whole machine's, and is set from its own namespace. Each entry takes some 300 bytes of kernel memory. kube-proxy sets the limit when it starts, by --conntrack-max-per-core.`;
}
