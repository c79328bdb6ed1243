// What is taken for granted about Cilium, in words.

import {formatPlace} from '../../base/problem.ts';
import type {CiliumPremises, Switch} from '../../dataplane/cilium/facts.ts';
import {AGENT_DUMPS} from '../../findings/cilium/agent.ts';

type Sentences = {
  readonly [About in keyof CiliumPremises]: (premise: CiliumPremises[About], node: string, not: '' | 'not ') => string;
};

/** What each is taken to do, and the command that prints it. */
const MAPS: Readonly<
  Record<CiliumPremises['cilium-map']['map'], readonly [name: string, taken: string, command: string]>
> = {
  lb: ['lb map', 'translate nothing', AGENT_DUMPS.lb[0]],
  ipcache: ['ipcache', 'let the packet go on', AGENT_DUMPS.ipcache[0]],
  endpoint: ['endpoints', 'let the packet go on', AGENT_DUMPS.endpoints[0]],
  policy: ['policy map', 'admit the packet', AGENT_DUMPS.policy[0]],
  identity: ['identities', 'fit the policy map', AGENT_DUMPS.policy[0]],
  'source-range': ['source ranges', 'admit the client', '`cilium-dbg bpf lb list --source-ranges`'],
};

const SWITCHES: Readonly<Record<Switch, string>> = {
  tunnel: 'reach other nodes through a tunnel',
  'bpf-host-routing': 'use BPF host routing',
  'bpf-masquerade': 'masquerade in BPF',
  'node-port': 'serve node ports',
  'socket-lb': 'use socket load balancing',
  'pod-socket-lb': "use socket load balancing for pods' sockets",
  'direct-return': 'use direct server return',
};

const FEATURES: Readonly<Record<CiliumPremises['cilium-unmodelled']['feature'], readonly [name: string, may: string]>> =
  {
    'l7-proxy': ["Cilium's L7 proxy", 'refuse the request, or send it elsewhere'],
    'egress-gateway': ["Cilium's egress gateway", 'send the packet out by another node and address'],
    'cluster-mesh': ["Cilium's cluster mesh", 'send the packet to another cluster'],
    'host-firewall': ["Cilium's host firewall", 'drop the packet'],
    encryption: ["Cilium's encryption", 'drop the packet, or hide it from captures'],
    'cni-chaining': ['The plugin that Cilium is chained to', 'route the packet otherwise'],
    'calico-ebpf': ["Calico's eBPF data plane", 'drop, rewrite or divert the packet'],
    authentication: ["Cilium's mutual authentication", 'drop the first packets'],
    'ipv6-hairpin': ["A pod's call to itself over IPv6, before Cilium 1.19,", 'go unanswered'],
    'dsr-ipip': ["Cilium's direct server return by IPIP", 'send the packet in a tunnel'],
  };

/** Undefined for a program that is not Cilium's, by its name or its device's. */
export const unmappedProgram = (
  {device = '', name}: {device?: string; name?: string},
  node: string,
): string | undefined =>
  (name ? name.startsWith('cil_') : /^(?:cilium_|lxc[\da-f]{12}$)/.test(device))
    ? `No dump shows the maps of Cilium on ${node}, which may drop, rewrite or divert the packet; \`cilium sysdump\` or \`hopline collect\` saves them.`
    : undefined;

export const CILIUM_SENTENCES: Sentences = {
  'cilium-map'({map, endpoint, part}, node, not) {
    const [name, taken, command] = MAPS[map];
    const whose = `Cilium's ${name}${endpoint === undefined ? '' : ` of endpoint ${endpoint}`} on ${node}`;
    return `No dump shows ${part ? 'all of ' : ''}${whose}, which ${name.endsWith('s') ? 'are' : 'is'} taken ${not}to ${taken}; ${command} would tell.`;
  },
  'cilium-intent': (_, node) =>
    `Cilium's lb map on ${node} is taken to be as its agent lists the Services; ${AGENT_DUMPS.lb[0]} would tell.`,
  'cilium-mode': ({setting}, node, not) =>
    `Cilium on ${node} is taken ${not}to ${SWITCHES[setting]}; ${AGENT_DUMPS.status[0]} would tell.`,
  'cilium-packet-lb': (_, node, not) =>
    `Cilium on ${node} is taken ${not}to translate a pod's packet that socket load balancing has missed.`,
  'cilium-spared': ({address}, node, not) =>
    `ip-masq-agent on ${node} is taken ${not}to spare ${address}; \`cilium-dbg bpf ipmasq list\` would tell.`,
  'cilium-vni': ({address}, _, not) =>
    `No capture shows the VNI, so the node at ${address} is taken ${not}to have sent the packet itself.`,
  'cilium-reply': ({endpoint}, node, not) =>
    `The packet is taken ${not}to be a reply, which the policy of endpoint ${endpoint} on ${node} lets pass.`,
  'cilium-unmodelled': ({feature, place}, node) =>
    `${FEATURES[feature][0]} on ${node} (${formatPlace(place)}) is not modelled, and may ${FEATURES[feature][1]}.`,
};
