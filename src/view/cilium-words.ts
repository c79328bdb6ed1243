// What Cilium's programs do, and what is taken for granted about them, in words.

import type {CiliumPremises, CiliumStep} from '../dataplane/cilium/facts.ts';

type Sentences = {
  readonly [About in keyof CiliumPremises]: (premise: CiliumPremises[About], node: string, not: '' | 'not ') => string;
};

export const CILIUM_SENTENCES: Sentences = {
  'cilium-map': ({map, part}, node) =>
    `No dump shows ${part ? 'all of ' : ''}Cilium's ${map} map on ${node}, which may drop, rewrite or divert the packet.`,
  'cilium-intent': (_, node) => `Cilium's lb map on ${node} is taken to be as \`cilium-dbg service list\` says.`,
  'cilium-mode': ({setting}, node, not) =>
    `Cilium on ${node} is taken ${not}to use ${setting}; \`cilium-dbg status --verbose\` would tell.`,
  'cilium-packet-lb': (_, node, not) =>
    `Cilium on ${node} is taken ${not}to translate a pod's packet that socket load balancing has missed.`,
  'cilium-spared': ({address}, node, not) =>
    `ip-masq-agent on ${node} is taken ${not}to spare ${address}; \`cilium-dbg bpf ipmasq list\` would tell.`,
  'cilium-vni': ({address}, _, not) =>
    `No capture shows the VNI, so the node at ${address} is taken ${not}to have sent the packet itself.`,
  'cilium-reply': ({endpoint}, node, not) =>
    `The packet is taken ${not}to be a reply, which the policy of endpoint ${endpoint} on ${node} lets pass.`,
  'cilium-unmodelled': ({feature}, node) =>
    `Cilium's ${feature} on ${node} is not modelled, and may drop, rewrite or divert the packet.`,
};

export const ciliumLine = (step: CiliumStep) =>
  step.kind === 'policy'
    ? ({kind: 'rule', stage: `${step.direction} policy`, text: 'allow', place: step.row?.place} as const)
    : ({kind: 'route', stage: 'BPF', text: `redirect to ${step.device ?? step.to}`, place: step.place} as const);
