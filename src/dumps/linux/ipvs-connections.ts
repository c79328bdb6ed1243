// ipvsadm -Lc and /proc/net/ip_vs_conn.
import {protocolNumber} from '../../base/protocols.ts';
import {dialect, startsWithAny} from '../dialect.ts';
import {wordsOf} from '../words.ts';
import {fromHex, type IpvsEndpoint, parseIpvsEndpoint} from './ipvsadm.ts';

const HEADER = /^(?:IPVS connection entries|pro\s+expire\s+state|Pro\s+FromIP\s+FPrt)/;
const ROW = /^(?:TCP|UDP|SCTP|IP)\s+\d+:\d\d\s+\S+\s+\S+\s+\S+\s+\S/;
const PROC_ROW = /^(?:TCP|UDP|SCTP|IP)(?:\s+[\dA-Fa-f:]{8,39} [\dA-F]{4}){3} \S/;

export const ipvsConnections = dialect({
  name: 'ipvsadm -Lc',
  claims: startsWithAny(ROW, HEADER, PROC_ROW),
  printedBy: /^ipvsadm/,
  remnant: /^(?:TCP|UDP|SCTP)\s+\d/,
  deferred: 'ipvsConnections',
  open(node, source) {
    node.ipvsConnections ??= [];
    return (line, place) => {
      const isProc = !ROW.test(line);
      if (isProc && !PROC_ROW.test(line)) return HEADER.test(line);
      const words = wordsOf(line);
      const texts = isProc ? [1, 3, 5].map(index => fromHex(words[index], words[index + 1])) : words.slice(3, 6);
      const ends = texts.map(text => parseIpvsEndpoint(text, source.resolveHost));
      const refusal = ends.find(end => typeof end === 'string');
      if (refusal) return refusal;
      const [client, virtual, server] = ends as IpvsEndpoint[];
      node.ipvsConnections?.push({
        protocol: protocolNumber(words[0]) ?? 0,
        state: words[isProc ? 7 : 2],
        original: {src: client.address, sport: client.port, dst: virtual.address, dport: virtual.port},
        server: {address: server.address, port: server.port},
        place,
      });
      return true;
    };
  },
});
