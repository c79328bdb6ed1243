// What WireGuard and IPsec share: the outer packet takes the place of the one inside, which may be a tunnel's, and gives it back.

import {type Address, familyOf, reversed} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import {Proto} from '../../base/protocols.ts';
import {isCipher} from '../../model/ciphers.ts';
import {entryByArrival} from '../../model/entries.ts';
import type {NodeState} from '../../model/node.ts';
import {CtState} from '../../model/rule.ts';
import {envelopeOf, guessOnce, type Run, record} from '../engine/run.ts';
import {outerCtView} from '../linux/tunnels.ts';
import {ctViewOf} from '../netfilter/ct-view.ts';
import type {Envelope, Header} from '../walk.ts';

export const isSealed = ({inner}: Run): boolean => isCipher(inner?.envelope.kind);

export const outerLength = (payload: number, protocol: number, peer: Address): number =>
  payload + (protocol === Proto.Udp ? 8 : 0) + (familyOf(peer) === 4 ? 20 : 40);

function isKeptOpen(node: NodeState, outer: Header): boolean {
  const ends = {...outer, sport: outer.sport ?? 0, dport: outer.dport ?? 0};
  const peers = node.wireguard?.flatMap(({port, peers}) => (port === outer.dport ? peers : [])) ?? [];
  return (
    peers.some(({keepsAlive, endpoint}) => keepsAlive && endpoint?.address === outer.src) ||
    !!entryByArrival(node, outer.protocol, reversed(ends))
  );
}

/** A carrier outlives the connections inside it, so conntrack may know it when the first packet of one comes. */
export function trackCarrier(run: Run): void {
  const {node, header, inner} = run;
  const question = {key: 'carrier', usually: isKeptOpen(node, header)};
  const isTracked = !!inner?.connection.flow || guessOnce(run, {about: 'carrier-tracked'}, question);
  // wg-quick saves the device's mark in the carrier's entry, so that rp_filter finds the way back.
  const mark = node.wireguard?.find(({port}) => port === header.dport)?.fwmark ?? 0;
  if (isTracked) run.connection = {...run.connection, state: CtState.Established, mark};
}

export function seal(run: Run, sealed: Envelope, device: string | undefined, evidence: readonly Place[]): void {
  const envelope = {...sealed, holds: envelopeOf(run)};
  const {header, connection} = run.inner ?? run;
  record(run, {kind: 'encrypt', device, envelope, evidence});
  Object.assign(run, {
    header: envelope.outer,
    connection: ctViewOf(envelope.outer),
    inner: {header, connection, envelope},
  });
  Object.assign(run, {iif: '', portIn: '', portOut: '', bridged: false, handledByIpvs: false, ipsec: {}});
}

export function unseal(run: Run, device: string | undefined, evidence: readonly Place[]): void {
  const [{inner}, envelope] = [run, envelopeOf(run)];
  if (!inner || !envelope) return;
  const {holds} = envelope;
  run.header = holds?.outer ?? inner.header;
  run.connection = holds ? outerCtView(holds, inner.connection) : inner.connection;
  run.inner = holds && {...inner, envelope: holds};
  run.handledByIpvs = false;
  record(run, {kind: 'decrypt', device, envelope, evidence});
}
