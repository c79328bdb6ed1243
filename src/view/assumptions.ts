// What a walk takes for granted, in words.

import {type Family, familyOf} from '../base/address.ts';
import {formatPlace} from '../base/problem.ts';
import type {Assumption, Premises, UnmodelledSetting} from '../dataplane/premises.ts';
import {iptablesOf} from '../findings/advice/command.ts';
import {linkStateWords} from '../findings/codes/link-down.ts';
import {CILIUM_SENTENCES, unmappedProgram} from './cilium/assumptions.ts';
import {choiceText, hex, mapName, verdictText} from './rule-words.ts';
import {SWITCH_SENTENCES} from './switch-words.ts';

/** `not` is empty where the premise is taken to hold. */
type Sentence<About extends keyof Premises> = (premise: Premises[About], node: string, not: '' | 'not ') => string;

const tell = (...commands: string[]): string => `${commands.map(command => `\`${command}\``).join(' and ')} would tell`;
const ip = (family: Family, object: string): string => tell(`ip ${family === 6 ? '-6 ' : ''}${object}`);
const saved = (family: Family): string => tell(`${iptablesOf('iptables', family)}-save`);
const ALL_ROUTES = 'ip route show table all';

const MATCH_LACKS = {
  value: 'nothing shows what it tests',
  mangle: 'no dump shows the mangle table, where connection marks are set',
  members: 'the dump may not show all members of the set',
  'changed-set': 'an earlier rule has just changed the set',
};

const SETTINGS: Readonly<Record<UnmodelledSetting, string>> = {
  'net.ipv4.conf.all.bc_forwarding': 'the broadcast is taken not to be forwarded',
  'net.ipv4.conf.all.mc_forwarding': 'no multicast route is taken to apply',
  'net.ipv6.conf.all.mc_forwarding': 'no multicast route is taken to apply',
  'net.ipv4.tcp_fwmark_accept': "the answer is taken not to inherit the request's mark",
  'net.ipv4.fwmark_reflect': "the answer is taken not to inherit the request's mark",
  'net.ipv6.fwmark_reflect': "the answer is taken not to inherit the request's mark",
  'net.ipv4.fib_multipath_use_neigh': 'every next hop is taken to be reachable',
  'net.ipv4.vs.backup_only': 'the node is taken not to be a backup director',
  'net.ipv4.vs.drop_packet': 'IPVS is taken not to be short of memory',
  'net.ipv4.vs.cache_bypass': 'the packet is taken not to bypass the service',
};

const BEYOND: Readonly<Record<string, string>> = {
  wireguard:
    'encrypts the packet; a peer is taken to admit it, and the outer packet is not followed; `wg show` would tell',
  'wireguard-in': 'is taken to decrypt the packet and to admit its source; `wg show` would tell',
  erspan: 'is a tunnel whose outer packet is not followed',
};

function routingRuleLack(lack: Premises['routing-rule']['lack']): string {
  if (typeof lack === 'object')
    return 'boundTo' in lack
      ? `no dump shows whether the socket is bound to ${lack.boundTo}`
      : `\`${lack.unmodelled}\` is not modelled`;
  return {
    port: 'the port is not known',
    user: 'no dump shows which user sent the packet',
    interface: 'no dump shows where the packet comes in',
  }[lack];
}

const attached = ({chain, backend, table}: Premises['chain-order']['first']): string =>
  `${chain} (${backend} table ${table})`;

const SENTENCES: {readonly [About in keyof Premises]: Sentence<About>} = {
  ...CILIUM_SENTENCES,
  ...SWITCH_SENTENCES,
  'too-many-outcomes': (_, node) => `The rules of ${node} have too many outcomes; only some are followed.`,
  disputed: ({place, by}) => `${formatPlace(place)} is taken to hold, although ${formatPlace(by)} disagrees.`,
  'unclaimed-device': ({device, kind}, node) =>
    `${device} on ${node} belongs to ${kind === 'openvswitch' ? 'Open vSwitch' : `a device of type ${kind}`}, which ${kind === 'openvswitch' ? '' : 'is not modelled and '}may drop, rewrite or divert the packet${kind === 'openvswitch' ? `; ${tell('ovs-ofctl show BRIDGE', 'ovs-ofctl dump-flows BRIDGE')}` : ''}.`,
  'stays-in-switch': ({device}, node, not) =>
    `The switch behind ${device} is taken ${not}to keep the packet from the routing of ${node}.`,
  program: ({device, name}, node) =>
    unmappedProgram({device, name}, node) ??
    `An eBPF or tc program${name ? ` (${name})` : ''} on ${device ? `${device} of ` : ''}${node} is not modelled, and may drop, rewrite or divert the packet.`,

  'no-rules': ({family}, node) => `No dump shows the rules of ${node}, so none is taken to match; ${saved(family)}.`,
  'unread-rules'({family, backend}, node) {
    const tool = backend === 'nftables' ? backend : iptablesOf(backend, family);
    return `The ${tool} rules of ${node} could not be read, so none is taken to match; ${tell(backend === 'nftables' ? 'nft list ruleset' : `${tool}-save`)}.`;
  },
  'no-table': ({family, table, hook, leadsOn}, node) =>
    `No dump shows ${hook ? `${table} ${hook}` : `the ${table} table`} of ${node}, which is taken to ${leadsOn ? 'do nothing itself' : 'be empty'}; ${saved(family)}.`,
  'chain-order': ({first, second}, _, not) =>
    `${attached(first)} is taken to run ${not ? 'after' : 'before'} ${attached(second)}: their priority is the same, and no dump shows the order.`,
  'chain-entered': ({table, hook, chain}, _, not) =>
    `No dump shows a rule that leads to ${chain}; ${table} ${hook} is taken ${not}to lead there.`,
  'chain-returns': ({table, chain, isShown}, _, not) =>
    `${isShown ? `The dump may not show all of ${chain}; the rest` : `The chain ${chain} of table ${table} is in no dump, and`} is taken to ${not ? 'accept' : 'return'}.`,
  'no-earlier-rule': ({table, chain}) =>
    `The dump may not show all of ${table} ${chain}; no other rule is taken to come first.`,
  'policy-accepts': ({table, chain}) => `No dump shows the policy of ${table} ${chain}, which is taken to be ACCEPT.`,
  'hiding-dialect': ({caveat}) => caveat,
  'verdict-applies': ({chain, verdict}, _, not) =>
    `${verdictText(verdict)} in ${chain} is taken ${not}to apply; the dump may hide one of its matches.`,
  match: ({chain, text, lack}, _, not) =>
    `\`${text}\` in ${chain} is taken ${not}to match, because ${typeof lack === 'object' ? lack.why : MATCH_LACKS[lack]}.`,
  'unknown-set': ({name, text, isIpset}, _, not) =>
    `The set ${name} is in no dump, so \`${text}\` is taken ${not}to match; ${tell(isIpset ? 'ipset save' : 'nft list ruleset')}.`,
  'no-map-entry': ({name}) =>
    `The dumps do not tell whether ${mapName(name)} has an entry for the packet; it is taken to have none.`,
  'queue-accepts': ({chain}, _, not) =>
    `A rule in ${chain} queues the packet to a program (NFQUEUE), which is taken to ${not ? 'drop' : 'accept'} it.`,
  synproxy: ({chain}) => `SYNPROXY in ${chain} answers the handshake itself, and is taken to pass the connection on.`,
  effect({chain, effect}) {
    if (effect.kind === 'changeSet')
      return `A rule in ${chain} changes the set ${effect.name}; other packets are taken to find it as it was saved.`;
    return `A rule in ${chain} ${effect.kind === 'aside' ? effect.does : `is taken to let the packet go on, because ${effect.why}`}.`;
  },
  'proxy-listens': ({port, listens}, node) =>
    `A transparent proxy is taken to listen on port ${port} of ${node}${listens === false ? ', although the saved sockets show none' : `; ${tell('ss -lntu')}`}.`,
  'fib-stops': (_, node, not) =>
    `The kernel of ${node} is taken to be one whose IPv6 \`fib\` ${not ? 'passes over' : 'stops at'} a thrown or suppressed route.`,
  'tos-zero': () => 'The packet is taken to come with a TOS of 0.',

  'first-of-range': ({action: {kind, to}}) =>
    `${kind} picks from ${to.address}-${to.lastAddress} by a hash; the first address stands for all.`,
  'unknown-address': ({action, choice}) =>
    `No dump shows ${choice ? choiceText(choice) : 'the address'}, which ${action} takes; ${tell('ip addr')}.`,
  'no-entry-clash': () =>
    "The packet gets a conntrack entry of its own, which is taken not to clash with its connection's.",
  'same-zone-back': ({zone}, node) =>
    `The answer is taken to be put in conntrack zone ${zone} on ${node}, as the request is.`,
  'no-ipvs-service': ({address}) =>
    `IPVS is taken to have no service at ${address}, as no dump shows one; ${tell('ipvsadm -Ln')}.`,
  'ipvs-name': ({name, address}, _, not) =>
    `The IPVS service ${name} is taken ${not}to be ${address}; ${tell('ipvsadm -Ln')}.`,

  'own-address': ({address}, node, not) => `${address} is taken ${not}to be an address of ${node}; ${tell('ip addr')}.`,
  'unknown-route': ({address}, node) =>
    `No dump shows the route of ${node} to ${address}; ${ip(familyOf(address), 'route')}.`,
  'implied-route': ({address, via, device}) =>
    `${address} is taken to be routed via ${via} on ${device}; ${ip(familyOf(address), 'route')}.`,
  'unknown-next-hop': ({address}, node) =>
    `The route of ${node} to ${address} does not show its next hop; ${tell('ip nexthop')}.`,
  'no-better-route': ({address}, node) => `${node} is taken to have no better route to ${address} than the dumps show.`,
  'only-default-route': ({address}, node) =>
    `The routes of ${node} are cut short; ${address} is taken to have none but the default.`,
  'route-back': ({address, device}) =>
    `The route back to ${address} is taken to ${device ? `leave by ${device}` : 'be one that the dumps show'}; ${tell(ALL_ROUTES)}.`,
  'cut-table': ({table, rule, hasRoutes}) =>
    `Routing table ${table} (${formatPlace(rule)}) is taken to ${hasRoutes ? 'have no other routes' : 'be empty'}; ${tell(ALL_ROUTES)}.`,
  'unused-table': ({table, family}, node) =>
    `No routing rule of ${node} is taken to lead to table ${table}; ${ip(family, 'rule')}.`,
  'routing-rule': ({priority, lack}, _, not) =>
    `Routing rule ${priority} is taken ${not}to apply: ${routingRuleLack(lack)}.`,
  tos: ({tos}, node, not) => `The packet is taken ${not}to have the TOS ${hex(tos)}, by which ${node} routes.`,
  'routed-to-proxy': (_, __, not) =>
    `Routing is taken ${not}to deliver the packet to the transparent proxy; ${tell('ip rule', ALL_ROUTES)}.`,
  'route-wraps': ({encap}) => `The route wraps the packet (encap ${encap}), which is not followed.`,
  'neighbour-answers': ({address, device}) =>
    `By the dumps ${address} did not answer on ${device}; it is taken to answer now.`,
  'in-vrf': ({vrf, sender}) =>
    sender === undefined
      ? `The socket is taken to be bound to the VRF ${vrf}, or l3mdev_accept to let it take the packet.`
      : `The packet from ${sender} is taken to be sent in the VRF ${vrf}, and to meet each hook once.`,
  'route-localnet': (_, node) => `route_localnet is taken to be 1 on ${node}; ${tell('sysctl net')}.`,
  'unmodelled-setting': ({name, value}) => `${name} is ${value}; ${SETTINGS[name]}.`,

  'link-state': ({device, state}, _, not) =>
    `By the dumps ${device} ${linkStateWords(state)}, which is taken ${not}to be so when the packet comes.`,
  'comes-in-anyway': ({device, state}) =>
    `By the dumps ${device} ${linkStateWords(state)}; the packet is taken to come in by it all the same.`,
  'end-of-model': ({device, kind}) =>
    `${device} ${BEYOND[kind] ?? `hands the packet to IPsec, which is not followed${kind === 'xfrm' ? `; ${tell('ip -d addr', 'ip xfrm policy')}` : ''}`}.`,
  qdisc: ({device, qdisc, options}) =>
    `The ${qdisc} qdisc of ${device} is taken to let the packet pass${options === undefined ? `; ${tell('tc qdisc')}` : options && ` (${options})`}.`,
  'for-this-mac': ({address, device}) =>
    `The frame for ${address} is taken to be sent to the node, not to a macvlan or ipvlan on ${device}.`,
  'for-another-device': ({address, device}, node, not) =>
    `${address} is on the link of ${device}, so the frame is taken ${not}to be for a macvlan, ipvlan or other host there, which the rules of ${node} do not see.`,
  'child-and-parent': ({address, device}) =>
    `A macvlan or ipvlan and its parent cannot reach each other, so ${address} gets this packet from ${device} only if the switch sends the frame back, as most do not.`,
  'unseen-namespace': ({as, device}, node) =>
    as === 'socket'
      ? `The tunnel packets of ${device} on ${node} are sent by another namespace, of which there is no dump; add the state of the host itself.`
      : `No device of ${node} takes this tunnel packet, so it is taken to be for one in a namespace of which there is no dump.`,
  'vlan-tag': ({device, vlan}, _, not) => `The frame on ${device} is taken ${not}to be tagged for ${vlan}.`,
  'bridge-netfilter': ({name}, node, not) => `${name} is taken to be ${not ? 0 : 1} on ${node}.`,
  'proxy-arp': ({name, address}, node, not) =>
    `${name} is 1, and ${node} is taken ${not}to answer ARP for ${address} first.`,
  hairpin: ({port}, _, not) =>
    `Hairpin mode is taken to be ${not ? 'off' : 'on'} for ${port ?? "the sender's port"}; ${tell('ip -d addr')}.`,
  'capture-promiscuous': ({bridge}, _, not) =>
    `The capture on ${bridge} is taken ${not}to have made it promiscuous, which stands in for hairpin mode.`,
  'port-admits': ({bridge, port}, _, not) =>
    `${port ?? `A port of ${bridge}`} is locked, and is taken ${not}to admit the sender's MAC.`,
  'ports-isolated': ({bridge}, _, not) =>
    `The two ports of ${bridge} are taken ${not}to be both isolated; ${tell('ip neigh', 'bridge fdb')}.`,
  'common-vlan': ({bridge}) =>
    `${bridge} filters VLANs, and is taken to have one in common for this packet; ${tell('bridge vlan')}.`,
  'mac-known': ({bridge, port}) => `${bridge} does not flood to ${port}; it is taken to know the receiver's MAC.`,
  segmented: ({port}) =>
    `The packet exceeds the MTU of the port ${port}, and is taken to be cut into segments that fit.`,
  'tunnel-port': ({device, port}) => `${device} is taken to be VXLAN on UDP port ${port}; ${tell('ip -d addr')}.`,
  'tunnel-peer': ({device, kind}) =>
    `No dump names the other end of ${device}, so the tunnel packet is not followed; ${kind === 'vxlan' ? tell('ip neigh', 'bridge fdb') : tell('ip -d addr')}.`,
  'tunnel-not-followed': ({device, as}) =>
    as === 'port'
      ? `The port ${device} is a tunnel, whose outer packet is not followed.`
      : `The tunnel packet is itself routed into ${device ?? 'IPsec'}, and is not followed there.`,

  'carrier-tracked': (_, node, not) =>
    `conntrack on ${node} is taken ${not}to know the encrypted packets' flow already, as it does while ${node} keeps the tunnel up.`,
  'wireguard-listed': ({device, extent}) =>
    `${device} is taken to have no other peers and AllowedIPs than ${extent === 'file' ? 'its file has' : 'are shown'}; ${tell('wg show')}.`,
  'policies-listed': (_, node) => `${node} is taken to have no other IPsec policies; ${tell('ip xfrm policy')}.`,
  'ipsec-carries': ({direction, isWanted}, node, not) =>
    `The packet is taken ${not}to ${direction === 'in' ? 'have come' : 'leave'} through IPsec${isWanted ? `, which a policy of ${node} asks for` : `; ${tell('ip xfrm policy')}`}.`,
  'no-xfrm-state': ({peer}, node, not) =>
    `${node} has no IPsec state with ${peer}, and IKE is taken ${not ? '' : 'not '}to make one in time.`,
  'bare-esp': () =>
    `IPsec is taken to have a state for it, and to send ESP without UDP around it; ${tell('ip xfrm state list nokeys')}.`,
  'esp-nearby': (_, node) =>
    `ESP of a fitting size leaves ${node} just then, and may hold it; ${tell('ip xfrm policy')}.`,
};

function sentenceOf({premise, node, holds, repeats}: Assumption): string {
  const sentence = (SENTENCES[premise.about] as Sentence<keyof Premises>)(premise, node, holds ? '' : 'not ');
  return repeats ? `${sentence} So for ${repeats} more like it.` : sentence;
}

export const assumptionTexts = (assumptions: readonly Assumption[]): string[] => [
  ...new Set(assumptions.map(sentenceOf)),
];
