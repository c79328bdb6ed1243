// The numbers that iptables, ipset and nft have names for.
import type {Family} from '../../base/address.ts';
import {TcpFlag} from '../../base/protocols.ts';
import {CtState, CtStatus} from '../../model/rule.ts';
import {byWord} from '../words.ts';
import {known, readNumber} from './values.ts';

export type Names = ReadonlyMap<string, number>;

export const readNamed = (text: string, table: Names): number =>
  table.get(text.toLowerCase().replace('_', '-')) ?? readNumber(text);

/** `NEW,RELATED` */
export const readBits = (text: string, table: Names): number =>
  text.split(',').reduce((bits, name) => bits | readNamed(name, table), 0);

export const TCP_FLAGS = byWord({
  fin: TcpFlag.Fin,
  syn: TcpFlag.Syn,
  rst: TcpFlag.Rst,
  psh: TcpFlag.Psh,
  ack: TcpFlag.Ack,
  urg: TcpFlag.Urg,
  ecn: TcpFlag.Ece,
  cwr: TcpFlag.Cwr,
  all: 0x3f,
  none: 0,
});

export const CT_STATES = byWord({
  invalid: CtState.Invalid,
  established: CtState.Established,
  related: CtState.Related,
  new: CtState.New,
  untracked: CtState.Untracked,
  snat: CtState.Snat,
  dnat: CtState.Dnat,
});

export const CT_STATUSES = byWord({
  none: 0,
  expected: CtStatus.Expected,
  'seen-reply': CtStatus.SeenReply,
  assured: CtStatus.Assured,
  confirmed: CtStatus.Confirmed,
  snat: CtStatus.Snat,
  dnat: CtStatus.Dnat,
  dying: 512,
});

export const PRIORITIES = byWord({raw: -300, mangle: -150, dstnat: -100, filter: 0, security: 50, srcnat: 100});

export const CT_DIRECTIONS = byWord({original: 0, reply: 1});

const DSCP_NAMES = byWord({be: 0, df: 0, lephb: 1, va: 44, ef: 46});

/** A number or a class (`cs1`, `AF21`, `ef`), as the byte of the header that holds it. */
export function readDscp(text: string): number {
  const [, cs, af, drop] = /^(?:cs([0-7])|af([1-4])([1-3]))$/i.exec(text) ?? [];
  return ((cs ?? af) ? Number(cs ?? af) * 8 + Number(drop ?? 0) * 2 : readNamed(text, DSCP_NAMES)) << 2;
}

/** `TYPE` or `TYPE/CODE`, then the names that iptables, ipset and nft have for it. */
const ICMP_NAMES: Record<Family, string> = {
  4: `0 echo-reply pong, 3 destination-unreachable, 3/0 network-unreachable, 3/1 host-unreachable,
    3/2 protocol-unreachable, 3/3 port-unreachable, 3/4 fragmentation-needed, 3/5 source-route-failed,
    3/6 network-unknown, 3/7 host-unknown, 3/9 network-prohibited, 3/10 host-prohibited,
    3/11 tos-network-unreachable, 3/12 tos-host-unreachable, 3/13 communication-prohibited,
    3/14 host-precedence-violation, 3/15 precedence-cutoff, 4 source-quench, 5 redirect, 5/0 network-redirect,
    5/1 host-redirect, 5/2 tos-network-redirect, 5/3 tos-host-redirect, 8 echo-request ping,
    9 router-advertisement, 10 router-solicitation, 11 time-exceeded ttl-exceeded, 11/0 ttl-zero-during-transit,
    11/1 ttl-zero-during-reassembly, 12 parameter-problem, 12/0 ip-header-bad, 12/1 required-option-missing,
    13 timestamp-request, 14 timestamp-reply, 15 info-request, 16 info-reply, 17 address-mask-request,
    18 address-mask-reply`,
  6: `1 destination-unreachable, 1/0 no-route, 1/1 communication-prohibited, 1/2 beyond-scope,
    1/3 address-unreachable, 1/4 port-unreachable, 1/5 failed-policy, 1/6 reject-route, 2 packet-too-big,
    3 time-exceeded ttl-exceeded, 3/0 ttl-zero-during-transit, 3/1 ttl-zero-during-reassembly, 4 parameter-problem,
    4/0 bad-header, 4/1 unknown-header-type, 4/2 unknown-option, 128 echo-request ping, 129 echo-reply pong,
    130 mld-listener-query, 131 mld-listener-report, 132 mld-listener-done mld-listener-reduction,
    133 router-solicitation nd-router-solicit, 134 router-advertisement nd-router-advert,
    135 neighbour-solicitation neighbor-solicitation nd-neighbor-solicit,
    136 neighbour-advertisement neighbor-advertisement nd-neighbor-advert, 137 redirect nd-redirect,
    138 router-renumbering, 141 ind-neighbor-solicit, 142 ind-neighbor-advert, 143 mld2-listener-report`,
};

const index = (list: string): Map<string, string> =>
  new Map(
    list.split(/,\s+/).flatMap(entry => {
      const [numbers, ...names] = entry.split(' ');
      return names.map(name => [name, numbers] as const);
    }),
  );
const ICMP_NUMBERS = {4: index(ICMP_NAMES[4]), 6: index(ICMP_NAMES[6])};

/** Reads a name, `TYPE` or `TYPE/CODE`. */
export function readIcmp(text: string, family: Family): [type: number, code?: number] {
  const numbers = /^\d/.test(text) ? text : known(ICMP_NUMBERS[family].get(text.toLowerCase()), text, 'an ICMP type');
  const [type, code] = numbers.split('/').map(readNumber);
  return [type, code];
}
