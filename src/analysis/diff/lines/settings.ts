// The sysctls.

import {familyOf} from '../../../base/address.ts';
import {Proto} from '../../../base/protocols.ts';
import type {Walk} from '../../../dataplane/walk.ts';
import type {NodeState} from '../../../model/node.ts';
import {deviceOfSetting} from '../level.ts';
import {type Aim, need} from '../needs.ts';
import {crosses, type Line, type Lister} from './line.ts';

const isForwarded = ({steps}: Walk): boolean => steps.some(step => step.kind === 'hook' && step.hook === 'FORWARD');
const isBridged = ({steps}: Walk): boolean => steps.some(({kind}) => kind === 'bridge');
const comesIn = ({steps}: Walk): boolean => steps.some(step => step.kind === 'tap' && step.direction === 'in');
const usesLoopback = (walk: Walk): boolean => [walk.header.src, walk.header.dst].some(end => end.startsWith('127.'));
const FOREIGN = need('saddrType', 'local', true);
const IPV4 = need('family', 4);

/** The settings that walks heed: on which, and what a packet needs for that. */
const HEEDED: readonly (readonly [RegExp, (walk: Walk) => boolean, Aim])[] = [
  [/[._]forward(?:ing)?$/, isForwarded, [...FOREIGN, ...need('daddrType', 'local', true)]],
  [/^net\.bridge\.bridge-nf-call-ip/, isBridged, FOREIGN],
  [/\.(?:rp_filter|accept_local|src_valid_mark|disable_ipv6)$/, comesIn, FOREIGN],
  [/\.route_localnet$/, usesLoopback, IPV4],
  [
    /echo_ignore_all$/,
    ({ending}) => ending.kind === 'delivered',
    [...need('protocol', Proto.Icmp), ...need('daddrType', 'local')],
  ],
  [
    /^net\.ipv4\.vs\.(?:conntrack|snat_reroute)$/,
    ({steps}) => steps.some(step => 'service' in step && step.service),
    [],
  ],
];

/** Figures of the moment, and secrets that each start draws anew. */
const NO_SETTING = /^(?!net\.)|_count$|_key$|stable_secret$|\.(?:hop_limit|mtu)$/;

/** Writing one of these writes `forwarding` of every device too. */
const FORWARDING = {ipv4: 'net.ipv4.ip_forward', ipv6: 'net.ipv6.conf.all.forwarding'};

function followsAnother(name: string, node: NodeState, partner: NodeState): boolean {
  const leader = FORWARDING[name.slice(4, 8) as keyof typeof FORWARDING];
  const [own, theirs] = [node, partner].map(({sysctls}) => sysctls.get(leader)?.value);
  return name.endsWith('.forwarding') && name !== leader && own !== theirs && node.sysctls.get(name)?.value === own;
}

export const settings: Lister = (node, partner) => {
  const lines = [...node.sysctls].flatMap(([name, {value, place}]): Line | [] => {
    if (NO_SETTING.test(name) || followsAnother(name, node, partner)) return [];
    const device = deviceOfSetting(name);
    const line = {place, list: 'settings', key: `${name} ${value.split(/\s+/)}`, device};
    const [, applies, needs = []] = HEEDED.find(([pattern]) => pattern.test(name)) ?? [];
    if (!applies) return line;
    const family = /ipv6|ip6/.test(name) ? 6 : 4;
    return {
      ...line,
      aim: () => [...need('family', family), ...need('iif', device), ...needs],
      bearsOn: walk => familyOf(walk.header.dst) === family && applies(walk) && (!device || crosses(device)(walk)),
    };
  });
  const place = node.bridgeNetfilterAbsent;
  return place
    ? [...lines, {place, list: 'settings', key: 'no br_netfilter', aim: () => FOREIGN, bearsOn: isBridged}]
    : lines;
};
