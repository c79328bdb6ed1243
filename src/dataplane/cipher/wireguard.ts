// drivers/net/wireguard: device.c and socket.c send, receive.c takes in.

import {distinctPlaces} from '../../base/problem.ts';
import {Proto} from '../../base/protocols.ts';
import {
  allowedLines,
  peerFor,
  sealedSize,
  type WireGuardDevice,
  wireGuardNames,
  wireGuardOf,
} from '../../model/ciphers.ts';
import {assume, drop, leaveOpen, plan, type Run} from '../engine/run.ts';
import {receive} from '../linux/receive.ts';
import {leaveBy, originate} from '../linux/send.ts';
import type {Envelope, Header} from '../walk.ts';
import {outerLength, seal, trackCarrier, unseal} from './carrier.ts';

/** What a device lacks may stand in the lines that are missing, or have been set since its file was written. */
function relyOnAbsence(run: Run, {name, extent}: WireGuardDevice): void {
  if (extent !== 'whole') leaveOpen(run, {about: 'wireguard-listed', device: name, extent});
}

export function sendByWireGuard(run: Run, name: string): void {
  const {node, header, way} = run;
  const device = wireGuardOf(node, name);
  const found = device && peerFor(device, header.dst);
  const endpoint = found?.peer.endpoint;
  if (device && !found) {
    relyOnAbsence(run, device);
    const evidence = distinctPlaces([...allowedLines(device.peers), way.route?.place, device.place]);
    drop(run, 'allowed-ips', {evidence, device: name, side: 'dst', answer: 'icmp-host-unreachable'});
  } else if (device?.extent === 'whole' && found && !endpoint)
    drop(run, 'wireguard-peer', {evidence: [found.place], device: name, lacks: 'endpoint'});
  else if (!device || !found || !endpoint) {
    assume(run, {about: 'end-of-model', device: name, kind: 'wireguard'});
    leaveBy(run, name);
  } else {
    const {address: dst, port: dport} = endpoint;
    const length = header.length && outerLength(sealedSize('wireguard', header.length)[1], Proto.Udp, dst);
    const outer: Header = {protocol: Proto.Udp, src: '', sport: device.port ?? null, dst, dport, ttl: 64, length};
    const keys = {sender: device.publicKey, receiver: found.peer.publicKey};
    seal(run, {kind: 'wireguard', outer, keys}, name, [endpoint.place, found.place]);
    Object.assign(run, {mark: device.fwmark ?? 0, markers: []});
    plan(run, trackCarrier, originate);
  }
}

const differ = (one: string | undefined, other: string | undefined): boolean => !!one && !!other && one !== other;

export function receiveByWireGuard(run: Run, {keys}: Envelope): void {
  const {node, header: outer} = run;
  const [names, listed] = [wireGuardNames(node), node.wireguard ?? []];
  const device = listed.find(({port}) => port === outer.dport);
  if (device) {
    admit(run, device, keys);
    return;
  }
  const unlisted = names.filter(name => wireGuardOf(node, name)?.port === undefined);
  if (listed.length > 0 && unlisted.length === 0) {
    relyOnAbsence(run, listed[0]);
    const evidence = listed.slice(0, 4).map(({place}) => place);
    drop(run, 'wireguard-peer', {evidence, device: listed[0].name, lacks: 'port', answer: 'icmp-port-unreachable'});
    return;
  }
  // The socket stays in the namespace where a device was made, so the device itself may be in another.
  const name = unlisted.length === 1 ? unlisted[0] : undefined;
  assume(run, {about: 'end-of-model', device: name ?? 'WireGuard', kind: 'wireguard-in'});
  unseal(run, name, []);
  receive(run, name, false);
}

function admit(run: Run, device: WireGuardDevice, keys: Envelope['keys']): void {
  const {name, peers, place} = device;
  const from = run.header.src;
  const isStranger = peers.every(({publicKey}) => differ(publicKey, keys?.sender));
  if (isStranger || differ(device.publicKey, keys?.receiver)) {
    relyOnAbsence(run, device);
    drop(run, 'wireguard-peer', {evidence: [place], device: name, lacks: isStranger ? 'peer' : 'key'});
    return;
  }
  const atAddress = peers.filter(({endpoint}) => endpoint?.address === from);
  const sender =
    peers.find(({publicKey}) => publicKey && publicKey === keys?.sender) ??
    [peers, atAddress].find(({length}) => length === 1)?.[0];
  const source = (run.inner?.envelope.holds?.outer ?? run.inner?.header)?.src;
  const found = source ? peerFor(device, source) : undefined;
  unseal(run, name, [found?.place ?? place]);
  if (source && (!found || (sender && found.peer !== sender))) {
    relyOnAbsence(run, device);
    const evidence = distinctPlaces([...allowedLines(sender ? [sender] : peers), found?.place]);
    drop(run, 'allowed-ips', {evidence, device: name, side: 'src', peer: from, isAnothers: !!found});
  } else receive(run, name, false);
}
