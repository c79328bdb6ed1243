import {existsSync, readdirSync, readFileSync} from 'node:fs';
import {join} from 'node:path';
import {diceOf} from '../differential/dice.js';
import {ROOT} from '../input/folder.js';

const CASES = join(ROOT, '../shared/stacks/ovs');
export const noRecordings = !existsSync(CASES) && 'needs the recorded cases in ../shared';

const foldersIn = parent =>
  readdirSync(parent, {withFileTypes: true}).flatMap(entry => (entry.isDirectory() ? entry.name : []));
export const recordedNodes = () =>
  foldersIn(CASES).flatMap(name => foldersIn(join(CASES, name)).map(node => [name, node]));

/** Every tunnel becomes Geneve, and every other device a dummy. */
function planOf(read) {
  return read('ovs-vsctl-show')
    .split(/^ +Bridge /m)
    .slice(1)
    .map(text => {
      const name = /^\S+/.exec(text)[0];
      const numbers = [...read(`ovs-ofctl-show-${name}`).matchAll(/^ (\d+)\((.*)\):/gm)];
      const ports = text.split(/^ +Interface /m).flatMap(details => {
        const port = /^"?([^\s"]+)/.exec(details)[1];
        const number = Number(numbers.find(each => each[2] === port.slice(0, 15))?.[1]);
        return number
          ? {name: port, number, peer: /peer="?([^}"]+)/.exec(details)?.[1], isTunnel: /remote_ip/.test(details)}
          : [];
      });
      return {name, ports};
    });
}

/** A node's own flows, with the requests that were traced on it, and others that mix their addresses and ports. */
export function recordedSet([name, node], seed, probeCount) {
  const {pick, percent, below, times} = diceOf(seed);
  const read = file => readFileSync(join(CASES, name, node, `${file}.txt`), 'utf8');
  const plan = planOf(read);
  const entries = file =>
    read(file)
      .split('\n')
      .filter(line => /^ \w/.test(line));
  const contents = plan.map(bridge => ({
    flows: entries(`ovs-ofctl-dump-flows-${bridge.name}`).map(line =>
      line.replace(/ (?:duration|n_\w+|\w+_age)=[\d.s]+,/g, ''),
    ),
    groups: entries(`ovs-ofctl-dump-groups-${bridge.name}`),
  }));

  const traced = new RegExp(String.raw`^${node}\$ ovs-appctl ofproto/trace (\S+) .*\nFlow: (.*)`, 'gm');
  const requests = [...readFileSync(join(CASES, `${name}.oracle.txt`), 'utf8').matchAll(traced)].map(
    ([, bridge, text]) => {
      const fields = text
        .split(',')
        .filter(field => !/^(?:in_port|dp_hash|tun_(?!id|dst|metadata)|gtpu|nw_frag|vlan)/.test(field));
      return {bridge, port: Number(/in_port=(\d+)/.exec(text)?.[1] ?? 0xfffe), fields};
    },
  );
  const matched = contents.flatMap(({flows}) =>
    flows.flatMap(flow => flow.match(/\b(?:nw_dst|nw_src|tp_dst)=[\d.]+(?=[, ])/g) ?? []),
  );
  const others = [
    ...matched,
    ...requests.flatMap(({fields}) => fields.filter(field => /^(?:nw_|tp_|dl_)/.test(field))),
    'nw_ttl=1',
  ];
  const probes = times(probeCount, probeCount, at => {
    const {bridge, port, fields} = requests[at] ?? pick(requests);
    const isMixed = at >= requests.length;
    const mixed = fields.map(field => {
      const alike = others.filter(other => other.split('=')[0] === field.split('=')[0]);
      return isMixed && alike.length > 0 && percent(/^(?:nw|tp)_dst/.test(field) ? 50 : 8) ? pick(alike) : field;
    });
    const flow = `${mixed},dp_hash=${1 + below(16)}`.replace(/\btp_/g, fields.includes('udp') ? 'udp_' : 'tcp_');
    return {
      bridge,
      port,
      flow,
      state: isMixed ? pick(['trk,new', 'trk,new', 'trk,est', 'trk,est,rpl', 'trk,inv']) : 'trk,new',
    };
  });
  return {plan, set: {level: 1, contents, probes}};
}
