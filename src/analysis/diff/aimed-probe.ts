// Makes a packet that meets an aim, out of the addresses and ports that are in use where it can.

import {type Address, type Family, familyOf, parseAddress} from '../../base/address.ts';
import {hasPorts, isIcmp, Proto} from '../../base/protocols.ts';
import {hasAddress, interfaceTowards, isLoopback} from '../../model/addresses.ts';
import type {NodeState} from '../../model/node.ts';
import type {Value} from '../../model/rule.ts';
import type {Topology} from '../../model/topology/topology.ts';
import type {When} from './both.ts';
import {servicesByAddress} from './counterparts.ts';
import {type Dice, spread} from './dice.ts';
import {type Aim, meets, type Need, type Trait} from './needs.ts';
import {type Probe, USUAL_CLIENT_PORT} from './probe.ts';
import {familiesOf, hostsIn, isHostAddress, isVacant, nodeDoors, serviceDoors, surroundingsOf} from './surroundings.ts';

export type Site = {readonly when: When; readonly topology: Topology; readonly node: NodeState};

const USUAL_PORTS = [80, 443, 22, 53, 8080];
const MOST_VALUES = 8;
const DOORS_TRIED = 16;

/** Keeps those that pass each test in turn, unless none does. */
const narrowed = <Item>(items: readonly Item[], tests: readonly ((item: Item) => boolean)[]): readonly Item[] =>
  tests.reduce((left, test) => {
    const passing = left.filter(test);
    return passing.length > 0 ? passing : left;
  }, items);

const on = (aim: Aim, trait: Trait): Need[] => aim.filter(each => each.trait === trait);

/** Of a negated need too: a rule that it replaces may have asked for them. */
const valuesOn = (aim: Aim, trait: Trait): Value[] => on(aim, trait).flatMap(({values}) => spread(values, MOST_VALUES));

const numbersIn = (value: Value): number[] =>
  typeof value === 'number' ? [value] : typeof value === 'object' && 'from' in value ? [value.from, value.to] : [];

const addressesIn = (value: Value): Address[] =>
  typeof value === 'string'
    ? parseAddress(value)
      ? [value]
      : []
    : typeof value === 'object' && 'low' in value
      ? hostsIn(value).map(each => (each.startsWith('127.') ? '127.0.0.1' : each))
      : [];

function numberFor(aim: Aim, trait: Trait, usual: readonly number[], dice: Dice): number {
  const named = valuesOn(aim, trait).flatMap(numbersIn);
  const tests = on(aim, trait).map(need => (value: number) => meets(need, value));
  const isPort = trait === 'sport' || trait === 'dport';
  return dice.pick(narrowed([...usual, ...named.map(value => (isPort ? value || 1 : value))], tests));
}

function familyFor({node}: Site, aim: Aim, dice: Dice): Family {
  const addresses = [...valuesOn(aim, 'daddr'), ...valuesOn(aim, 'saddr')].flatMap(addressesIn);
  return addresses[0] ? familyOf(addresses[0]) : (numberFor(aim, 'family', familiesOf(node), dice) as Family);
}

function addressFor(
  {topology, node}: Site,
  aim: Aim,
  side: 'saddr' | 'daddr',
  family: Family,
  dice: Dice,
  not?: Address,
): Address {
  const {own, guests, others} = surroundingsOf(topology, node, family);
  const isOwn = (address: Address): boolean => own.includes(address) || hasAddress(node, address);
  const isUsable = (address: Address): boolean =>
    familyOf(address) === family &&
    (side === 'daddr'
      ? isLoopback(address) || isHostAddress(node, address)
      : isHostAddress(node, address) && !servicesByAddress(topology.cluster).has(address));
  const named = valuesOn(aim, side).flatMap(addressesIn).filter(isUsable);
  const tests = aim.flatMap(need => {
    if (need.trait === side) return (address: Address) => meets(need, address);
    if (need.trait === `${side}Type`) return (address: Address) => meets(need, isOwn(address) ? 'local' : 'unicast');
    if (need.trait !== (side === 'saddr' ? 'iif' : 'oif')) return [];
    return (address: Address) => meets(need, isOwn(address) ? 'lo' : (interfaceTowards(node, address) ?? ''));
  });
  const fitting = narrowed(
    [...own, ...guests, ...others, ...named],
    [...tests, each => each !== not, each => !isVacant(topology, each)],
  );
  // Each kind has its turn, however few there are of it.
  const kind = dice.pick([own, guests, others, others, named]);
  return dice.pick(narrowed(fitting, [each => kind.includes(each)]));
}

/** A rule that comes after NAT names the server, and the client calls another address. */
function throughDoor({topology, node}: Site, aim: Aim, dice: Dice): Aim {
  const {all, byAddress, byPort} =
    topology.cluster.objects.services.length > 0 && !dice.oneIn(4) ? serviceDoors(topology.cluster) : nodeDoors(node);
  const [[address], [port]] = [valuesOn(aim, 'daddr'), valuesOn(aim, 'dport')];
  const doors =
    (typeof address === 'string' && byAddress.get(address)) || (typeof port === 'number' && byPort.get(port)) || all;
  const allows = (trait: Trait, value?: string | number) =>
    value === undefined || on(aim, trait).every(need => meets(need, value));
  for (let tries = Math.min(doors.length, DOORS_TRIED); tries > 0; tries--) {
    const door = dice.pick(doors);
    if (!allows('daddr', door.address) || !allows('dport', door.port)) continue;
    const replaced: (Trait | false)[] = ['daddr', 'daddrType', 'oif', door.port !== undefined && 'dport'];
    return [...door.aim(dice), ...aim.filter(({trait}) => !replaced.includes(trait))];
  }
  return aim;
}

/** A Service is called only on its ports, and a pod on those that it serves unless the aim names another. */
function portFor({topology: {cluster}}: Site, aim: Aim, dst: Address, dice: Dice): Pick<Probe, 'protocol' | 'dport'> {
  const ports = servicesByAddress(cluster).get(dst)?.ports ?? [];
  const tests = aim.flatMap(need => {
    const field = need.trait === 'dport' ? 'port' : need.trait === 'protocol' && 'protocol';
    return field ? (port: (typeof ports)[number]) => meets(need, port[field]) : [];
  });
  const offered = dice.pick(narrowed(ports, tests));
  if (offered) return {protocol: offered.protocol, dport: offered.port};
  const icmp = familyOf(dst) === 4 ? Proto.Icmp : Proto.Icmp6;
  const namesPort = aim.some(({trait, negated}) => !negated && (trait === 'dport' || trait === 'sport'));
  const protocol = numberFor(aim, 'protocol', [Proto.Tcp, Proto.Tcp, Proto.Udp, ...(namesPort ? [] : [icmp])], dice);
  const served = serviceDoors(cluster)
    .byAddress.get(dst)
    ?.flatMap(({port}) => port ?? []);
  return {protocol, dport: hasPorts(protocol) ? numberFor(aim, 'dport', served ?? USUAL_PORTS, dice) : null};
}

export function aimedProbe(site: Site, wanted: Aim, dice: Dice, mayTranslate = true): Probe | undefined {
  const {when, topology, node} = site;
  const aim = mayTranslate && dice.oneIn(3) ? throughDoor(site, wanted, dice) : wanted;
  const family = familyFor(site, aim, dice);
  const dst = addressFor(site, aim, 'daddr', family, dice);
  const src = isLoopback(dst) ? dst : addressFor(site, aim, 'saddr', family, dice, dst);
  const {protocol, dport} = portFor(site, aim, dst, dice);
  const sport = numberFor(aim, 'sport', [USUAL_CLIENT_PORT], dice);
  const [length] = valuesOn(aim, 'length').flatMap(numbersIn);
  const packet = {when, protocol, dst, dport, sport, tos: numberFor(aim, 'tos', [0], dice), length};
  // Other protocols, such as those of tunnels, open no connection that could be answered.
  if (!(hasPorts(protocol) || isIcmp(protocol)) || isVacant(topology, src)) return undefined;

  const home = topology.cluster.nodes.get(topology.homeOf(src) ?? '') ?? node;
  const isOwn = hasAddress(node, src) || topology.ownerOf(src) === home.name;
  if (isOwn) return {...packet, node: home, src: on(aim, 'saddr').length > 0 && !isLoopback(src) ? src : ''};
  if (src === dst) return undefined;
  const usual = interfaceTowards(node, src);
  const needs = home === node && !topology.podAt(src) ? on(aim, 'iif') : [];
  if (needs.every(need => usual && meets(need, usual))) return {...packet, node: home, src};
  const devices = [
    ...node.interfaces.keys(),
    ...valuesOn(aim, 'iif').filter(value => typeof value === 'string'),
  ].filter(
    name =>
      name !== 'lo' && (node.interfaces.has(name) || !node.allAddressesKnown) && needs.every(need => meets(need, name)),
  );
  return {...packet, node, src, interface: dice.pick(devices)};
}
