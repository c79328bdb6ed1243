import {formatEnd, sameEnd} from '../../base/address.ts';
import {bypassesStack, runsCilium} from '../../model/cilium/role.ts';
import {lostWhileEncrypted} from '../advice/ciphers.ts';
import {showRules} from '../advice/command.ts';
import {lacking} from '../advice/dumps.ts';
import {watchDrops} from '../cilium/agent.ts';
import {endsUnmapped, lostUnmapped} from '../cilium/unmapped.ts';
import {countOf, packetName, pointName} from '../claims.ts';
import type {Definition} from '../definition.ts';
import {isSwitched, lookInSwitch} from '../switch/advice.ts';

/** It came into a node and did not come out, and the dumps do not say why. */
export const lostInNode: Definition = {
  code: 'lost-in-node',
  supersedes: ['unanswered'],

  ofFailure(failure, {topology, traffic}) {
    const {fate, last} = failure;
    if (fate.kind !== 'vanished') return undefined;
    if (fate.encryption && fate.visit.node !== last.point.node)
      return lostWhileEncrypted(failure, fate.encryption, fate.absent);
    if (endsUnmapped(topology, failure)) return lostUnmapped(topology, failure);
    const {node, walk, changes} = fate.visit;
    const state = topology.stateOf(node);
    const {rules, sysctls} = state;
    const mayBeDamaged = last.tunnel?.dport && !['correct', 'absent'].includes(traffic.detail(last).outerChecksum);
    const unread = lacking(state, last.dst, 'legacy rules', 'nft');
    const causes = [
      rules.tables.length === 0 || (walk.blind && fate.opaque.length === 0)
        ? `a rule that the dumps lack (${showRules(last.dst)})`
        : unread.length > 0
          ? `a rule in the other iptables back end or in nftables (${unread.join(', ')})`
          : 'a rule that was changed before the dumps were saved',
      ...(sysctls.size === 0 ? ['forwarding or rp_filter (`sysctl net`)'] : []),
      ...(mayBeDamaged ? ["a bad checksum from the sender's offload (UdpInCsumErrors in `nstat -as`)"] : []),
      ...lacking(state, last.dst, 'conntrack counters').map(command => `conntrack (${command})`),
      ...['drop', 'insert_failed'].flatMap(name =>
        countOf(topology, node, `conntrack.${name}`) ? `conntrack, if ${name} rises in \`conntrack -S\`` : [],
      ),
      'an eBPF or tc program (`bpftool net`)',
    ];
    const inKernel = ` ${runsCilium(state) ? 'If it names none,' : 'Then'} look there for ${causes.join('; ')}.`;
    const mayBeFiltered =
      changes.some(({kind, before}) => kind === 'DNAT' && sameEnd('dst', before, last)) &&
      !last.point.placed.capture.facts.filter;
    return {
      node,
      tells: 'place',
      message: `The ${packetName(failure)} is seen at ${pointName(last)} and not at ${fate.absent.interface}, where it should come next.`,
      restsOn: [
        {unless: 'Nothing in the dumps drops it.'},
        {absence: fate.absent},
        mayBeFiltered && {
          unless: `A capture filter on ${formatEnd(last, 'dst')} would hide it too, since ${node} translates that first.`,
        },
      ],
      fix: isSwitched(state, walk)
        ? lookInSwitch(state)
        : `See that the dumps are from ${node} and from that time.${runsCilium(state) ? ` ${watchDrops(node)}` : ''}${bypassesStack(state) ? '' : inKernel}`,
    };
  },
};
