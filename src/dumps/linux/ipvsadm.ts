// ipvsadm -L (also --stats, --rate and --timeout), ipvsadm -S and /proc/net/ip_vs.
import {type Address, parseAddress} from '../../base/address.ts';
import {portNumber} from '../../base/port-names.ts';
import type {Place} from '../../base/problem.ts';
import {protocolNumber} from '../../base/protocols.ts';
import type {NodeState, RealServer, VirtualService} from '../../model/node.ts';
import {dialect, type LineReader, type Source, startsWithAny} from '../dialect.ts';
import type {ResolveHost} from '../hosts.ts';
import {after, parseCount, wordsOf} from '../words.ts';

const HEADER = /^(?:IP Virtual Server version|Prot\s+LocalAddress:Port|-> RemoteAddress:Port)/;
const SERVICE = /^(?:(?:TCP|UDP|SCTP)\s+(?!\d+:\d\d\s)(?:\S+:\S*|\S{20,})|FWM\s+(?:\d+|0[\dA-F]{7}))\s+\w/;
const SERVER = /^->\s+\S+\s+(?:Masq|Route|Tunnel|Local|\d+[KMG]?)\s+\d+[KMG]?(?:\s|$)/;
const SAVED = /^-[Aa] (?:(?:-[tu]|--sctp-service) \S+|-f \d+) (?:-6 )?-[sr] /;
const TIMEOUTS = /^Timeout \(tcp tcpfin udp\): (\d+) (\d+) (\d+)/;
const PROC_ENDPOINT = /(?<=\s)([\dA-F]{8}|\[[\da-f:]{39}]):([\dA-F]{4})(?=\s)/;
const SAVED_PROTOCOLS: Record<string, string> = {'-t': 'TCP', '-u': 'UDP', '-f': 'FWM', '--sctp-service': 'SCTP'};
/** The scheduler of a service that only --stats shows. */
const UNKNOWN = 'unknown';

export const ipvsadm = dialect({
  name: 'ipvsadm',
  claims: startsWithAny(HEADER, SERVICE, SERVER, SAVED, TIMEOUTS),
  command: /^ipvsadm(?:-save| -n?Sn?| --save)(?: -n)?$/,
  printedBy: /^ipvsadm/,
  remnant: /^(?:TCP|UDP|SCTP|FWM)\s+\S*[\d:]|^-> |^-[Aa] -/,
  mark: /^(?:IP Virtual|(?:TCP|UDP|SCTP|FWM|-A -\w)\s+\S+)/,
  once: /^IP Virtual Server version/,
  block: /^(?:TCP|UDP|SCTP|FWM)\s/,
  isWhole: (lines, above) => above !== 'prose' || lines.some(line => /^IP Virtual Server/.test(line)),
  doubt(node) {
    node.ipvsPartial = true;
  },
  open,
});

export const serviceKey = ({protocol, address, port, firewallMark}: VirtualService): string =>
  `${protocol} ${address} ${port} ${firewallMark}`;

function open(node: NodeState, source: Source): LineReader {
  const earlier = new Map(node.ipvs?.map((service, index) => [serviceKey(service), index]));
  const hasHeader = source.lines.some(line => /^\s*(?:IP Virtual Server|-A )/.test(line)) || source.command !== '';
  const partial = source.partial || !hasHeader || / -[tuf] /.test(source.command);
  const isProc = source.lines.slice(0, 9).some(line => PROC_ENDPOINT.test(line));
  const filled = source.lines.filter(line => line !== '');
  const isOnlyTimeouts = filled.length > 0 && filled.every(line => line.includes('Timeout ('));
  if (!isOnlyTimeouts) {
    node.ipvsPartial = partial && (node.ipvsPartial ?? true);
    node.ipvs ??= [];
  }
  let service: VirtualService | undefined;

  function readService(kind: string, target: string, scheduler: string, words: string[], place: Place): true | string {
    const isIpv6 = words[2] === 'IPv6' || words.includes('-6');
    service = undefined;
    // The node's own name stands for any of its addresses, so it stays a name.
    const resolve: ResolveHost = name => (name.split('.')[0] === node.name ? undefined : source.resolveHost(name));
    const end =
      kind === 'FWM' ? {address: isIpv6 ? '::' : '0.0.0.0', port: 0, named: false} : parseIpvsEndpoint(target, resolve);
    if (typeof end === 'string') return end;
    service = {
      protocol: protocolNumber(kind) ?? 0,
      address: end.named && end.address.split('.')[0] === node.name ? node.name : end.address,
      named: end.named || undefined,
      port: end.port,
      firewallMark: kind === 'FWM' ? Number.parseInt(target, /^0[\dA-F]{7}$/.test(target) ? 16 : 10) : undefined,
      scheduler,
      // /proc counts persistence in clock ticks, whose length it does not tell.
      persistentSeconds: parseCount(after(words, 'persistent') ?? after(words, '-p')),
      servers: [],
      place,
    };
    const index = earlier.get(serviceKey(service));
    if (index === undefined) node.ipvs?.push(service);
    else if (node.ipvs?.[index].scheduler === UNKNOWN) node.ipvs[index] = service;
    return true;
  }

  function readServer(target: string, method: RealServer['method'], weight: number, place: Place): boolean | string {
    const end = parseIpvsEndpoint(target, source.resolveHost);
    if (typeof end === 'string') return end;
    if (!service) return 'a real server whose virtual service is not shown';
    service.servers.push({address: end.address, port: end.port, method, weight, place});
    return true;
  }

  return (line, place) => {
    const words = wordsOf(isProc ? line.replace(PROC_ENDPOINT, (_, address, port) => fromHex(address, port)) : line);
    if (SERVER.test(line)) {
      const method = words[2] === 'Route' || words[2] === 'Local' ? 'route' : words[2] === 'Tunnel' ? 'tunnel' : 'nat';
      return readServer(words[1], method, /^\d/.test(words[2]) ? 1 : Number.parseInt(words[3], 10), place);
    }
    if (SERVICE.test(line)) {
      const scheduler = words[words[2] === 'IPv6' ? 3 : 2] ?? UNKNOWN;
      return readService(words[0], words[1], /^\d/.test(scheduler) ? UNKNOWN : scheduler, words, place);
    }
    if (SAVED.test(line)) {
      const method = words.includes('-m') ? 'nat' : words.includes('-i') ? 'tunnel' : 'route';
      if (words[0] === '-a')
        return readServer(after(words, '-r') ?? '', method, parseCount(after(words, '-w')) ?? 1, place);
      return readService(SAVED_PROTOCOLS[words[1]], words[2], after(words, '-s') ?? UNKNOWN, words, place);
    }
    const [, tcp, tcpFin, udp] = TIMEOUTS.exec(line)?.map(Number) ?? [];
    if (tcp !== undefined) node.ipvsTimeouts = {tcp, tcpFin, udp, place};
    return tcp !== undefined || HEADER.test(line);
  };
}

export type IpvsEndpoint = {readonly address: Address; readonly port: number; readonly named: boolean};

/** Reads `HOST:PORT` as ipvsadm prints it, with or without -n. A string says why it cannot be used. */
export function parseIpvsEndpoint(text: string, resolveHost: ResolveHost): IpvsEndpoint | string {
  const colon = text.lastIndexOf(':');
  const host = text.slice(0, colon).replace(/^\[|]$/g, '');
  const portText = text.slice(colon + 1);
  const port = /^\d{1,5}$/.test(portText) ? Number(portText) : portText === 'any' ? 0 : portNumber(portText);
  if (colon < 1 || port === undefined) return `"${text}" is cut short or has an unknown port name; run ipvsadm with -n`;
  const address = parseAddress(host) ?? resolveHost(host);
  return {address: address ?? host, port, named: address === undefined};
}

/** Writes the hexadecimal addresses and ports of /proc/net/ip_vs and ip_vs_conn as ipvsadm -n does. */
export function fromHex(address: string, port: string): string {
  const host = address.includes(':') ? `[${address.replace(/^\[|]$/g, '')}]` : Buffer.from(address, 'hex').join('.');
  return `${host}:${Number.parseInt(port, 16)}`;
}
