// WireGuard's devices and IPsec's policies and states. No secret key is ever read into them.

import {type Address, type Endpoint, type Ends, familyOf, inRange, type Prefix} from '../base/address.ts';
import {memo} from '../base/maps.ts';
import type {Place} from '../base/problem.ts';
import {usualKind} from './devices.ts';
import type {NodeState} from './node.ts';

export type Cipher = 'wireguard' | 'esp';

export const ESP = 50;
export const IKE_PORTS: readonly number[] = [500, 4500];

export const isCipher = (kind: string | undefined): kind is Cipher => kind === 'wireguard' || kind === 'esp';

export type WireGuardPeer = {
  /** It only ties one node's peer to another's device, and is never shown. */
  publicKey?: string;
  endpoint?: Endpoint & {readonly place: Place};
  readonly allowed: {readonly prefix: Prefix; readonly place: Place}[];
  keepsAlive?: boolean;
  readonly place: Place;
};

export type WireGuardDevice = {
  readonly name: string;
  publicKey?: string;
  port?: number;
  fwmark?: number;
  readonly peers: WireGuardPeer[];
  /** `file`: its configuration, which lacks what it has learned since. `part`: lines are missing. */
  extent: 'whole' | 'file' | 'part';
  readonly place: Place;
};

export type Masked = {readonly value: number; readonly mask: number};

/** How IPsec wraps a packet. In a template of transport mode the addresses are empty: they are the packet's own. */
export type Association = {src: Address; dst: Address; protocol: number; mode: string; reqid: number; spi?: number};

export type XfrmPolicy = {
  readonly src: Prefix;
  readonly dst: Prefix;
  readonly protocol?: number;
  readonly sport?: number;
  readonly dport?: number;
  readonly device?: string;
  /** `socket` is one socket's own, such as those that let IKE itself pass. */
  direction: 'in' | 'out' | 'fwd' | 'socket';
  priority: number;
  blocks: boolean;
  mark?: Masked;
  interfaceId: number;
  readonly templates: (Association & {optional?: boolean})[];
  readonly place: Place;
};

export type XfrmState = Association & {
  /** For ESP in UDP. */
  ports?: {readonly sport: number; readonly dport: number};
  mark?: Masked;
  outputMark?: Masked;
  interfaceId: number;
  /** In bytes, where its algorithms are known: what it adds besides header and padding, and what it pads to. */
  trailer?: number;
  iv?: number;
  block?: number;
  readonly place: Place;
};

/** `whole`: what is not listed does not exist. */
export type Listing<Item> = {readonly all: Item[]; whole: boolean};

export const wireGuardOf = (node: NodeState, name: string | undefined): WireGuardDevice | undefined =>
  node.wireguard?.find(device => device.name === name);

/** What a device encrypts with, if it does. */
export function cipherOfDevice(node: NodeState, name: string | undefined): Cipher | undefined {
  const kind = name && (wireGuardOf(node, name) ? 'wireguard' : (node.interfaces.get(name)?.kind ?? usualKind(name)));
  if (kind === 'wireguard') return kind;
  return kind === 'xfrm' || kind === 'vti' || kind === 'vti6' ? 'esp' : undefined;
}

export const wireGuardNames = (node: NodeState): string[] =>
  [...node.interfaces.keys()].filter(name => cipherOfDevice(node, name) === 'wireguard');

export const holdsAddress = (prefix: Prefix, address: Address): boolean =>
  familyOf(prefix.address) === familyOf(address) && inRange(prefix, address);

/** Cryptokey routing: the longest prefix wins, and of two peers with the same one the later. */
export function peerFor(device: WireGuardDevice, address: Address): {peer: WireGuardPeer; place: Place} | undefined {
  let best: {peer: WireGuardPeer; place: Place; length: number} | undefined;
  for (const peer of device.peers)
    for (const {prefix, place} of peer.allowed)
      if (prefix.length >= (best?.length ?? 0) && holdsAddress(prefix, address))
        best = {peer, place, length: prefix.length};
  return best;
}

/** Where the first few peers' AllowedIPs stand. */
export const allowedLines = (peers: readonly WireGuardPeer[]): Place[] =>
  peers.slice(0, 4).map(({allowed, place}) => allowed[0]?.place ?? place);

export const fitsMark = (wanted: Masked | undefined, mark: number): boolean =>
  !wanted || (mark & wanted.mask) >>> 0 === wanted.value;

/** Of equal priority the older wins, and a dump lists the newest first. */
const inOrder = memo(({xfrmPolicies}: NodeState) =>
  (xfrmPolicies?.all ?? []).toReversed().sort((a, b) => a.priority - b.priority),
);

export type Selected = Ends & {readonly protocol: number};
/** Without a `mark`, policies for any mark count. */
export type Circumstance = {readonly mark?: number; readonly interfaceId?: number; readonly device?: string};

export function policyFor(
  node: NodeState,
  direction: XfrmPolicy['direction'],
  packet: Selected,
  {mark, interfaceId = 0, device}: Circumstance = {},
): XfrmPolicy | undefined {
  return inOrder(node).find(
    policy =>
      policy.direction === direction &&
      policy.interfaceId === interfaceId &&
      (mark === undefined || fitsMark(policy.mark, mark)) &&
      (policy.device ?? device) === (device ?? policy.device) &&
      (policy.protocol ?? packet.protocol) === packet.protocol &&
      (policy.sport ?? packet.sport) === packet.sport &&
      (policy.dport ?? packet.dport) === packet.dport &&
      holdsAddress(policy.dst, packet.dst) &&
      (policy.src.length === 0 || (packet.src !== '' && holdsAddress(policy.src, packet.src))),
  );
}

/** The template that encrypts or authenticates; compression beside it changes nothing that a rule sees. */
export const templateOf = (policy: XfrmPolicy | undefined): XfrmPolicy['templates'][number] | undefined =>
  policy?.blocks ? undefined : (policy?.templates.find(({protocol}) => protocol === ESP) ?? policy?.templates[0]);

/** The ends of the outer packet. A tunnel's ends stand in the first template, whichever that is. */
export function associationOf(policy: XfrmPolicy | undefined, {src, dst}: Ends): Association | undefined {
  const template = templateOf(policy);
  const tunnel = policy?.templates.find(({mode}) => mode !== 'transport');
  return (
    template && {...template, mode: tunnel?.mode ?? template.mode, src: tunnel?.src ?? src, dst: tunnel?.dst ?? dst}
  );
}

export const stateFor = (node: NodeState, wanted: Association, interfaceId = 0, mark?: number): XfrmState | undefined =>
  node.xfrmStates?.all.find(
    state =>
      state.dst === wanted.dst &&
      state.src === (wanted.src || state.src) &&
      state.protocol === wanted.protocol &&
      state.reqid === wanted.reqid &&
      state.interfaceId === interfaceId &&
      (mark === undefined || fitsMark(state.mark, mark)),
  );

const roundedUp = (bytes: number, block: number): number => Math.ceil(bytes / block) * block;
const WIREGUARD_HEADER_AND_TAG = 32;
const ESP_HEADER = 8;
/** The pad length and the next header. */
const ESP_TAIL = 2;
/** From no IV and a 64-bit check to a 16-byte IV, a whole block of padding and a 256-bit check. */
const ESP_ADDS = {least: 18, most: 73};

/** The least and the most bytes of payload that `length` bytes become. WireGuard does not pad past its MTU. */
export function sealedSize(cipher: Cipher, length: number, state?: XfrmState): readonly [number, number] {
  if (cipher === 'wireguard')
    return [length + WIREGUARD_HEADER_AND_TAG, roundedUp(length, 16) + WIREGUARD_HEADER_AND_TAG];
  const {iv, block, trailer} = state ?? {};
  if (iv === undefined || !block || trailer === undefined) return [length + ESP_ADDS.least, length + ESP_ADDS.most];
  const size = ESP_HEADER + iv + roundedUp(length + ESP_TAIL, block) + trailer;
  return [size, size];
}
