// Where a program gives a packet another source: bpf/lib/nat.h.

import {type Address, familyOf, inRange, type Prefix, parsePrefix} from '../../base/address.ts';
import {selectAddress} from '../../model/addresses.ts';
import {ipcacheEntry} from '../../model/cilium/lookup.ts';
import {assume, guessOnce, type Run, testsClientPort} from '../engine/run.ts';
import {translate} from '../engine/translate.ts';
import {meet} from '../opaque.ts';
import {repeat} from './bindings.ts';
import {podAt} from './delivery.ts';
import {isRemoteNode, peerAt} from './identity.ts';
import {nodePortsOf} from './services.ts';
import {ciliumOf, isShownOn, lacksMap, modeAt, olderThan, uses} from './setup.ts';

const LOOPBACK = {4: '169.254.42.1', 6: 'fe80::1'};

/** ip-masq-agent spares these unless it is told otherwise. */
const PRIVATE = ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', '100.64.0.0/10', '169.254.0.0/16'];

/** The device's address becomes the source. A port below the end of the NodePorts is replaced, and others are kept. */
export function takeAddressOf(run: Run, device: string | undefined, role: 'masquerade' | 'node-port'): void {
  if (run.connection.flow) {
    repeat(run, role);
    return;
  }
  const {node, header} = run;
  const mode = modeAt(run);
  const address = selectAddress(node, device, header.dst)?.address;
  const choice = {from: 'device', device} as const;
  const lowest = nodePortsOf(run).to + 1;
  testsClientPort(run, [lowest]);
  if (!address) assume(run, {about: 'unknown-address', action: 'MASQUERADE', choice});
  translate(run, {
    type: role === 'node-port' && address ? 'SNAT' : 'MASQUERADE',
    by: 'map',
    after: {...header, src: address ?? header.src, sport: (header.sport ?? 0) >= lowest ? header.sport : null},
    addressKnown: address !== undefined,
    place: (role === 'masquerade' ? mode.masquerade : (mode.lbMode ?? mode.nodePort))?.place ?? ciliumOf(run).place,
    choice,
    bpf: {role},
  });
}

/** A pod would answer its own address without sending a packet, so it is shown another. */
export function hideHairpin(run: Run): void {
  if (run.connection.flow) {
    repeat(run, 'hairpin');
    return;
  }
  const {header} = run;
  const family = familyOf(header.dst);
  const tooOld = family === 6 && olderThan(run, 19);
  if (tooOld) {
    meet(run, {about: 'cilium-unmodelled', feature: 'ipv6-hairpin', place: tooOld});
    return;
  }
  const shown = family === 4 ? modeAt(run).loopback : undefined;
  const after = {...header, src: shown?.value ?? LOOPBACK[family]};
  const dnat = run.milestones?.head;
  const place = shown?.place ?? (dnat?.kind === 'nat' ? dnat.place : ciliumOf(run).place);
  translate(run, {type: 'SNAT', by: 'map', after, place, bpf: {role: 'hairpin'}});
}

function isSpared(run: Run, address: Address): boolean {
  const {unmasqueraded, masqueradeAgent} = modeAt(run);
  const holds = (prefix: Prefix | undefined): boolean => !!prefix && inRange(prefix, address);
  if (unmasqueraded?.value.some(holds)) return true;
  const cilium = ciliumOf(run);
  const identity = peerAt(cilium, address)?.identity;
  if (identity === undefined) lacksMap(run, {map: 'ipcache', part: !!cilium.ipcache});
  if (isRemoteNode(identity) && !uses(run, 'tunnel')) return true;
  // Without the range that is routed natively, it is at least known to hold the pods.
  if (!unmasqueraded?.value.some(prefix => familyOf(prefix.address) === familyOf(address)) && isInCluster(run))
    return true;
  if (!masqueradeAgent?.value) return false;
  const usually = PRIVATE.map(text => parsePrefix(text)).some(holds);
  return guessOnce(run, {about: 'cilium-spared', address}, {key: 'ip-masq-agent', usually});
}

const isInCluster = (run: Run): boolean => !!ipcacheEntry(ciliumOf(run), run.header.dst)?.tunnelEndpoint;

/** Of a pod's request, as it leaves by a network device. */
export function masquerade(run: Run, device: string | undefined): void {
  const {node, header} = run;
  const {masquerades, masqueradeDevices, directRoutingDevice} = modeAt(run);
  if (masquerades[familyOf(header.dst)]?.value === false || isShownOn(node, 'bpf-masquerade') === false) return;
  if (device && masqueradeDevices && !masqueradeDevices.value.includes(device)) return;
  if (podAt(ciliumOf(run), header.src) && !isSpared(run, header.dst) && uses(run, 'bpf-masquerade'))
    takeAddressOf(run, device ?? masqueradeDevices?.value[0] ?? directRoutingDevice?.value, 'masquerade');
}
