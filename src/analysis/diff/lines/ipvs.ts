import {formatEndpoint} from '../../../base/address.ts';
import {memo} from '../../../base/maps.ts';
import {serviceKey} from '../../../dumps/linux/ipvsadm.ts';
import type {NodeState, RealServer, VirtualService} from '../../../model/node.ts';
import {both, other} from '../both.ts';
import {type Aim, need} from '../needs.ts';
import {type Line, type LineSource, unmatched, withoutTwins} from './line.ts';

const aimAt = ({protocol, address, port, firewallMark, named}: VirtualService): Aim =>
  firewallMark !== undefined || named
    ? []
    : [...need('daddr', address), ...need('protocol', protocol), ...need('dport', port || undefined)];

function linesOf(service: VirtualService): Line[] {
  const [list, aim] = [`ipvs ${serviceKey(service)}`, () => aimAt(service)];
  const name = `IPVS ${formatEndpoint(service.address, service.port)}`;
  return [
    {
      place: service.place,
      list,
      text: `${name} ${service.scheduler}`,
      key: `${list} ${service.scheduler} ${service.persistentSeconds}`,
      aim,
    },
    ...service.servers.map(({address, port, method, weight, place}) => ({
      place,
      list,
      text: `${name} -> ${formatEndpoint(address, port)} ${method} weight ${weight}`,
      key: `${list} ${address} ${port} ${method} ${weight}`,
      aim,
    })),
  ];
}

const sameServer = (a: RealServer, b: RealServer): boolean =>
  a.address === b.address && a.port === b.port && a.method === b.method && a.weight === b.weight;

/** In all that the keys of its lines hold. */
const sameService = (a: VirtualService, b: VirtualService): boolean =>
  a.scheduler === b.scheduler &&
  a.persistentSeconds === b.persistentSeconds &&
  a.servers.length === b.servers.length &&
  a.servers.every((server, at) => sameServer(server, b.servers[at]));

const doors = memo(({ipvs = []}: NodeState) =>
  ipvs.flatMap(service => {
    const aim = () => aimAt(service);
    return service.servers.map(({address, port}) => ({address, port, aim}));
  }),
);

export const ipvsLines: LineSource = {
  changes(pair, reword) {
    const all = both(when => pair[when].ipvs ?? []);
    const services = withoutTwins(all, serviceKey, sameService, reword);
    const lines = both(when => services[when].flatMap(linesOf));
    const changed = unmatched(lines, ({key}) => key, reword);
    return both(when => (pair[other(when)].ipvsPartial ? [] : changed[when]));
  },
  anyAim: ({ipvs = []}, dice) => (ipvs.length > 0 ? aimAt(dice.pick(ipvs)) : []),
  doors,
};
