import {type Address, addressValue, familyOf} from '../../base/address.ts';
import {extended} from '../../base/extended.ts';
import type {Place} from '../../base/problem.ts';
import {groupType, selectAddress, subnetOf} from '../../model/addresses.ts';
import {isBridge, tunnelOf} from '../../model/devices.ts';
import type {Neighbour, NextHop, NodeState, Route} from '../../model/node.ts';
import {hasTable, isWholeTable, liveHops, longestMatch, tableNames} from '../../model/route-table.ts';
import {assume, draw, drop, leaveOpen, type Run, record, relyOn, type Way} from '../engine/run.ts';
import {isLocal} from './own-address.ts';
import {hasTos, type Policy, type Query, rulesOf, selects, showsRules} from './routing-rules.ts';
import {tableOfVrf, vrfOf, vrfOfSender, vrfsWith} from './vrf.ts';

/** `type` is that of a route, `none` if there is none, or `unknown`. */
export type Lookup = {
  readonly type: string;
  readonly route?: Route;
  /** Those of its next hops that can be taken. */
  readonly hops?: readonly NextHop[];
  readonly rule?: Place;
  readonly device?: string;
  readonly via?: Address;
  /** A table that no dump shows in full may hold a better route. */
  readonly assumed?: boolean;
};

const REFUSING = ['blackhole', 'unreachable', 'prohibit'];
const USUAL_TABLES = ['local', 'main', 'default'];

/** The addresses of a VRF are in its own table, and all others in the table `local`. */
function lookUpOwn(run: Run, address: Address, vrf: string | undefined): Lookup | undefined {
  const owners = vrfsWith(run.node, address);
  const isOwn = (): boolean => (owners.length > 0 ? owners.includes(vrf) : !vrf && isLocal(run, address));
  const type = groupType(run.node, address) ?? (isOwn() ? 'local' : undefined);
  return type ? {type} : undefined;
}

function lookUpTable(run: Run, rule: Policy, table: string, query: Query): Lookup | undefined {
  const {header, stops, ignoresLinks, prefers} = query;
  const route = longestMatch(run.node, table, header.dst, {
    src: header.src,
    hasTos: tos => hasTos(run, header, tos),
    ignoresLinks,
    prefers,
  });
  if (!route) return undefined;
  relyOn(run, route);
  // A route that refuses the packet ends the lookup before it can be suppressed.
  const suppressed = !REFUSING.includes(route.type) && route.prefix.length <= (rule.suppressPrefixLength ?? -1);
  if (!stops && (suppressed || route.type === 'throw')) return undefined;
  return {
    type: route.type,
    route,
    hops: liveHops(route, ignoresLinks),
    rule: USUAL_TABLES.includes(table) ? undefined : rule.place,
  };
}

/** The kernel's fib_lookup. */
export function lookUp(run: Run, query: Query): Lookup {
  const {node} = run;
  const {header, vrf} = query;
  const {dst} = header;
  const family = familyOf(dst);
  let assumed = assumesRules(run, query);
  let resumeAt = 0;
  for (const rule of rulesOf(node, family)) {
    if (rule.priority < resumeAt || rule.action === 'nop' || !selects(run, rule, query)) continue;
    relyOn(run, rule);
    if (rule.action === 'goto') {
      resumeAt = Number(rule.target);
      continue;
    }
    if (rule.action !== 'lookup') return {type: rule.action, rule: rule.place, assumed};
    const table = rule.forVrf && vrf ? tableOfVrf(node, vrf, family) : (rule.target ?? 'main');
    const own = table === 'local' || rule.forVrf ? lookUpOwn(run, dst, rule.forVrf ? vrf : undefined) : undefined;
    if (own) return own;
    if (table === 'local') continue;
    const found = lookUpTable(run, rule, table, query);
    const isForOneHost = found?.route && found.route.prefix.low === found.route.prefix.high;
    const isCut = table !== 'default' && !isWholeTable(node, table, family);
    assumed ||= isCut && !isForOneHost;
    if (found) return extended(found, {assumed});
    if (isCut && rule.forVrf) return guessRoute(node, dst, vrf);
    if (isCut && table !== 'main' && rule.place)
      assume(run, {about: 'cut-table', table, rule: rule.place, hasRoutes: hasTable(node, table, family)});
  }
  return !assumed && hasTable(node, 'main', family) ? {type: 'none'} : guessRoute(node, dst, vrf);
}

/** Tables of their own are of no use without routing rules, which the dumps may lack. */
function assumesRules(run: Run, {header, vrf}: Query): boolean {
  const {node} = run;
  const family = familyOf(header.dst);
  if (vrf || showsRules(node, family)) return false;
  const table = tableNames(node, family).find(name => !USUAL_TABLES.includes(name));
  if (table) assume(run, {about: 'unused-table', table, family});
  return table !== undefined;
}

/** What the other dumps imply, where the routes are not shown. */
function guessRoute(node: NodeState, dst: Address, vrf: string | undefined): Lookup {
  const device = subnetOf(node, dst)?.device.name;
  if (device && vrfOf(node, device) === vrf) return {type: 'unicast', device};
  const peer = tunnelNeighbourFor(node, dst);
  return peer ? {type: 'unicast', device: peer.device, via: peer.address} : {type: 'unknown'};
}

/** An overlay has a static neighbour in the subnet of each other node, and those are as large as the node's own. */
function tunnelNeighbourFor(node: NodeState, dst: Address): Neighbour | undefined {
  const bridges = [...node.interfaces.values()].filter(({name}) => isBridge(node, name));
  const sizes = bridges
    .flatMap(({addresses}) => addresses)
    .flatMap(({scope, prefix}) =>
      scope === 'global' && familyOf(prefix.address) === familyOf(dst) ? prefix.high - prefix.low : [],
    );
  return node.neighbours?.find(
    ({address, device, state}) =>
      state === 'PERMANENT' &&
      tunnelOf(node, device) &&
      sizes.some(hostBits => (addressValue(address) | hostBits) === (addressValue(dst) | hostBits)),
  );
}

/** The route that an answer to the packet would take. */
export function lookUpReverse(run: Run, mark: number, manner: Partial<Query> = {}): Lookup {
  const {src, dst, sport, dport} = run.header;
  const header = {...run.header, src: dst, dst: src, sport: dport, dport: sport};
  return lookUp(run, {header, mark, iif: 'lo', vrf: vrfOf(run.node, run.iif), ...manner});
}

export const devicesOf = ({hops, device}: Lookup): (string | undefined)[] => hops?.map(hop => hop.device) ?? [device];

/** Whether a route leaves by the device, or by a port of the VRF, that the packet came in by. */
export const leadsBack = ({node, iif}: Run, back: Lookup): boolean =>
  devicesOf(back).some(device => device === iif || (iif !== undefined && vrfOf(node, device) === iif));

/** It says nothing of the address: any route that the dumps leave out would be better. */
export const isLastResort = ({assumed, route}: Lookup): boolean => !!assumed && route?.prefix.length === 0;

export const endsHere = ({type}: Lookup): boolean => ['local', 'broadcast', 'multicast', 'anycast'].includes(type);

function wayOf(run: Run, found: Lookup): Way {
  const {route, hops = [], rule, assumed} = found;
  if (endsHere(found)) return {local: true, route, rule};
  if (hops.length === 0) return {local: false, route, device: found.device, via: found.via};
  const total = hops.reduce((sum, hop) => sum + hop.weight, 0);
  const hop = draw(run, hops, ({weight}) => (total ? weight / total : 1 / hops.length));
  return {local: false, route, rule, hop, device: hop.device, via: hop.via, assumed};
}

/** Sets the packet on the way that a lookup found, or drops it and returns false. */
export function follow(run: Run, found: Lookup, address: Address): boolean {
  const {node} = run;
  if (found.type === 'none' || REFUSING.includes(found.type)) {
    const none = found.type === 'none';
    if (found.assumed) leaveOpen(run, {about: 'no-better-route', address});
    drop(run, 'no-route', {
      answer: found.type === 'blackhole' ? undefined : `icmp-${none ? 'net-unreachable' : found.type}`,
      evidence: [found.route?.place, found.rule].filter(place => place !== undefined),
      address,
      type: none ? undefined : found.type,
    });
    return false;
  }
  if (found.type === 'unknown') assume(run, {about: 'unknown-route', address});
  else if (found.via) assume(run, {about: 'implied-route', address, via: found.via, device: found.device});
  else if (found.route?.nextHops.length === 0 && !endsHere(found)) assume(run, {about: 'unknown-next-hop', address});
  else if (found.route && isLastResort(found) && !isWholeTable(node, found.route.table, familyOf(address)))
    leaveOpen(run, {about: 'only-default-route', address});
  run.way = wayOf(run, found);
  record(run, {kind: 'route', ...run.way, vrf: vrfOf(node, run.way.device)});
  return true;
}

/** Routes a packet that the node itself sends, to its destination or to another address. */
export function routeOutput(run: Run, dst = run.header.dst): boolean {
  const {node, header, mark} = run;
  const vrf = vrfOfSender(node, header.src);
  if (vrf) assume(run, {about: 'in-vrf', vrf, sender: header.src});
  return follow(run, lookUp(run, {header: {...header, dst}, mark, iif: 'lo', vrf, hasSocket: !run.inner}), dst);
}

/** The source that the node gives to a packet of its own, once that is routed. Empty if no dump tells. */
export function sourceFor({node, way, header}: Run): Address {
  if (way.local) return header.dst;
  return way.route?.source ?? selectAddress(node, way.device, header.dst, way.via)?.address ?? '';
}
