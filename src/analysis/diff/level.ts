// A dump that only one side has is no change. What it shows is made unknown on both.

import {FAMILIES, type Family, familyOf} from '../../base/address.ts';
import {runsCilium} from '../../model/cilium/role.ts';
import type {CiliumState} from '../../model/cilium/state.ts';
import type {Interface, NodeState} from '../../model/node.ts';
import {bridgesWithoutFlows} from '../../model/openflow/services.ts';
import {hasTable, isWholeTable, tableNames} from '../../model/route-table.ts';
import type {Table} from '../../model/rule.ts';
import {type Both, both, other, WHENS, type When} from './both.ts';
import {listenersOf, listsSockets} from './lines/sockets.ts';
import {mentions, twinOf} from './lines/tables.ts';

export type Subject =
  | ('node' | 'objects' | 'addresses' | 'routes' | 'routing rules' | 'settings' | 'neighbours' | 'fdb')
  | ('rules' | 'ipsets' | 'ipvs' | 'sockets' | 'former settings' | 'flows' | 'cilium');

/** What the side `when` shows and the other does not. `names` are those of tables or settings. */
export type OneSided = {
  readonly subject: Subject;
  readonly when: When;
  readonly node?: string;
  readonly names?: readonly string[];
};

/** The node without what its `partner` has no dump of. Undefined if there is no such thing. */
type Leveller = (node: NodeState, partner: NodeState) => {less: Partial<NodeState>; names?: string[]} | undefined;

const whole =
  (shows: (node: NodeState) => unknown, less: Partial<NodeState>): Leveller =>
  (node, partner) =>
    shows(node) && !shows(partner) ? {less} : undefined;

const routes: Leveller = (node, partner) => {
  const isShared = (table: string, family: Family): boolean =>
    isWholeTable(partner, table, family) || hasTable(partner, table, family);
  const tables = FAMILIES.flatMap(family => tableNames(node, family).map(table => ({table, family})));
  const names = tables.flatMap(({table, family}) => (isShared(table, family) ? [] : `IPv${family} ${table}`));
  if (names.length === 0) return undefined;
  const kept = node.routes?.filter(({table, prefix}) => isShared(table, familyOf(prefix.address)));
  const wholes = FAMILIES.flatMap(family =>
    ['all', ...tableNames(node, family)]
      .filter(table => isWholeTable(node, table, family) && isWholeTable(partner, table, family))
      .map(table => `${family} ${table}`),
  );
  const routesKnown = node.routesKnown === 'some' ? 'some' : partner.routesKnown;
  return {names, less: {routes: partner.routes && kept, routesKnown, wholeRouteTables: new Set(wholes)}};
};

const routingRules: Leveller = ({routingRules: own = []}, {routingRules: theirs}) => {
  const kept = own.filter(({family}) => theirs?.some(rule => !family || (rule.family ?? family) === family));
  return kept.length < own.length ? {less: {routingRules: theirs && kept}} : undefined;
};

/** `net.ipv4.conf.flannel/1.rp_filter` is of `flannel.1`. */
export function deviceOfSetting(name: string): string | undefined {
  const device = /^net\.ipv[46]\.(?:conf|neigh)\.([^.]+)\./.exec(name)?.[1];
  return device === 'all' || device === 'default' ? undefined : device?.replaceAll('/', '.');
}

const settings: Leveller = (node, partner) => {
  const devices = new Set([...partner.sysctls.keys()].map(deviceOfSetting));
  const isOfOwnDevice = (device: string | undefined): boolean => !!device && devices.size > 1 && !devices.has(device);
  const names = [...node.sysctls.keys()].filter(
    name =>
      !partner.sysctls.has(name) &&
      !isOfOwnDevice(deviceOfSetting(name)) &&
      !(name.startsWith('net.bridge.') && partner.bridgeNetfilterAbsent),
  );
  const knowsBridge =
    partner.bridgeNetfilterAbsent || [...partner.sysctls.keys()].some(name => /^net\.bridge/.test(name));
  if (names.length === 0 && (knowsBridge || !node.bridgeNetfilterAbsent)) return undefined;
  const sysctls = new Map(node.sysctls);
  for (const name of names) sysctls.delete(name);
  return {names, less: {sysctls, bridgeNetfilterAbsent: knowsBridge ? node.bridgeNetfilterAbsent : undefined}};
};

/** The partner's dumps would have shown the table, if it had one. */
function wouldShow(node: NodeState, {rules, collected}: NodeState, {backend, families}: Table): boolean {
  if (!families.every(family => rules.completeFamilies.includes(family))) return false;
  if (backend === 'nftables') return !!rules.showsNftables;
  const backendsOf = (tables: readonly Table[]) =>
    new Set(
      tables.flatMap(each => (each.backend !== 'nftables' && each.families[0] === families[0] ? each.backend : [])),
    );
  const theirs = backendsOf(rules.tables);
  if (backend === 'iptables-nft' && rules.showsNftables) return true;
  if (collected || theirs.has(backend)) return true;
  // `nft list ruleset` alone does not show the legacy back end, and each `iptables-save` shows only its own.
  return theirs.size === 0 ? !rules.showsNftables : backendsOf(node.rules.tables).size === 1;
}

const tables: Leveller = (node, partner) => {
  const {rules} = node;
  const lone = rules.tables.filter(table => !twinOf(table, node, partner) && !wouldShow(node, partner, table));
  if (lone.length === 0) return undefined;
  const completeFamilies = rules.completeFamilies.filter(family => partner.rules.completeFamilies.includes(family));
  const kept = rules.tables.filter(table => !lone.includes(table));
  const nameOf = ({backend, families, name}: Table): string =>
    `${families.length === 1 && families[0] === 6 ? backend.replace('ipt', 'ip6t') : backend} ${name}`;
  return {
    names: lone.map(nameOf),
    less: {rules: {...rules, tables: kept, completeFamilies, unread: partner.rules.unread}},
  };
};

/** Where no rule asks for a set, that there is none needs no dump. */
const ipsets: Leveller = ({rules}, partner) =>
  rules.ipsets.size > 0 &&
  partner.rules.ipsets.size === 0 &&
  partner.rules.tables.some(table => [...table.chains.values()].some(chain => mentions(chain, 'match-set')))
    ? {less: {rules: {...rules, ipsets: new Map()}}}
    : undefined;

/** Other dumps imply the devices that routes and tunnels use, but no address. */
const addresses: Leveller = (node, partner) => {
  if (!node.allAddressesKnown || partner.allAddressesKnown) return undefined;
  const implied = [...node.interfaces.values()].flatMap(({name, place}) => {
    const theirs = partner.interfaces.get(name);
    return theirs
      ? [
          [
            name,
            {name, place, kind: theirs.kind, tunnel: theirs.tunnel && {kind: theirs.tunnel.kind}, addresses: []},
          ] as [string, Interface],
        ]
      : [];
  });
  return {less: {interfaces: new Map(implied), allAddressesKnown: false}};
};

/** `ss -t` tells nothing of UDP, and without `-l` or `-a` nothing of listeners. */
const sockets: Leveller = (node, partner) => {
  const kept = listenersOf(node).filter(({protocol}) => listsSockets(partner, protocol));
  return kept.length < listenersOf(node).length ? {less: {sockets: kept}} : undefined;
};

/** A partner that is seen not to run Cilium lacks no dump. */
const ciliumMaps: Leveller = ({cilium}, partner) => {
  if (!cilium || (partner.allAddressesKnown && !runsCilium(partner))) return undefined;
  const theirs = partner.cilium;
  if (!theirs) return {less: {cilium: undefined}};
  const parts: [name: string, isLone: unknown, less: Partial<CiliumState>][] = [
    ['lb', cilium.lb && !theirs.lb, {lb: undefined}],
    ['ipcache', cilium.ipcache && !theirs.ipcache, {ipcache: undefined}],
    ['policy', cilium.policies.size > 0 && theirs.policies.size === 0, {policies: new Map()}],
    [
      'endpoint',
      cilium.endpoints.size > 0 && theirs.endpoints.size === 0,
      {endpoints: new Map(), endpointsKnown: false, localAddresses: undefined},
    ],
    [
      'status and config',
      cilium.status.size + cilium.config.size > 0 && theirs.status.size + theirs.config.size === 0,
      {status: new Map(), config: new Map()},
    ],
  ];
  const lone = parts.filter(([, isLone]) => isLone);
  if (lone.length === 0) return undefined;
  return {
    names: lone.map(([name]) => name),
    less: {cilium: Object.assign({}, cilium, ...lone.map(([, , less]) => less))},
  };
};

/** A partner that is seen not to run Open vSwitch lacks no dump. */
const flows: Leveller = ({ovs}, partner) => {
  if (!ovs) return undefined;
  if (!partner.ovs)
    return partner.allAddressesKnown && !bridgesWithoutFlows(partner) ? undefined : {less: {ovs: undefined}};
  const [names, bridges] = [[] as string[], new Map(ovs.bridges)];
  for (const bridge of ovs.bridges.values()) {
    const theirs = partner.ovs.bridges.get(bridge.name);
    const less = {
      ...(bridge.flowDump && !theirs?.flowDump && {flows: [], flowDump: undefined}),
      ...(bridge.groups.size > 0 &&
        !theirs?.groupsKnown &&
        !theirs?.groups.size && {groups: new Map(), groupsKnown: false}),
    };
    if (Object.keys(less).length === 0) continue;
    names.push(bridge.name);
    bridges.set(bridge.name, {...bridge, ...less});
  }
  return names.length > 0 ? {names, less: {ovs: {...ovs, bridges}}} : undefined;
};

const LEVELLERS: readonly (readonly [Subject, Leveller])[] = [
  ['addresses', addresses],
  ['routes', routes],
  ['routing rules', routingRules],
  ['settings', settings],
  ['neighbours', whole(node => node.neighbours, {neighbours: undefined, neighboursKnown: false})],
  ['fdb', whole(node => node.fdb, {fdb: undefined, fdbKnown: false})],
  ['rules', tables],
  ['ipsets', ipsets],
  ['ipvs', whole(node => node.ipvs, {ipvs: undefined})],
  ['sockets', sockets],
  ['cilium', ciliumMaps],
  ['flows', flows],
];

/** Both come from the same dumps, so what one lacks the change has made or removed. */
export function noteFormerSettings(pair: Both<NodeState>, oneSided: OneSided[]): Both<NodeState> {
  const names = [...pair[1].sysctls.keys()].filter(
    name => !pair[0].sysctls.has(name) && !(name.startsWith('net.bridge.') && pair[0].bridgeNetfilterAbsent),
  );
  if (names.length > 0) oneSided.push({subject: 'former settings', when: 1, node: pair[1].name, names});
  return pair;
}

export function level(pair: Both<NodeState>, oneSided: OneSided[]): Both<NodeState> {
  let nodes = pair;
  for (const [subject, leveller] of LEVELLERS) {
    const [uneven, found] = [nodes, both(when => leveller(nodes[when], nodes[other(when)]))];
    for (const when of WHENS)
      if (found[when]) oneSided.push({subject, when, node: pair[when].name, names: found[when].names});
    nodes = both(when => (found[when] ? {...uneven[when], ...found[when].less} : uneven[when]));
  }
  return nodes;
}
