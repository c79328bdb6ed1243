// Which connections are tried, in order of importance.

import {familyOf} from '../../base/address.ts';
import {groupBy} from '../../base/maps.ts';
import {Proto} from '../../base/protocols.ts';
import {isLoopback} from '../../model/addresses.ts';
import {frontendsOf, rangesOf} from '../../model/frontends.ts';
import {clientIn, uplinkOf} from '../check/probes.ts';
import {aimedProbe, type Site} from './aimed-probe.ts';
import {WHENS} from './both.ts';
import type {Changed} from './changed-lines.ts';
import {type Dice, inTurns, spread} from './dice.ts';
import {listenersOf} from './lines/sockets.ts';
import {SOURCES} from './lines/sources.ts';
import {type Aim, need, turnedRound} from './needs.ts';
import type {Probe} from './probe.ts';
import type {Sides} from './sides.ts';
import {familiesOf, serviceDoors, surroundingsOf} from './surroundings.ts';

const MOST_FRONTENDS = 400;
const MOST_CLIENTS = 6;
const MOST_LINES = 5000;
const MOST_ROUNDS = 400;

const sitesOf = ({topologies, pairs}: Sides): Site[] =>
  pairs.flatMap(pair => WHENS.map(when => ({when, topology: topologies[when], node: pair[when]})));

/** What is meant to work: Services, listening ports, and the ways to pods, to other nodes and out. */
function usualProbesAt({when, topology, node}: Site): Probe[] {
  const {cluster} = topology;
  return familiesOf(node).flatMap(family => {
    const {own, guests, others} = surroundingsOf(topology, node, family);
    const [stranger] = others;
    const call = (src: string, protocol: number, dst: string, dport: number): Probe => ({
      when,
      node,
      protocol,
      src,
      dst,
      dport,
    });
    // Pods that serve nothing are most likely clients.
    const serves = (address: string): boolean => serviceDoors(cluster).byAddress.has(address);
    const [pod, ...morePods] = guests.toSorted((a, b) => Number(serves(a)) - Number(serves(b))).slice(0, MOST_CLIENTS);
    const frontends = spread(
      frontendsOf(cluster.objects).filter(each => each.family === family),
      MOST_FRONTENDS,
    );
    const toServices = (src: string | undefined): Probe[] =>
      frontends.flatMap(frontend => {
        const {as, port, address = uplinkOf(cluster, node, family).address, number} = frontend;
        if (src === undefined || (src === stranger && as === 'ClusterIP')) return [];
        const [range] = src === stranger ? rangesOf(frontend) : [];
        return [src, ...(range ? [clientIn(range) ?? src] : [])].map(each =>
          call(each, port.protocol, address, number),
        );
      });
    const toListeners = listenersOf(node).flatMap(({protocol = Proto.Tcp, local: {address, port}}) => {
      const dst = ['*', '0.0.0.0', '::'].includes(address) ? own[0] : address;
      const clients = isLoopback(address) ? [''] : [stranger, ...guests.slice(0, 1), ''];
      return dst && port && familyOf(dst) === family ? clients.map(src => call(src, protocol, dst, port)) : [];
    });
    const portOf = (dst: string): number => serviceDoors(cluster).byAddress.get(dst)?.[0].port ?? 443;
    const toHosts = (src: string | undefined): Probe[] =>
      src === undefined
        ? []
        : [...others, ...guests].flatMap(dst => (dst === src ? [] : call(src, Proto.Tcp, dst, portOf(dst))));
    return [
      ...inTurns([toServices(pod), toServices(stranger), toListeners, toHosts(pod)]),
      ...inTurns([toServices(''), toHosts('')]),
      ...morePods.flatMap(toServices),
    ];
  });
}

export const usualProbes = (sides: Sides): Iterable<Probe> => inTurns(sitesOf(sides).map(usualProbesAt));

const anyAim = ({node}: Site, dice: Dice): Aim =>
  dice.pick(SOURCES.filter(source => source.isOn?.(node) ?? true)).anyAim(node, dice);

/**
 * A changed line matters to a packet that meets it, or whose answer does. It may only set a mark, or let the packet on to
 * other lines, so later rounds aim at one of those as well. Every line has its turn before any has a second.
 */
export function* aimedProbes(
  sides: Sides,
  lines: readonly Changed[],
  dice: Dice,
  onAim: (line: Changed) => void,
): Generator<Probe | undefined> {
  const byTable = [...groupBy(lines, ({line: {list}}) => list.slice(0, list.indexOf(' '))).values()];
  const byList = (some: Changed[]) =>
    some.length > MOST_LINES
      ? [...spread(some, MOST_LINES)]
      : [...inTurns([...groupBy(some, ({line}) => line.list).values()])];
  // The one new filter must not wait for ten thousand translations.
  const order = [...inTurns(byTable.map(byList))];
  for (let round = 0; round < MOST_ROUNDS; round++) {
    for (const changed of order) {
      const {line, when, pair} = changed;
      if (!line.aim) continue;
      const site = {when, topology: sides.topologies[when], node: pair[when]};
      const own = line.aim(dice);
      const further =
        round < 8
          ? []
          : Array.from({length: dice.below(4)}, () => anyAim({...site, node: dice.pick(pair)}, dice)).flat();
      const aim = round % 4 === 3 ? [...turnedRound(own), ...further] : [...own, ...further];
      onAim(changed);
      yield aimedProbe(site, aim, dice, round > 0);
    }
  }
}

/** For what no changed line points to: a data plane that lists none, or Services that differ while the rules do not. */
export function* strayProbes(sides: Sides, dice: Dice): Generator<Probe | undefined> {
  const sites = sitesOf(sides);
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const site = dice.pick(sites);
    yield aimedProbe(site, [...anyAim(site, dice), ...need('family', dice.pick(familiesOf(site.node)))], dice);
  }
}
