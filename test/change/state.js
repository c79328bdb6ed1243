import {formatPrefix} from '../../src/base/address.ts';
import {brief, briefKey} from '../rules/read.js';

const words = (...parts) => parts.filter(part => part !== undefined && part !== false).join(' ');
const named = (name, value) => (value === undefined ? undefined : `${name} ${value}`);
const addressText = prefix => prefix && `${prefix.address}/${prefix.length}`;

/** A device that comes up makes these by itself, and a change does not foresee them. */
const isAutomatic = ({prefix}) => /^(?:fe80|ff00):/.test(prefix.address);

const hopText = ({via, device, weight, dead, linkDown}) =>
  words(named('via', via), device, weight > 1 && `weight ${weight}`, dead && 'dead', linkDown && 'linkdown');

/** Routes that compete stay in their order. */
function routesOf({routes = []}) {
  const headOf = ({table, prefix, metric}) => `route ${table} ${formatPrefix(prefix)} metric ${metric}`;
  return routes
    .filter(route => !isAutomatic(route))
    .sort((a, b) => headOf(a).localeCompare(headOf(b)))
    .map(route =>
      words(
        headOf(route),
        route.type,
        ...route.nextHops.map(hopText),
        named('src', route.source),
        named('mtu', route.mtu),
        route.protocol,
      ),
    );
}

const routingRulesOf = ({routingRules = []}) =>
  routingRules
    .toSorted((a, b) => a.family - b.family)
    .map(({place, from, to, ...rest}) => JSON.stringify({...rest, from: addressText(from), to: addressText(to)}));

const devicesOf = ({interfaces}) =>
  [...interfaces.values()].flatMap(({name, up, mtu, master, hairpin, callsNetfilter, addresses}) => [
    words('link', name, up ? 'up' : 'down', mtu, master, hairpin?.on && 'hairpin', callsNetfilter?.[4].on && 'filters'),
    ...addresses
      .filter(own => !isAutomatic(own))
      .map(({prefix, secondary, scope}) => words('address', name, addressText(prefix), scope, secondary && 'secondary'))
      .sort(),
  ]);

const neighboursOf = ({neighbours = []}) =>
  neighbours
    .filter(({state}) => state !== 'FAILED')
    .map(({address, device, mac, state}) => words('neighbour', address, device, mac, state))
    .sort();

const setText = ({name, type, entries}) =>
  words(
    'set',
    name,
    type,
    ...entries.map(({key, data}) => `${briefKey(key)}${data ? `:${JSON.stringify(data)}` : ''}`).sort(),
  );

/** The tools print a rule's matches, and the members of a set, in an order of their own. */
const ruleText = rule =>
  brief(rule)
    .replace(/(?<=\{)[^}]*/g, members => members.split(',').sort())
    .split(' ')
    .sort()
    .join(' ');

function rulesOf({rules: {tables, ipsets}}) {
  const ofTable = ({name, backend, families, chains, sets}) => [
    ...(backend === 'nftables' ? [`table ${families} ${name}`] : []),
    ...[...sets.values()].map(setText),
    ...[...chains.values()]
      .filter(({base, rules}) => backend === 'nftables' || !base || base.policy === 'drop' || rules.length > 0)
      .map(({name: chain, base, rules}) =>
        words(
          'chain',
          families,
          name,
          chain,
          base?.type,
          base?.hook,
          base?.priority,
          base?.policy,
          `[${rules.map(ruleText).join('; ')}]`,
        ),
      ),
  ];
  return [...tables.flatMap(ofTable), ...[...ipsets.values()].map(setText)].sort();
}

const settingsOf = ({sysctls}) =>
  [...sysctls]
    .filter(([name]) => /forward|rp_filter|localnet/.test(name))
    .map(([name, {value}]) => `${name}=${value}`)
    .sort();

/** What a node's model holds, as lines that do not depend on where it was read. */
export const stateOf = node =>
  [devicesOf, routesOf, routingRulesOf, neighboursOf, rulesOf, settingsOf].flatMap(part => part(node));
