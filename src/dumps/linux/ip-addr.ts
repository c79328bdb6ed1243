// ip addr and ip link, also with -d, -s, -o and -j; bridge link, also with -d.
import {type Address, parseAddress} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import type {Interface, NodeState} from '../../model/node.ts';
import {dialect, interfaceOf, type LineReader, parseMac, type Source, startsWithAny} from '../dialect.ts';
import {type Json, objectOf, objectsOf, printFields, textsOf} from '../json.ts';
import {after, byWord, parseCount, wordsOf} from '../words.ts';
import {BRIDGE_FIELDS, printPort, readBridgeOptions} from './bridge-options.ts';
import {ADDRESS_COMMAND, addAddress, doubtAddresses} from './interface-address.ts';
import {COUNTS_ROW, printCounts, readCountsRow} from './link-counters.ts';

const HEADER = /^(\d+): ([^\s:@]+)(?: state \w+ )?(?:@(\S+?))? ?: <([^>]*)>(.*)/;
const ONE_LINE_ADDRESS = /^(\d+): ([^\s:@]+)\s+(inet6? .*)/;
const KINDS = new Set(
  wordsOf(
    'bridge veth dummy vxlan geneve ipip ip6tnl sit gre gretap ip6gre ip6gretap erspan wireguard vlan macvlan macvtap ' +
      'ipvlan bond team tun vrf vti vti6 xfrm ifb openvswitch netkit nlmon',
  ),
);
const TUNNELS = byWord({
  vxlan: 'vxlan',
  geneve: 'geneve',
  'ipip ip6tnl tunnel6 sit': 'ipip',
  'gre gre6 gretap ip6gre ip6gretap': 'gre',
});
const UNUSED = /^(?:valid_lft|altname|alias|addrgenmode|promiscuity|numtxqueues|vf \d|prog\/|[RT]X|\w+_slave)/;

export const ipAddr = dialect({
  name: 'ip addr',
  claims: startsWithAny(HEADER, ONE_LINE_ADDRESS, /valid_lft |link\/\w+(?: |$)|inet6? \S+ (?:\S+ ){0,6}scope \w/),
  printedBy: new RegExp(`${ADDRESS_COMMAND.source}|^bridge `),
  details:
    /^(?:\s\s|\t|[RT]X(?: errors)?: |altname |(?:veth|dummy|bridge)\s*$|vxlan id |hairpin o|.* (?:addrgenmode|numtxqueues) )/,
  remnant: /^inet6? \S|^\d+: \S+ ?<|^link\//,
  mark: /^\d+: \S+:|^inet6? \S+/,
  once: /^1: lo: /,
  block: /^\d+: /,
  grammar: {isWhole: head => !/^\d+:$/.test(head)},
  // The reader asks for the loopback device, with which the output begins.
  isWhole: () => true,
  json: {claims: item => 'ifname' in item && !('mac' in item), print},
  doubt: doubtAddresses,
  open,
});

function open(node: NodeState, source: Source): LineReader {
  let device: Interface | undefined;
  let sawLoopback = false;
  let above = '';

  function readPart(line: string, place: Place): boolean {
    const header = HEADER.exec(line);
    if (header) {
      device = interfaceOf(node, header[2], place);
      above = line;
      readHeader(node, device, header);
      readBridgeOptions(device, wordsOf(header[5]), place);
      return true;
    }
    if (COUNTS_ROW.test(line)) {
      // After grep the header above may be another device's.
      if (device && !source.partial) readCountsRow(device, above, line, place);
      return true;
    }
    // The counts of a virtual function follow the device's own.
    if (/^vf \d/.test(line) || !above.startsWith('vf ')) above = line;
    const [, index, name, rest = line] = ONE_LINE_ADDRESS.exec(line) ?? [];
    if (name) {
      device = interfaceOf(node, name, place);
      device.index = Number(index);
    }
    if (!rest.startsWith('inet'))
      return UNUSED.test(rest) && !/^(?:bridge|vrf|bond)_slave/.test(rest) ? true : readDetail(rest, place);
    const words = wordsOf(rest);
    // After grep the header above an address may be another device's, but an IPv4 line ends in its own label.
    const label = words[0] === 'inet' && !name && (source.partial || !device) ? words.at(-1)?.split(':')[0] : undefined;
    if (label && words.at(-2) !== 'scope') device = interfaceOf(node, label, place);
    if (!device) return words[0] === 'inet6';
    const peerLength = after(words, 'peer')?.split('/')[1];
    const address = peerLength ? `${words[1]}/${peerLength}` : (words[1] ?? '');
    if (!addAddress(device, address, place, words)) return false;
    if (address.startsWith('127.0.0.1/')) sawLoopback = true;
    else if (sawLoopback && device.name !== 'lo' && !source.partial) node.allAddressesKnown = true;
    return true;
  }

  function readDetail(line: string, place: Place): boolean {
    if (!device) return line.startsWith('link/');
    const words = wordsOf(line);
    readBridgeOptions(device, words, place);
    if (words[0] === 'bond_slave' && after(words, 'state') === 'BACKUP') device.standby = place;
    if (words[0] === 'vrf_slave') joinVrf(node, device, after(words, 'table'), place);
    if (words[0].startsWith('link/')) readLink(device, words);
    else if (KINDS.has(words[0])) readKind(device, words);
    else return words.includes('hairpin') || words[0].endsWith('_slave');
    return true;
  }

  // `-o` puts a backslash and an indentation for each line break. An alias may hold one of its own.
  return (line, place) => line.split(/\\(?:\s|$)/).every(part => part.trim() === '' || readPart(part.trim(), place));
}

function readHeader(node: NodeState, device: Interface, [, index, , parent, flagList, rest]: readonly string[]): void {
  const flags = flagList.split(',');
  const words = wordsOf(rest);
  if (Number(index) > 0) device.index = Number(index);
  device.parent ??= parent;
  device.up = flags.includes('UP');
  if (flags.includes('LOWER_UP') || flags.includes('NO-CARRIER')) device.carrier = flags.includes('LOWER_UP');
  device.qdisc = after(words, 'qdisc') ?? device.qdisc;
  if (words.some(word => /^xdp(?:generic|drv|offload|multi)?(?:\/|$)/.test(word)))
    node.programs.push({device: device.name, side: 'in', place: device.place});
  if (flags.includes('PROMISC')) device.promiscuous = true;
  device.mtu = parseCount(after(words, 'mtu')) ?? device.mtu;
  const master = after(words, 'master');
  if (master === device.name) device.kind = 'bridge';
  else if (master) device.master = master;
  if (flags.includes('MASTER')) device.kind ??= flags.includes('BROADCAST') ? 'bond' : 'vrf';
}

function joinVrf(node: NodeState, {master}: Interface, table: string | undefined, place: Place): void {
  if (master) Object.assign(interfaceOf(node, master, place), {kind: 'vrf', vrfTable: table});
}

function readLink(device: Interface, words: readonly string[]): void {
  const type = words[0].slice('link/'.length);
  if (type === 'ether') device.mac = parseMac(words[1]);
  const elsewhere = after(words, 'link-netnsid') ?? after(words, 'link-netns');
  if (elsewhere) device.linkNamespace = elsewhere;
  if (Number(after(words, 'promiscuity')) > 0) device.promiscuous = true;
  const kind = TUNNELS.get(type);
  if (!kind) return;
  device.kind ??= kind;
  device.tunnel ??= {kind, local: tunnelEnd(words[1]), remote: tunnelEnd(after(words, 'peer'))};
}

function readKind(device: Interface, words: readonly string[]): void {
  device.kind = words[0];
  if (device.kind === 'xfrm') device.interfaceId = Number(after(words, 'if_id')) || undefined;
  if (device.kind === 'vrf') device.vrfTable = after(words, 'table');
  if (device.kind === 'bond') device.hearsAllPorts = after(words, 'all_slaves_active') === '1';
  if (device.kind === 'vlan') device.vlan = parseCount(after(words, 'id'));
  const kind = TUNNELS.get(words[0]);
  if (!kind) return;
  device.tunnel = {
    kind,
    vni: parseCount(after(words, 'id')),
    port: parseCount(after(words, 'dstport')),
    local: tunnelEnd(after(words, 'local')),
    remote: tunnelEnd(after(words, 'remote')),
    device: after(words, 'dev'),
    ttl: parseCount(after(words, 'ttl')) || undefined,
  };
}

function tunnelEnd(text = ''): Address | undefined {
  const address = parseAddress(text);
  return address === '0.0.0.0' || address === '::' ? undefined : address;
}

function printAddress(address: Json): string {
  const {local, prefixlen} = address;
  const flags = ['secondary', 'noprefixroute'].map(flag => (address[flag] ? ` ${flag}` : '')).join('');
  return `inet${String(local).includes(':') ? 6 : ''} ${local}/${prefixlen}${printFields(address, 'scope')}${flags}`;
}

function print(item: Json): string[] {
  const {info_kind: kind, info_data: data, info_slave_kind: role, info_slave_data: port} = objectOf(item.linkinfo);
  const options = `id local local6:local remote remote6:remote link:dev port:dstport ttl table if_id all_slaves_active ${BRIDGE_FIELDS}`;
  const peer = item.link_pointtopoint ? ` peer ${item.broadcast}` : '';
  const link = item.link ?? (item.link_index && `if${item.link_index}`);
  const header = `${item.ifindex ?? 0}: ${item.ifname}${link ? `@${link}` : ''}: <${item.flags ? textsOf(item.flags) : item.operstate === 'DOWN' ? '' : 'UP'}>`;
  return [
    header + printFields(item, 'mtu qdisc master'),
    item.link_type
      ? `link/${item.link_type} ${item.address}${peer}${printFields(item, 'link_netnsid:link-netnsid promiscuity')}`
      : '',
    KINDS.has(String(kind)) ? kind + printFields(objectOf(data), options) : '',
    role === 'bond' ? `bond_slave${printFields(objectOf(port), 'state')}` : '',
    printPort({...item, ...objectOf(port)}),
    ...printCounts(item),
    ...objectsOf(item.addr_info).flatMap(address => (address.local ? `${printAddress(address)} ${item.ifname}` : [])),
  ];
}
