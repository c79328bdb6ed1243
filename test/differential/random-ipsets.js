import {INTERFACES, PORTS} from './network.js';

/** The number of `src` or `dst` flags that each takes is that of its parts. */
export const IPSET_TYPES = [
  'hash:ip',
  'hash:net',
  'hash:ip,port',
  'hash:ip,port,ip',
  'hash:ip,port,net',
  'hash:net,port',
  'hash:net,iface',
  'bitmap:port',
  'list:set',
];

export const ipsetName = type => type.replace(/\W/g, '-');

/** The input of `ipset restore -exist`. */
export function randomIpsets(dice, net) {
  const parts = {
    ip: () => dice.pick(net.all),
    net: () => dice.pick([...net.prefixes, ...net.all]),
    port: () => (dice.percent(10) ? `${net.icmp}:echo-request` : `${dice.pick(['tcp', 'udp'])}:${dice.pick(PORTS)}`),
    iface: () => dice.pick(INTERFACES),
  };
  return IPSET_TYPES.flatMap(type => {
    const name = ipsetName(type);
    if (type === 'list:set') return [`create ${name} ${type}`, `add ${name} hash-ip`, `add ${name} hash-net`];
    if (type === 'bitmap:port') {
      return [`create ${name} ${type} range 0-65535`, ...dice.some(PORTS, 3).map(port => `add ${name} ${port}`)];
    }
    const kinds = type.slice('hash:'.length).split(',');
    const member = () => kinds.map(kind => parts[kind]()).join(',');
    const flags = () => (kinds.includes('net') && dice.percent(20) ? ' nomatch' : '');
    return [
      `create ${name} ${type} family ${net.family === 4 ? 'inet' : 'inet6'} comment`,
      ...dice.times(0, 4 ** kinds.length, () => `add ${name} ${member()}${flags()} comment "a nomatch, b"`),
    ];
  });
}
