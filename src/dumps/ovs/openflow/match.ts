import {Proto} from '../../../base/protocols.ts';
import {ETH_TYPES, fieldNamed, VLAN_PRESENT} from '../../../model/openflow/fields.ts';
import type {Test} from '../../../model/openflow/flow.ts';
import {isPortField, nameAndValue, parseBits, parseNumber, parsePort, splitList} from './values.ts';

const {ipv4, ipv6, arp, rarp} = ETH_TYPES;

const PROTOCOLS = new Map<string, readonly [ethType: bigint, protocol?: number]>([
  ['ip', [ipv4]],
  ['icmp', [ipv4, Proto.Icmp]],
  ['igmp', [ipv4, 2]],
  ['tcp', [ipv4, Proto.Tcp]],
  ['udp', [ipv4, Proto.Udp]],
  ['sctp', [ipv4, Proto.Sctp]],
  ['ipv6', [ipv6]],
  ['icmp6', [ipv6, Proto.Icmp6]],
  ['tcp6', [ipv6, Proto.Tcp]],
  ['udp6', [ipv6, Proto.Udp]],
  ['sctp6', [ipv6, Proto.Sctp]],
  ['arp', [arp]],
  ['rarp', [rarp]],
  ['mpls', [0x8847n]],
  ['mplsm', [0x8848n]],
]);

const NO_VLAN = 0xffff;

/** Undefined for a field or a value that is not known. */
function parseTest(text: string): Test[] | undefined {
  const bits = (field: string, value: bigint, mask: bigint): Test => ({kind: 'bits', text, field, value, mask});
  if (text === 'eth') return [bits('packet_type', 0n, 0xffffffffn)];
  const [ethType, protocol] = PROTOCOLS.get(text) ?? [];
  if (ethType)
    return [bits('eth_type', ethType, 0xffffn), ...(protocol ? [bits('nw_proto', BigInt(protocol), 0xffn)] : [])];

  const [name, value] = nameAndValue(text);
  if (name.startsWith('dl_vlan')) {
    const [, priority, inner] = /^dl_vlan(_pcp)?(1?)$/.exec(name) ?? [];
    const number = parseNumber(value);
    if (number === undefined || inner === undefined) return undefined;
    const field = `vlan_tci${inner}`;
    if (priority) return [bits(field, (BigInt(number) << 13n) | VLAN_PRESENT, 0xf000n)];
    return [bits(field, number === NO_VLAN ? 0n : BigInt(number) | VLAN_PRESENT, 0x1fffn)];
  }
  const slice = fieldNamed(name);
  if (!slice) return undefined;
  const port = isPortField(slice) ? parsePort(value) : undefined;
  if (typeof port === 'string') return [{kind: 'port', text, field: slice.field, name: port}];
  const parsed = parseBits(port === undefined ? value : String(port), slice);
  const shift = BigInt(slice.offset);
  return parsed && [bits(slice.field, parsed.value << shift, parsed.mask << shift)];
}

const MOST_REMEMBERED = 2 ** 17;
/** Most words recur in thousands of flows, which then share their tests. */
const remembered = new Map<string, readonly Test[]>();

export function parseMatch(text: string): Test[] {
  const tests: Test[] = [];
  for (const word of splitList(text)) {
    let parsed = remembered.get(word);
    if (!parsed) {
      parsed = parseTest(word) ?? [{kind: 'unknown', text: word}];
      if (remembered.size === MOST_REMEMBERED) remembered.clear();
      remembered.set(word, parsed);
    }
    for (const test of parsed) tests.push(test);
  }
  return tests;
}
