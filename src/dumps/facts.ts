// What two dumps of one node can differ in, and what becomes of it then. Counters, states and order are no facts.

import {familyOf, formatPrefix, type Prefix, parseAddress} from '../base/address.ts';
import type {Place} from '../base/problem.ts';
import type {FdbEntry, Interface, Neighbour, NodeState, Route, RoutingRule, VirtualService} from '../model/node.ts';
import {CILIUM_SUBJECTS} from './cilium/facts.ts';
import {wgConf, wgDump, wgShow} from './cipher/wireguard.ts';
import {xfrmPolicy} from './cipher/xfrm.ts';
import type {Dialect} from './dialect.ts';
import {ADDRESS_DIALECTS} from './dialects.ts';
import type {StateDump} from './dump.ts';
import {bridgeFdb} from './linux/bridge-fdb.ts';
import {ipRoute} from './linux/ip-route.ts';
import {ipRule} from './linux/ip-rule.ts';
import {ipvsadm, serviceKey} from './linux/ipvsadm.ts';
import {arp, ipNeigh} from './linux/neighbours.ts';
import {routeTable} from './linux/route-table.ts';
import {sysctl} from './linux/sysctl.ts';

export type Fact = {
  readonly key: string;
  /** Undefined where the dump does not show it. */
  readonly value?: string;
  /** What is in doubt if the fact is. */
  readonly thing: string;
  /** A whole dump that has facts of this scope has them all. */
  readonly scope?: string;
  readonly place: Place;
};

export type Subject = {
  readonly name: string;
  /** In the order of reading. */
  readonly dialects: readonly Dialect[];
  readonly outcome: 'used' | 'unknown';
  readonly isCompared?: (dump: StateDump) => boolean;
  /** Of a node that holds this dump alone. */
  readonly facts: (node: NodeState, dump: StateDump) => Fact[];
  /** The scope of all its facts, if they have but one. An empty dump then says that there are none. */
  readonly scope?: string;
  readonly showsAll?: (node: NodeState, dump: StateDump) => boolean;
  readonly settle: (node: NodeState, disputed: ReadonlyMap<string, Place>) => void;
};

const valued = (key: string, value: unknown, place: Place): Fact[] =>
  value === undefined ? [] : [{key, thing: key, value: String(value), place}];

/** A fact that has no value: it is there or not. */
const present = (key: string, scope: unknown, place: Place): Fact => ({key, thing: key, scope: `${scope}`, place});

const addressKey = ({name}: Interface, {address, length}: Prefix): string => `${name} ${address}/${length}`;
const DEVICE_FIELDS = ['mac', 'mtu', 'up', 'master'] as const;

const addresses: Subject = {
  name: 'the list of devices and addresses',
  dialects: ADDRESS_DIALECTS,
  outcome: 'unknown',
  facts: node =>
    [...node.interfaces.values()].flatMap(device => [
      ...DEVICE_FIELDS.flatMap(field => valued(`${device.name} ${field}`, device[field], device.place)),
      ...valued(`${device.name} hairpin`, device.hairpin?.on, device.hairpin?.place ?? device.place),
      ...device.addresses.map(({prefix, place}) =>
        present(addressKey(device, prefix), familyOf(prefix.address), place),
      ),
    ]),
  showsAll: (node, {excerpt}) => node.allAddressesKnown && !excerpt.command?.includes('up'),
  settle(node, disputed) {
    for (const device of disputed.size > 0 ? node.interfaces.values() : []) {
      for (const field of [...DEVICE_FIELDS, 'hairpin'] as const)
        if (disputed.has(`${device.name} ${field}`)) device[field] = undefined;
      const all = device.addresses.splice(0);
      for (const each of all) if (!disputed.has(addressKey(device, each.prefix))) device.addresses.push(each);
      if (device.addresses.length < all.length) node.allAddressesKnown = false;
    }
  },
};

const destinationOf = ({table, prefix}: Route): string => `${table} ${formatPrefix(prefix)}`;
const hasNamedHop = ({nextHops}: Route): boolean => nextHops.some(({via}) => via && !parseAddress(via));

/** `route` shows only the first hop, not always the metric, and IPv6 routes of all tables as one. */
function routeFacts(route: Route, isExact: boolean): Fact[] {
  const {table, prefix, type, nextHops, metric, place} = route;
  const [thing, family] = [destinationOf(route), familyOf(prefix.address)];
  const hops = nextHops.map(({via, device}) => `${via} ${device}`);
  const rough = {key: `${thing} ${type === 'unicast' && hops[0]}`, thing, scope: `rough ${table}`, place};
  const value = `${type} ${hops.toSorted()} ${route.source} ${route.mtu}`;
  // The routes of several devices may share a prefix and a metric, as fe80::/64 does.
  const key = `${thing} metric ${metric}${nextHops[0]?.via ? '' : ` ${nextHops[0]?.device}`}`;
  const exact = {key, value, thing, scope: `${table} ${family}`, place};
  return [...(family === 4 && !hasNamedHop(route) ? [rough] : []), ...(isExact ? [exact] : [])];
}

const routes: Subject = {
  name: 'the routing table',
  dialects: [ipRoute, routeTable],
  outcome: 'used',
  // `ip route get` prints the result of a lookup, which is no route of the table.
  isCompared: ({excerpt: {command = [], lines}}) =>
    !command.some(word => word === 'get' || word === 'g') && !lines.some(line => /^\s*cache\b| uid \d/.test(line)),
  facts: (node, {dialect}) => node.routes?.flatMap(route => routeFacts(route, dialect === ipRoute)) ?? [],
  showsAll: ({routes = [], routesKnown}, {excerpt: {command = []}}) =>
    (routesKnown !== 'some' || command.at(-2) === 'table') && !routes.some(hasNamedHop),
  settle(node, disputed) {
    for (const route of disputed.size > 0 ? (node.routes ?? []) : [])
      route.disputedBy = disputed.get(destinationOf(route));
  },
};

const ruleKey = ({place, family, disputedBy, from, to, ...rest}: RoutingRule): string =>
  JSON.stringify([family, from && formatPrefix(from), to && formatPrefix(to), rest]);

const routingRules: Subject = {
  name: 'the list of routing rules',
  dialects: [ipRule],
  outcome: 'used',
  facts: node => node.routingRules?.map(rule => present(ruleKey(rule), rule.family, rule.place)) ?? [],
  showsAll: () => true,
  settle(node, disputed) {
    const distinct = new Map<string, RoutingRule>();
    for (const rule of node.routingRules ?? []) {
      const key = ruleKey(rule);
      if (disputed.has(key)) rule.disputedBy = disputed.get(key);
      if (!distinct.has(key)) distinct.set(key, rule);
    }
    node.routingRules &&= [...distinct.values()].sort((a, b) => a.priority - b.priority);
  },
};

const settings: Subject = {
  name: 'a sysctl',
  dialects: [sysctl],
  outcome: 'unknown',
  facts: node =>
    [...node.sysctls].flatMap(([name, {value, place}]) =>
      name.endsWith('_count') ? [] : valued(name, value.replace(/\s+/g, ' '), place),
    ),
  settle(node, disputed) {
    for (const name of disputed.keys()) node.sysctls.delete(name);
  },
};

const hasNames = ({named, servers}: VirtualService): boolean =>
  named || servers.some(({address}) => !parseAddress(address));

const virtualServices: Subject = {
  name: 'the IPVS table',
  dialects: [ipvsadm],
  outcome: 'used',
  isCompared: ({excerpt: {lines}}) => lines.length > 3 || !lines.some(line => line.includes('Timeout (')),
  facts: node =>
    (node.ipvs ?? [])
      .filter(service => !hasNames(service))
      .flatMap(service => {
        const thing = serviceKey(service);
        // --stats shows neither scheduler, method nor weight.
        const shown = (value: string): string | undefined => (service.scheduler === 'unknown' ? undefined : value);
        const fact = (key: string, value: string, place: Place) => ({
          key,
          value: shown(value),
          thing,
          scope: 'all',
          place,
        });
        return [
          fact(thing, `${service.scheduler} ${service.persistentSeconds !== undefined}`, service.place),
          ...service.servers.map(({address, port, method, weight, place}) =>
            fact(`${thing} ${address} ${port}`, `${method} ${weight}`, place),
          ),
        ];
      }),
  scope: 'all',
  showsAll: node => !node.ipvsPartial && !node.ipvs?.some(hasNames),
  settle(node, disputed) {
    if (disputed.size === 0) return;
    node.ipvsPartial = true;
    for (const service of node.ipvs ?? []) service.disputedBy = disputed.get(serviceKey(service));
  },
};

const neighbourName = ({address, device}: Neighbour): string => `${address} ${device}`;
const entryName = ({mac, device}: FdbEntry): string => `${mac} ${device}`;
const FLOOD = '00:00:00:00:00:00';

/** Entries come and go by themselves, so only two answers for one entry are a difference. */
const neighbours: Subject = {
  name: 'a neighbour entry',
  dialects: [ipNeigh, arp],
  outcome: 'unknown',
  facts: node => node.neighbours?.flatMap(each => valued(neighbourName(each), each.mac, each.place)) ?? [],
  settle(node, disputed) {
    if (disputed.size === 0) return;
    node.neighboursKnown = false;
    node.neighbours = node.neighbours?.filter(each => !disputed.has(neighbourName(each)));
  },
};

const forwardingEntries: Subject = {
  name: 'a forwarding entry',
  dialects: [bridgeFdb],
  outcome: 'unknown',
  facts: node =>
    node.fdb?.flatMap(each => (each.mac === FLOOD ? [] : valued(entryName(each), each.remote, each.place))) ?? [],
  settle(node, disputed) {
    if (disputed.size === 0) return;
    node.fdbKnown = false;
    node.fdb = node.fdb?.filter(each => !disputed.has(entryName(each)));
  },
};

/** Endpoints move by themselves, and a file need not name its port. */
const allowedIps: Subject = {
  name: "WireGuard's list of AllowedIPs",
  dialects: [wgDump, wgShow, wgConf],
  outcome: 'used',
  facts: ({wireguard = []}) =>
    wireguard.flatMap(({name, peers}) =>
      peers.flatMap(({allowed}) =>
        allowed.map(({prefix, place}) => ({...present(`${name} ${formatPrefix(prefix)}`, name, place), thing: name})),
      ),
    ),
  showsAll: ({wireguard = []}) => wireguard.every(({extent}) => extent !== 'part'),
  settle({wireguard = []}, disputed) {
    for (const device of wireguard) if (disputed.has(device.name)) device.extent = 'part';
  },
};

const ipsecPolicies: Subject = {
  name: 'the list of IPsec policies',
  dialects: [xfrmPolicy],
  outcome: 'used',
  facts: ({xfrmPolicies}) =>
    (xfrmPolicies?.all ?? []).map(({direction, src, dst, blocks, place}) =>
      present(`${direction} ${formatPrefix(src)} ${formatPrefix(dst)} ${blocks}`, 'all', place),
    ),
  scope: 'all',
  showsAll: ({xfrmPolicies}) => !!xfrmPolicies?.whole,
  settle({xfrmPolicies}, disputed) {
    if (xfrmPolicies && disputed.size > 0) xfrmPolicies.whole = false;
  },
};

export const SUBJECTS = [
  allowedIps,
  ipsecPolicies,
  addresses,
  routes,
  routingRules,
  settings,
  virtualServices,
  neighbours,
  forwardingEntries,
  ...CILIUM_SUBJECTS,
];
