import {type Address, familyOf} from '../../base/address.ts';
import {extended} from '../../base/extended.ts';
import {memo} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import {Proto} from '../../base/protocols.ts';
import {isCipher} from '../../model/ciphers.ts';
import {fdbEntriesOf, neighbourOf, tunnelOf} from '../../model/devices.ts';
import type {Guest, NodeState, TunnelDevice} from '../../model/node.ts';
import {defaultRoute} from '../../model/route-table.ts';
import {CtState, CtStatus} from '../../model/rule.ts';
import {isMovedTunnel} from '../../model/topology/join.ts';
import {assume, drop, envelopeOf, plan, type Run, record, tap} from '../engine/run.ts';
import {type CtView, ctViewOf} from '../netfilter/ct-view.ts';
import type {Envelope, Header} from '../walk.ts';
import {handOver, handToMovedTunnel} from './handover.ts';
import {receive} from './receive.ts';
import {devicesOf, lookUpReverse} from './routing.ts';
import {leaveBy, originate} from './send.ts';

type Kind = TunnelDevice['kind'];

/** `header` is what a tunnel adds beside the outer IP header, the inner Ethernet header included. */
const KINDS: Readonly<Record<Kind, {readonly protocol: number; readonly header: number}>> = {
  vxlan: {protocol: Proto.Udp, header: 30},
  geneve: {protocol: Proto.Udp, header: 30},
  ipip: {protocol: Proto.Ipip, header: 0},
  gre: {protocol: Proto.Gre, header: 4},
};
export const TUNNEL_PORTS = {linuxVxlan: 8472, ianaVxlan: 4789, geneve: 6081};
const FLOOD = '00:00:00:00:00:00';

export const overheadOf = (kind: Kind, peer: Address): number => KINDS[kind].header + (familyOf(peer) === 4 ? 20 : 40);

/** Both directions of a tunnel without ports are one connection, which the first packet inside has opened. */
export function outerCtView({kind, outer}: Envelope, inner: CtView): CtView {
  const connection = ctViewOf(outer);
  if (!inner.flow || isCipher(kind) || KINDS[kind].protocol === Proto.Udp) return connection;
  return {...connection, state: CtState.Established, done: CtStatus.Snat | CtStatus.Dnat};
}

function portOfTunnel(run: Run, device: string, {kind, port}: TunnelDevice): number | null {
  if (KINDS[kind].protocol !== Proto.Udp) return null;
  const known = port ?? (kind === 'geneve' ? TUNNEL_PORTS.geneve : run.options.vxlanPort);
  if (known) return known;
  const usual = device.includes('calico') ? TUNNEL_PORTS.ianaVxlan : TUNNEL_PORTS.linuxVxlan;
  assume(run, {about: 'tunnel-port', device, port: usual});
  return usual;
}

type Peer = {address?: Address; mac?: string; macFrom?: Place; evidence: Place[]; lacks?: 'neighbour' | 'fdb'};

function findPeer(node: NodeState, device: string, tunnel: TunnelDevice, nextHop: Address): Peer {
  const own = node.interfaces.get(device)?.place;
  const byDevice = {address: tunnel.remote, evidence: tunnel.remote && own ? [own] : []};
  if (KINDS[tunnel.kind].protocol !== Proto.Udp) return {...byDevice, address: tunnel.remote ?? nextHop};
  const neighbour =
    neighbourOf(node, nextHop, device) ?? neighbourOf(node, nextHop, node.interfaces.get(device)?.master ?? device);
  const link = {mac: neighbour?.mac, macFrom: neighbour?.place};
  const entryFor = (mac?: string) =>
    fdbEntriesOf(node, mac).find(one => one.remote && (one.device ?? device) === device);
  const floods = fdbEntriesOf(node, FLOOD).filter(one => one.device === device).length;
  const entry = entryFor(neighbour?.mac) ?? (floods === 1 ? entryFor(FLOOD) : undefined);
  const evidence = [neighbour?.place, entry?.place].filter(place => place !== undefined);
  if (entry) return extended(link, {address: entry.remote, evidence});
  // Without a VNI or a static neighbour, the device may be one that a program steers.
  const static_ = tunnel.kind === 'vxlan' && (tunnel.vni || neighbour?.state === 'PERMANENT');
  // A bridge's port gets the frame with its MAC, which the node need not know.
  const isSwitched = !neighbour && node.interfaces.get(device)?.master;
  if (tunnel.remote || floods > 0 || isSwitched || !static_ || !node.fdbKnown || !node.neighboursKnown)
    return {...link, ...byDevice, evidence: [...evidence, ...byDevice.evidence]};
  return {evidence, mac: neighbour?.mac, lacks: neighbour ? 'fdb' : 'neighbour'};
}

/** The outer packet keeps the mark, and is a connection of its own. If a plane has chosen the `remote`, `steeredBy` is its line. */
export function encapsulate(run: Run, device: string, tunnel: TunnelDevice, steeredBy?: Place): void {
  const {node, header, way, connection} = run;
  const {kind, vni} = tunnel;
  const peer: Peer = steeredBy
    ? {address: tunnel.remote, evidence: [steeredBy]}
    : way.hop?.encap
      ? {evidence: []}
      : findPeer(node, device, tunnel, way.via ?? header.dst);
  if (peer.lacks) {
    const evidence = way.route ? [...peer.evidence, way.route.place] : peer.evidence;
    drop(run, 'no-tunnel-peer', {evidence, lacks: peer.lacks, device, nextHop: way.via ?? header.dst, mac: peer.mac});
    return;
  }
  const dst = peer.address ?? '';
  const outer: Header = {
    protocol: kind === 'ipip' && familyOf(header.dst) === 6 ? Proto.Ipv6 : KINDS[kind].protocol,
    src: tunnel.local ?? '',
    dst,
    sport: null,
    dport: portOfTunnel(run, device, tunnel),
    ttl: tunnel.ttl ?? (kind === 'ipip' ? header.ttl : 64),
    tos: header.tos === undefined ? undefined : 0,
    length: header.length && header.length + overheadOf(kind, dst),
  };
  const portAssumed = outer.dport !== null && !tunnel.port && !(kind === 'vxlan' && run.options.vxlanPort);
  const envelope = {kind, outer, vni, portAssumed, innerMac: peer.mac, innerMacFrom: peer.macFrom};
  record(run, {kind: 'encapsulate', device, envelope, evidence: peer.evidence});
  const own = node.interfaces.get(device);
  if (isMovedTunnel(own)) {
    if (!dst) assume(run, {about: 'tunnel-peer', device, kind});
    handOver(run, {as: 'socket', device, to: own?.lower}, envelope);
    return;
  }
  Object.assign(run, {header: outer, connection: outerCtView(envelope, connection), bridged: false});
  Object.assign(run, {
    inner: {header, connection, envelope},
    iif: '',
    portIn: '',
    portOut: '',
    handledByIpvs: false,
    ipsec: {},
  });
  if (dst) {
    plan(run, originate);
    return;
  }
  assume(run, {about: 'tunnel-peer', device, kind});
  const underlay = tunnel.device ?? defaultRoute(node, familyOf(header.dst))?.nextHops[0]?.device;
  tap(run, underlay, 'out');
  leaveBy(run, underlay);
}

const tunnelsOf = memo((node: NodeState) =>
  [...node.interfaces.keys()].flatMap((name): [string, TunnelDevice][] => {
    const tunnel = tunnelOf(node, name);
    return tunnel ? [[name, tunnel]] : [];
  }),
);

function takes(tunnel: TunnelDevice, {kind, vni, outer}: Envelope): boolean {
  const agree = (own: unknown, sent: unknown): boolean => !own || !sent || own === sent;
  const fromPeer = kind === 'vxlan' || agree(tunnel.remote, outer.src);
  return fromPeer && agree(tunnel.vni, vni) && agree(tunnel.port, outer.dport);
}

/** Both ends of a tunnel use one port, so the receiver's is a better guess than the usual one. */
export function asReceivedBy(node: NodeState, envelope: Envelope): Envelope {
  const blank = {...envelope, outer: {...envelope.outer, dport: null}};
  const own = tunnelsOf(node).find(([, tunnel]) => tunnel.kind === envelope.kind && takes(tunnel, blank))?.[1];
  return envelope.portAssumed && own?.port ? {...envelope, outer: {...envelope.outer, dport: own.port}} : envelope;
}

export function decapsulate(run: Run, inner: NonNullable<Run['inner']>): void {
  const {node} = run;
  const envelope = envelopeOf(run) ?? inner.envelope;
  const all = tunnelsOf(node).filter(([, {kind}]) => kind === envelope.kind);
  const fitting = all.filter(([, tunnel]) => takes(tunnel, envelope));
  const takenBy = ({device: {tunnel}}: Guest): boolean => tunnel?.kind === envelope.kind && takes(tunnel, envelope);
  if (
    fitting.length === 0 &&
    handToMovedTunnel(
      run,
      inner,
      takenBy,
      all.map(([, {port}]) => port),
    )
  )
    return;
  if (all.length > 0 && fitting.length === 0 && node.allAddressesKnown) {
    const evidence = all.slice(0, 4).flatMap(([name]) => node.interfaces.get(name)?.place ?? []);
    drop(run, 'no-tunnel-peer', {evidence, lacks: 'device', tunnel: envelope.kind});
    return;
  }
  Object.assign(run, {header: inner.header, connection: inner.connection, inner: undefined, handledByIpvs: false});
  // Where the dumps leave several devices or none, the route back tells.
  const names = fitting.sort(([, a], [, b]) => Number(!a.remote) - Number(!b.remote)).map(([name]) => name);
  const [back] = fitting.length === 1 || fitting[0]?.[1].remote ? [] : devicesOf(lookUpReverse(run, 0));
  const name = back && tunnelOf(node, back)?.kind === envelope.kind ? back : names[0];
  const device = node.interfaces.get(name);
  record(run, {kind: 'decapsulate', device: name ?? envelope.kind, envelope, evidence: device ? [device.place] : []});
  const {innerMac, innerMacFrom} = envelope;
  const unicast = innerMac && Number.parseInt(innerMac.slice(0, 2), 16) % 2 === 0;
  if (unicast && device?.mac && !device.master && device.mac !== innerMac) {
    tap(run, name, 'in');
    drop(run, 'wrong-mac', {
      evidence: innerMacFrom ? [innerMacFrom, device.place] : [device.place],
      device: name,
      mac: device.mac,
      addressed: innerMac,
    });
  } else receive(run, name, false);
}
