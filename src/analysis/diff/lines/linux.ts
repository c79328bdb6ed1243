// Devices, addresses and routes.

import {type Address, addressValue, familyOf, formatPrefix, type Prefix} from '../../../base/address.ts';
import {memo} from '../../../base/maps.ts';
import {headerOnArrival} from '../../../dataplane/steps.ts';
import type {Walk} from '../../../dataplane/walk.ts';
import {tunnelOf} from '../../../model/devices.ts';
import type {Interface, NodeState, Route, RoutingRule} from '../../../model/node.ts';
import {hasTable, isWholeTable} from '../../../model/route-table.ts';
import {type Both, both, other, type When} from '../both.ts';
import type {Dice} from '../dice.ts';
import {type Aim, need} from '../needs.ts';
import {crosses, joined, type Line, type LineSource, type Lister, unmatched} from './line.ts';
import {settings} from './settings.ts';

const addressesOn = memo((walk: Walk): bigint[] => {
  const outer = walk.steps.flatMap(step => ('envelope' in step && step.envelope ? step.envelope.outer : []));
  return [headerOnArrival(walk), walk.header, ...outer].flatMap(({src, dst}) =>
    [src, dst].filter(Boolean).map(addressValue),
  );
});

const concerns =
  ({low, high}: Prefix) =>
  (walk: Walk) =>
    addressesOn(walk).some(value => value >= low && value <= high);

const through = (device: string | undefined) => (dice: Dice) => need(dice.oneIn(2) ? 'iif' : 'oif', device);

function aimAtRoutingRule({family, not, from, to, iif, protocol, tos, sport, dport}: RoutingRule): Aim {
  const entrance = iif === 'lo' ? need('saddrType', 'local') : need('iif', iif);
  const selectors = [need('saddr', from), need('daddr', to), entrance, need('protocol', protocol), need('tos', tos)];
  const all = [...selectors, need('sport', sport), need('dport', dport)].flat();
  return [...need('family', family), ...(not ? all.slice(0, 1).map(each => ({...each, negated: true})) : all)];
}

function aimAtRoute({routingRules = []}: NodeState, {prefix, from, tos, table}: Route, dice: Dice): Aim {
  const rules = routingRules.filter(({target}) => target === table);
  const way = rules.length > 0 ? aimAtRoutingRule(dice.pick(rules)) : [];
  return [...need('daddr', prefix), ...need('saddr', from), ...need('tos', tos), ...way];
}

/** The kernel makes these for each device and address, which have lines of their own. */
const isImplied = ({type, table, prefix}: Route): boolean =>
  type === 'multicast' || prefix.address.startsWith('fe80:') || (table === 'local' && prefix.low === prefix.high);

/** As `ip` prints options. */
const worded = (options: object): string =>
  Object.entries(options)
    .filter(([, value]) => value)
    .flat()
    .join(' ');

const routes: Lister = (node, partner) =>
  (node.routes ?? []).flatMap(route => {
    const {table, prefix, type, nextHops, source, metric, preference, from, tos, mtu, place} = route;
    const family = familyOf(prefix.address);
    if (isImplied(route) || (hasTable(partner, table, family) && !isWholeTable(partner, table, family))) return [];
    const hops = nextHops.map(({via, device, weight, dead, encap}) =>
      worded({via, dev: device, weight: nextHops.length > 1 && weight, dead, encap}),
    );
    const more = worded({
      table: table !== 'main' && table,
      src: source,
      metric,
      pref: preference,
      from: from && formatPrefix(from),
      tos,
      mtu,
    });
    const key = [type !== 'unicast' && type, formatPrefix(prefix), ...hops.sort(), more].filter(Boolean);
    const aim = (dice: Dice) => [
      ...aimAtRoute(node, route, dice),
      ...need('length', mtu && dice.oneIn(2) ? mtu + 1 : undefined),
    ];
    return {
      place,
      list: `routes ${table}`,
      key: key.join(' '),
      device: nextHops[0]?.device,
      aim,
      bearsOn: concerns(prefix),
    };
  });

const routingRules: Lister = node =>
  (node.routingRules ?? []).map(rule => {
    const {place, disputedBy, from, to, ...rest} = rule;
    const key = `${worded({from: from && formatPrefix(from), to: to && formatPrefix(to)})} ${JSON.stringify(rest)}`;
    const bearsOn = (walk: Walk): boolean => [from, to].every(prefix => !prefix || rule.not || concerns(prefix)(walk));
    return {place, list: 'routing rules', key, device: rule.iif, aim: () => aimAtRoutingRule(rule), bearsOn};
  });

type Feature = (device: Interface) => {value: unknown; place?: Line['place']};

const portOption =
  (name: 'isolated' | 'locked' | 'unflooded'): Feature =>
  ({bridgePort}) => ({value: bridgePort && !!bridgePort[name]?.on, place: bridgePort?.[name]?.place});

const FEATURES: Readonly<Record<string, Feature>> = {
  up: ({up}) => ({value: up}),
  carrier: ({carrier}) => ({value: carrier}),
  master: ({master, mtu}) => ({value: master ?? (mtu && 'none')}),
  hairpin: ({hairpin}) => ({value: hairpin?.on, place: hairpin?.place}),
  state: ({bridgePort}) => bridgePort?.state ?? {value: undefined},
  isolated: portOption('isolated'),
  locked: portOption('locked'),
  unflooded: portOption('unflooded'),
  nf_call_iptables: ({callsNetfilter}) => ({value: callsNetfilter?.[4].on, place: callsNetfilter?.[4].place}),
  nf_call_ip6tables: ({callsNetfilter}) => ({value: callsNetfilter?.[6].on, place: callsNetfilter?.[6].place}),
  tunnel: ({tunnel}) => ({
    value: tunnel?.vni === undefined ? undefined : worded(tunnel),
  }),
  // Other nodes address their tunnel packets to it.
  MAC: ({tunnel, mac}) => ({value: tunnel && mac}),
};

const devices: Lister = (node, partner) =>
  [...node.interfaces.values()].flatMap(device => {
    const {name, place, mtu = 0} = device;
    const twin = partner.interfaces.get(name);
    const common = {list: 'devices', device: name, aim: through(name), bearsOn: crosses(name)};
    if (!twin) return partner.allAddressesKnown ? {...common, place, key: name} : [];
    const features = Object.entries(FEATURES).flatMap(([feature, read]): Line | [] => {
      const {value, place: own = place} = read(device);
      const key = `${name}: ${feature} ${typeof value === 'boolean' ? (value ? 'on' : 'off') : value}`;
      return value === undefined || read(twin).value === undefined ? [] : {...common, place: own, key, text: key};
    });
    const size = Math.min(mtu, twin.mtu ?? 0);
    const aim = (): Aim => [...need('length', size + 1), ...need('oif', name), ...need('saddrType', 'local', true)];
    return size > 0
      ? [...features, {...common, place, key: `${name} mtu ${mtu}`, text: `${name}: mtu ${mtu}`, aim}]
      : features;
  });

const addresses: Lister = (node, partner) =>
  [...(partner.allAddressesKnown ? node.interfaces.values() : [])].flatMap(({name, addresses}) =>
    addresses
      .filter(({scope}) => scope !== 'link')
      .map(({prefix, place}) => ({
        place,
        list: `addresses ${name}`,
        key: `${name} ${prefix.address}/${prefix.length}`,
        device: name,
        aim: dice => need('daddr', dice.oneIn(3) ? prefix : prefix.address),
        bearsOn: concerns(prefix),
      })),
  );

/** Entries that the kernel learns come and go by themselves. */
const tunnelPeers: Lister = (node, partner) => {
  const entry = (place: Line['place'], device: string | undefined, key: string, nextHop?: Address): Line => {
    const behind = (node.routes ?? []).filter(({nextHops}) => nextHops.some(({via}) => via && via === nextHop));
    const aim = (dice: Dice) => (behind.length > 0 ? aimAtRoute(node, dice.pick(behind), dice) : need('oif', device));
    const bearsOn = (walk: Walk) =>
      walk.steps.some(
        step =>
          step.kind === 'route' && step.device === device && (step.via ?? walk.header.dst) === (nextHop ?? step.via),
      );
    return {place, list: `peers ${device}`, key: `${device} ${key}`, device, aim, bearsOn};
  };
  const fixed = (node.neighbours ?? []).filter(({state}) => state === 'PERMANENT');
  return [
    ...(partner.neighboursKnown ? fixed : []).map(({address, device, mac, place}) => {
      const line = entry(place, device, `${address} ${mac}`, address);
      return tunnelOf(node, device) ? line : {...line, aim: undefined, bearsOn: undefined};
    }),
    ...(partner.fdbKnown ? (node.fdb ?? []) : [])
      .filter(({remote, permanent}) => remote && permanent)
      .map(({mac, device, remote, place}) =>
        entry(place, device, `${mac} ${remote}`, fixed.find(each => each.mac === mac)?.address),
      ),
  ];
};

/** What no walk follows is still worth naming. */
const unfollowed: Lister = node => [
  ...node.programs.map(({name, device, side, place}) => ({
    place,
    list: 'programs',
    key: `${name} ${device} ${side}`,
    device,
  })),
  ...[...node.interfaces.values()].flatMap(({name, queues = []}) =>
    queues
      .filter(({kind}) => kind === 'netem' || kind === 'tbf')
      .map(({kind, options, place}) => ({place, list: 'queues', key: `${name} ${kind} ${options}`, device: name})),
  ),
];

const LISTERS = [routes, routingRules, devices, addresses, settings, tunnelPeers, unfollowed];

const listed = (lister: Lister, pair: Both<NodeState>) => both((when: When) => lister(pair[when], pair[other(when)]));

export const linuxLines: LineSource = {
  changes: (pair, reword) => joined(LISTERS.map(lister => unmatched(listed(lister, pair), ({key}) => key, reword))),
  anyAim(node, dice) {
    const [routes, rules] = [node.routes ?? [], node.routingRules ?? []];
    if (rules.length > 0 && dice.oneIn(3)) return aimAtRoutingRule(dice.pick(rules));
    const route = dice.pick(routes);
    return route && !isImplied(route) ? aimAtRoute(node, route, dice) : [];
  },
};
