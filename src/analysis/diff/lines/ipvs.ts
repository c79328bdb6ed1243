import {formatEndpoint} from '../../../base/address.ts';
import {memo} from '../../../base/maps.ts';
import {serviceKey} from '../../../dumps/linux/ipvsadm.ts';
import type {NodeState, VirtualService} from '../../../model/node.ts';
import {both, other} from '../both.ts';
import {type Aim, need} from '../needs.ts';
import {type Line, type LineSource, unmatched} from './line.ts';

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

const doors = memo(({ipvs = []}: NodeState) =>
  ipvs.flatMap(service => service.servers.map(({address, port}) => ({address, port, aim: () => aimAt(service)}))),
);

export const ipvsLines: LineSource = {
  changes(pair, reword) {
    const lines = both(when => (pair[when].ipvs ?? []).flatMap(linesOf));
    const changed = unmatched(lines, ({key}) => key, reword);
    return both(when => (pair[other(when)].ipvsPartial ? [] : changed[when]));
  },
  anyAim: ({ipvs = []}, dice) => (ipvs.length > 0 ? aimAt(dice.pick(ipvs)) : []),
  doors,
};
