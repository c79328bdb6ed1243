// Which frames and connections are the encrypted side of a tunnel.

import type {Ends} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import {DNS_PORT, Proto} from '../../base/protocols.ts';
import type {Glimpse} from '../../correlate/frame-index.ts';
import {bestSeen, NONE, type Summary, type Traffic} from '../../correlate/traffic.ts';
import {hasAddress} from '../../model/addresses.ts';
import {type Cipher, cipherOfDevice, ESP, wireGuardNames, wireGuardOf} from '../../model/ciphers.ts';

/** `upkeep` is whatever else passes between the same ports: keepalives, cookies, IKE. */
export type Message = {readonly cipher: Cipher; readonly type: 'data' | 'initiation' | 'response' | 'upkeep'};

type Seen = Pick<Glimpse, 'protocol' | 'sport' | 'dport' | 'payload' | 'start'>;

const USUAL_PORTS = {wireguard: 51820, esp: 4500};
/** A message of WireGuard begins with its type and a zero. Without those bytes, the two handshakes have sizes of their own. */
const HANDSHAKES = [
  {type: 'initiation', start: 0x0100, payload: 148},
  {type: 'response', start: 0x0200, payload: 92},
] as const;
const WIREGUARD_DATA = 0x0400;
const KEEPALIVE_BYTES = 32;

const portsOf = memo(({topology, points}: Traffic) => {
  const nodes = [...topology.cluster.nodes.values()];
  const hasWireGuard =
    nodes.some(node => wireGuardNames(node).length > 0) ||
    points.some(point => cipherOfDevice(topology.stateOf(point.node), point.interface) === 'wireguard');
  const own = nodes.flatMap(({wireguard = []}) => wireguard.flatMap(({port}) => port ?? []));
  const encapsulating = nodes.flatMap(({xfrmStates}) => xfrmStates?.all.flatMap(({ports}) => ports?.dport ?? []) ?? []);
  return {
    hasWireGuard,
    wireguard: new Set<number | null>([USUAL_PORTS.wireguard, ...own]),
    esp: new Set<number | null>([USUAL_PORTS.esp, ...encapsulating]),
  };
});

export function messageOf(traffic: Traffic, {protocol, sport, dport, payload, start}: Seen): Message | undefined {
  if (protocol === ESP) return {cipher: 'esp', type: 'data'};
  if (protocol !== Proto.Udp) return undefined;
  const ports = portsOf(traffic);
  const isOn = (cipher: Cipher): boolean => ports[cipher].has(sport) || ports[cipher].has(dport);
  // RFC 3948: IKE has zeros in the place of the SPI, and a keepalive is one byte.
  if (isOn('esp')) return {cipher: 'esp', type: start === 0 || payload === 1 ? 'upkeep' : 'data'};
  const isKnown = isOn('wireguard');
  if (!isKnown && (!ports.hasWireGuard || start === null || sport === DNS_PORT || dport === DNS_PORT)) return undefined;
  const handshake = HANDSHAKES.find(each => each.payload === payload && each.start === (start ?? each.start));
  if (handshake) return {cipher: 'wireguard', type: handshake.type};
  if ((start ?? WIREGUARD_DATA) !== WIREGUARD_DATA) return isKnown ? {cipher: 'wireguard', type: 'upkeep'} : undefined;
  return {cipher: 'wireguard', type: payload === KEEPALIVE_BYTES ? 'upkeep' : 'data'};
}

/** The same for both directions of a tunnel. */
export const tunnelKey = (cipher: Cipher, {src, dst}: Pick<Ends, 'src' | 'dst'>): string =>
  `${cipher} ${[src, dst].sort()}`;

/** `keys` has one for each pair of addresses that it was seen with, as NAT may change them. `ends` are the nodes that have one. */
export type Carrier = {
  readonly cipher: Cipher;
  readonly keys: readonly string[];
  readonly nodes: readonly string[];
  readonly ends: readonly string[];
};

function carrierOf(traffic: Traffic, {protocol, client, server}: Summary): Carrier | undefined {
  if (protocol !== ESP && protocol !== Proto.Udp) return undefined;
  const [ports, first] = [portsOf(traffic), client.first === NONE ? server.first : client.first];
  const isUsual = (_: string, port: number): boolean => ports.esp.has(port) || ports.wireguard.has(port);
  if (protocol === Proto.Udp && !ports.hasWireGuard && !traffic.hasEnd(first, isUsual)) return undefined;
  const seen = [first, bestSeen(client), bestSeen(server)].flatMap(packet => traffic.sightings(packet));
  const cipher = seen[0] && messageOf(traffic, {...seen[0], start: seen[0].seq})?.cipher;
  const nodes = seen.map(({point}) => point.node);
  const ends = nodes.filter((node, at) =>
    [seen[at].src, seen[at].dst].some(address => hasAddress(traffic.topology.stateOf(node), address)),
  );
  return cipher && {cipher, keys: seen.map(hop => tunnelKey(cipher, hop)), nodes, ends};
}

/** By the id of their connection. */
export const carriersIn = memo((traffic: Traffic): ReadonlyMap<number, Carrier> => {
  const carriers = new Map<number, Carrier>();
  for (const summary of traffic.summaries) {
    const carrier = carrierOf(traffic, summary);
    if (carrier) carriers.set(summary.id, carrier);
  }
  return carriers;
});

export const hasCiphers = memo(
  (traffic: Traffic): boolean =>
    portsOf(traffic).hasWireGuard ||
    carriersIn(traffic).size > 0 ||
    [...traffic.topology.cluster.nodes.values()].some(node => node.xfrmPolicies?.all.length),
);

/** The commands that would show how a node encrypts what it is seen to. */
export function missingCipherDumps(traffic: Traffic, name: string): string[] {
  const node = traffic.topology.stateOf(name);
  const endsEsp = [...carriersIn(traffic).values()].some(({cipher, ends}) => cipher === 'esp' && ends.includes(name));
  return [
    ...(wireGuardNames(node).some(device => !wireGuardOf(node, device)) ? ['wg show'] : []),
    ...(endsEsp && !node.xfrmPolicies ? ['ip xfrm policy'] : []),
    ...(endsEsp && !node.xfrmStates ? ['ip xfrm state list nokeys'] : []),
  ];
}
