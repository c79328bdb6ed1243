// ss, with any of -t, -u, -a, -l, -n, -p, -e, -o, -i and -m. Only sockets with ports are kept.

import {parseAddress} from '../../base/address.ts';
import {portNumber} from '../../base/port-names.ts';
import {Proto, protocolNumber} from '../../base/protocols.ts';
import type {Socket} from '../../model/node.ts';
import {dialect, startsWithAny} from '../dialect.ts';
import {after, wordsOf} from '../words.ts';

const STATE = 'LISTEN|UNCONN|ESTAB|SYN-SENT|SYN-RECV|FIN-WAIT-[12]|TIME-WAIT|CLOSE-WAIT|LAST-ACK|CLOSING|UNKNOWN';
const HEADER = /^(?:Netid\s*)?(?:State\s*)?Recv-Q\s*Send-Q\s+Local Address:Port/;
const STATED = new RegExp(String.raw`^(?:[a-z_?][\w?]{1,7}\s*)?(?:${STATE})\s+\d+\s+\d+\s`);
/** A filter by one state takes away that column, as one by protocol does the first. */
const ROW = new RegExp(String.raw`^([a-z_?][a-z_?6]*)?\s*(${STATE})?\s*(\d+)\s+(\d+)\s+(\S+)\s+(\S+)(.*)`);
const END = /^\[?(.*?)]?(?:%([^\s:\]]+))?]?:([\w*-]+)$/;
const INFO = /^(?:skmem:\(|(?:ts|sack|cubic|bbr|reno) .*\bcwnd:)/;

export const sockets = dialect({
  name: 'ss',
  claims: startsWithAny(HEADER, STATED),
  printedBy: /^ss\b/,
  details: startsWithAny(/\s/, INFO, /(?:[a-z]+\s+)?\d+\s+\d+\s+\S+:\S+\s+\S+:\S/),
  once: HEADER,
  // The columns of other families hold paths, names and stars.
  grammar: {isWhole: head => /:\S+\s+\S+:\S/.test(head) && !HEADER.test(head), marksOnly: true},
  deferred: 'sockets',
  open(node, {command, lines}) {
    node.sockets ??= [];
    const all = node.sockets;
    const onlyProtocol = protocolOf(command, lines);
    const onlyState = after(wordsOf(command), 'state')
      ?.toUpperCase()
      .replace(/LISHED$|(?<=LISTEN)ING$/, '');
    let last: Socket | undefined;
    return (line, place) => {
      const [row, netid, state = onlyState, received, unsent, near, far, rest = line] = ROW.exec(line) ?? [];
      if (row) {
        const [local, peer] = [endOf(near), endOf(far)];
        const protocol = netid ? protocolNumber(netid) : onlyProtocol;
        const isKept = local && peer && (!netid || /^(?:tcp|udp|sctp)$/.test(netid));
        const queues = {receiveQueue: Number(received), sendQueue: Number(unsent)};
        last = isKept ? {protocol, state, local, peer, ...queues, place} : undefined;
        if (last) all.push(last);
      }
      if (last) readDetails(last, rest);
      return true;
    };
  },
});

/** Without the first column, all sockets are of one protocol. */
function protocolOf(command: string, lines: readonly string[]): number | undefined {
  if (/ -[a-z]*t| --tcp/.test(command) || lines.some(line => /^(?:LISTEN|SYN|FIN|TIME|CLOS|LAST)/.test(line)))
    return Proto.Tcp;
  return / -[a-z]*u| --udp/.test(command) || lines.some(line => line.startsWith('UNCONN')) ? Proto.Udp : undefined;
}

function endOf(text: string): Socket['local'] | undefined {
  const [, host, device, port] = END.exec(text) ?? [];
  if (!host) return undefined;
  const address = parseAddress(host.replace(/^::ffff:(?=\d+\.)/, '')) ?? host;
  return {address, port: /^\d+$/.test(port) ? Number(port) : (portNumber(port) ?? null), ...(device && {device})};
}

function readDetails(socket: Socket, text: string): void {
  const process = /users:\(\("(.*?)",/.exec(text)?.[1];
  if (process) socket.process = process;
  const dropped = /skmem:\(\S*,d(\d+)\)/.exec(text)?.[1];
  if (dropped) socket.dropped = Number(dropped);
}
