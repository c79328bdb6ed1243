// ovn-nbctl acl-list, lb-list and lr-nat-list.
import {parseAddress, parseEndpoint, parsePrefix} from '../../base/address.ts';
import {protocolNumber} from '../../base/protocols.ts';
import type {Acl} from '../../model/ovn/rows.ts';
import {startsWithAny} from '../dialect.ts';
import {wordsOf} from '../words.ts';
import {type OvnListing, ovnCommand, parseBackends, UUID} from './listing.ts';

const ACL = /^((?:from|to)-lport) +(\d+) \((.*)\) (allow(?:-related|-stateless)?|drop|reject|pass)(?: (.*))?$/;

export const aclList: OvnListing = {
  name: 'ovn-nbctl acl-list',
  claims: /^(?:from|to)-lport +\d+ \(/,
  grammar: {isWhole: head => ACL.test(head), marksOnly: true},
  command: ovnCommand('acl-list'),
  open:
    ({acls}) =>
    (line, place) => {
      const [row, direction, priority, match, action, rest = ''] = ACL.exec(line) ?? [];
      if (!row) return false;
      acls.push({
        name: /\blog\(name=([^,)]+)/.exec(rest)?.[1],
        direction: direction as Acl['direction'],
        priority: Number(priority),
        match,
        action,
        isAfterBalancing: rest.includes('[after-lb]'),
        place,
      });
      return true;
    },
};

const LB_HEADER = /^UUID +LB +PROTO +VIP +IPs/;
const PROTOCOL = /^(?:tcp|udp|sctp)$/;
const VIP = String.raw`(?:\d+\.\d+\.\d+\.\d+|\[?[\da-f]*:[\da-f]*:[\da-f:]*]?)(?::\d+)?(?: |$)`;
const LONGEST_NAME = 16;

export const lbList: OvnListing = {
  name: 'ovn-nbctl lb-list',
  claims: startsWithAny(LB_HEADER, `${UUID} {4}.{16} {4}(?:tcp|udp|sctp)? +${VIP}`),
  // A load balancer's further addresses.
  holds: new RegExp(String.raw`^ {40,}(?:\S+ +)?${VIP}|^${UUID} `),
  command: ovnCommand('lb-list'),
  open({vips}) {
    let balancer: {uuid: string; name?: string} | undefined;
    return (line, place) => {
      if (LB_HEADER.test(line)) return true;
      const [start = '', uuid, name] = new RegExp(`^(${UUID}) {4}(.{0,${LONGEST_NAME}})`).exec(line) ?? [];
      if (uuid) balancer = {uuid, name: (name.endsWith(' ') && name.trim()) || undefined};
      const words = wordsOf(line.slice(start.length).trim());
      const protocol = PROTOCOL.test(words[0]) ? protocolNumber(words.shift() ?? '') : undefined;
      const [vip, backends] = [parseEndpoint(words[0] ?? ''), parseBackends(words[1])];
      if (!balancer || !vip || !backends) return uuid !== undefined && !words[0];
      vips.push({...balancer, ...vip, protocol, backends, place});
      return true;
    };
  },
};

const NAT_HEADER = /^TYPE +(?:GATEWAY_PORT +)?(?:MATCH +)?EXTERNAL_IP +/;
const NAT_ROW = /^(?:[sd]nat|dnat_and_snat)(?: {4,}\S| [\da-f.:]+ [\da-f.:/]+$)/;

export const natList: OvnListing = {
  name: 'ovn-nbctl lr-nat-list',
  claims: startsWithAny(NAT_HEADER, NAT_ROW),
  command: ovnCommand('lr-nat-list'),
  open:
    ({nats}) =>
    (line, place) => {
      if (!NAT_ROW.test(line)) return NAT_HEADER.test(line);
      const [type, ...words] = wordsOf(line);
      // Columns may be empty or overflow, and that of the match may hold addresses too.
      const [outer = '', logical] = words.filter(word => /[.:]/.test(word) && parsePrefix(word)).slice(-2);
      const external = parseAddress(outer);
      if (!external || !logical) return false;
      nats.push({type, external, logical, place});
      return true;
    },
};
