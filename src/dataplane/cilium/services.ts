// Finds a packet's Service in the lb map, and chooses a backend: bpf/lib/lb.h.

import type {Address} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import {hasPorts} from '../../base/protocols.ts';
import {Reserved} from '../../model/cilium/identities.ts';
import {frontendAt} from '../../model/cilium/lookup.ts';
import type {CiliumState, Frontend, Slot, Table} from '../../model/cilium/state.ts';
import {assume, draw, drop, leaveOpen, type Run} from '../engine/run.ts';
import {translate, vetDestination} from '../engine/translate.ts';
import {meet} from '../opaque.ts';
import type {Header} from '../walk.ts';
import type {Balancer} from './facts.ts';
import {isOutside, isRemoteNode, peerAt} from './identity.ts';
import {ciliumOf, lacksMap, modeAt, olderThan} from './setup.ts';

export const servicesOf = ({lb, services}: CiliumState): Table<Frontend> | undefined => lb ?? services;

/** From `inside` the cluster, a Service with a Local policy has a second entry. */
export function frontendFor(cilium: CiliumState, {protocol, dst, dport}: Header, inside: boolean, address = dst) {
  if (!hasPorts(protocol) || !dport) return undefined;
  const [table, key] = [servicesOf(cilium), {address, port: dport, protocol}];
  return (inside ? frontendAt(table, key, true) : undefined) ?? frontendAt(table, key);
}

/** The lb map has no entry for the packet. That proves nothing if the dump is missing or cut, unless it is for a pod. */
export function doubtMissingService(run: Run, mayBeNodePort: boolean): void {
  const {protocol, dst, dport} = run.header;
  const cilium = ciliumOf(run);
  const table = servicesOf(cilium);
  if (table?.whole || !hasPorts(protocol)) return;
  const identity = peerAt(cilium, dst)?.identity ?? Reserved.World;
  const {from, to} = nodePortsOf(run);
  const isNode = identity === Reserved.Host || isRemoteNode(identity);
  if (isNode ? mayBeNodePort && from <= (dport ?? 0) && (dport ?? 0) <= to : isOutside(identity))
    lacksMap(run, {map: 'lb', part: !!table});
}

export const nodePortsOf = (run: Pick<Run, 'node'>): {from: number; to: number} =>
  modeAt(run).nodePortRange?.value ?? {from: 30000, to: 32767};

type Backend = Slot & {readonly backend: {readonly address: Address; readonly port: number}};

/** A terminating backend is used only if no other is left. */
const poolOf = memo(({slots, count = Number.POSITIVE_INFINITY}: Frontend) => {
  const inUse = slots.filter((slot): slot is Backend => !!slot.backend && slot.slot <= count);
  const active = inUse.filter(({state = 'active'}) => state === 'active');
  const backends = active.length > 0 ? active : inUse.filter(({state}) => state === 'terminating');
  return {backends, positions: [...backends.keys()]};
});

function refuse(run: Run, frontend: Frontend, at: Balancer): void {
  const {noBackend} = modeAt(run);
  const rejects = noBackend ? noBackend.value === 'reject' : !olderThan(run, 15);
  const answer = at === 'socket' ? 'EPERM' : rejects ? 'icmp-port-unreachable' : undefined;
  if (!servicesOf(ciliumOf(run))?.whole) leaveOpen(run, {about: 'cilium-map', map: 'lb', part: true});
  drop(run, 'cilium-no-backend', {frontend, at, answer, evidence: [frontend.place]});
}

/** Translates the first packet, or drops it. If Envoy serves the frontend, the packet is left as it is. */
export function balance(run: Run, frontend: Frontend, at: Balancer, isDirect?: (backend: Address) => boolean): void {
  if (!ciliumOf(run).lb) assume(run, {about: 'cilium-intent'});
  if (frontend.flags.includes('l7-load-balancer')) {
    meet(run, {about: 'cilium-unmodelled', feature: 'l7-proxy', place: frontend.place});
    return;
  }
  const {backends, positions} = poolOf(frontend);
  if (backends.length === 0) {
    refuse(run, frontend, at);
    return;
  }
  const position = draw(run, positions, () => 1 / backends.length);
  const {backend, place} = backends[position];
  translate(run, {
    type: 'DNAT',
    by: 'map',
    after: {...run.header, dst: backend.address, dport: backend.port},
    place,
    path: [frontend.place, place],
    bpf: {role: 'service', at, frontend, turn: [position + 1, backends.length], direct: isDirect?.(backend.address)},
  });
  vetDestination(run);
}
