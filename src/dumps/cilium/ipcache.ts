// `cilium-dbg bpf ipcache list` and `bpf tunnel list`: whose an address is, and on which node.

import {parseAddress, parsePrefix} from '../../base/address.ts';
import {agentCommand, doubting, END, filling, listing, mapJson, numberAfter, parseEnd, whenLarge} from './table.ts';

const HEADER = /^IP PREFIX\/ADDRESS\s+IDENTITY/;
const ROW = /^([\da-f:.]+\/\d+)(@\d+)?\s+identity=(\d+) encryptkey=\d+ tunnelendpoint=([\da-f:.]+)/;

const NO_FLAGS: readonly string[] = [];

export const ipcacheList = listing({
  name: 'cilium-dbg bpf ipcache list',
  header: HEADER,
  rows: [ROW],
  printedBy: agentCommand('bpf ipcache'),
  remnant: /identity=|^\S+\/\d+\s+i/,
  json: mapJson('IP PREFIX/ADDRESS   IDENTITY', ROW),
  deferred: whenLarge('ipcache'),
  doubt: doubting('ipcache'),
  open(node, source) {
    const tableAt = filling(node, 'ipcache', source);
    return (line, place) => {
      const {all} = tableAt(place);
      const [found, range, otherCluster, identity, remote] = ROW.exec(line) ?? [];
      if (!found) return HEADER.test(line);
      const [prefix, endpoint] = [parsePrefix(range), parseAddress(remote)];
      if (!prefix || !endpoint) return false;
      const tunnelEndpoint = endpoint === '0.0.0.0' || endpoint === '::' ? undefined : endpoint;
      const flags = /flags=([a-z]\S*)/.exec(line)?.[1].split(',') ?? NO_FLAGS;
      const encryptKey = numberAfter(line, 'encryptkey');
      if (!otherCluster) all.push({prefix, identity: Number(identity), tunnelEndpoint, encryptKey, flags, place});
      return true;
    };
  },
});

const TUNNEL_HEADER = /^TUNNEL\s+VALUE/;
const TUNNEL = new RegExp(String.raw`^\s*([\da-f]*[.:][\da-f:.]+?)(?:@\d+)?\s+(${END})\s*$`);

export const tunnelList = listing({
  name: 'cilium-dbg bpf tunnel list',
  header: TUNNEL_HEADER,
  details: TUNNEL,
  printedBy: agentCommand('bpf tunnel'),
  json: mapJson('TUNNEL   VALUE', TUNNEL),
  doubt: doubting('tunnels'),
  open(node, source) {
    const tableAt = filling(node, 'tunnels', source);
    return (line, place) => {
      const {all} = tableAt(place);
      const [, key = '', value = ''] = TUNNEL.exec(line) ?? [];
      // What looks like a port is the number of an encryption key.
      const [range, remote] = [parseAddress(key) ?? parseEnd(key)?.address, parseEnd(value)];
      if (!range || !remote) return TUNNEL_HEADER.test(line);
      all.push({range, node: remote.address, place});
      return true;
    };
  },
});
