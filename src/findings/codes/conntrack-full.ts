import type {Place} from '../../base/problem.ts';
import {settingOf} from '../../model/devices.ts';
import type {NodeState} from '../../model/node.ts';
import {growConntrack} from '../advice/settings.ts';
import {foundOnTheWay} from '../bearing.ts';
import type {Definition} from '../definition.ts';

/** Shares of the limit. The count falls between a drop and the dump. */
const FULL = 0.9;
const FILLING = 0.75;

function usageOf(node: NodeState): {used: number; most: number; share: number; evidence: (Place | undefined)[]} {
  const [count, max] = ['count', 'max'].map(name => settingOf(node, `net.netfilter.nf_conntrack_${name}`));
  const most = Number(max?.value);
  const used = count ? Number(count.value) : most > 0 ? (node.conntrack?.length ?? 0) : 0;
  return {used, most, share: most > 0 ? used / most : 0, evidence: [max?.place, count?.place]};
}

export const conntrackFull: Definition = {
  code: 'conntrack-full',
  supersedes: ['wrong-source'],

  ofFailure({what, fate, last}, {topology}) {
    if (what !== 'request' || last.direction === 'out' || (fate.kind !== 'vanished' && fate.kind !== 'unknown'))
      return undefined;
    const state = topology.stateOf(last.point.node);
    const {used, most, share, evidence} = usageOf(state);
    const logged = state.kernelLog.find(({kind}) => kind === 'conntrack-full');
    if (share < FULL && !logged) return undefined;
    return {
      node: state.name,
      message: `The conntrack table of ${state.name} is full${share < FULL ? '' : ` (${used} entries, limit ${most})`}, so it drops the first packet of new connections.`,
      restsOn: [!logged && {unless: '`dmesg | grep "table full"` there would confirm it.'}],
      fix: growConntrack(state.name, most),
      evidence: [...evidence, logged?.place],
    };
  },

  besideFault: connection => connection.outcome !== 'refused' && foundOnTheWay(conntrackFull, connection)[0],

  *inState({cluster}) {
    for (const node of cluster.nodes.values()) {
      const {used, most, share, evidence} = usageOf(node);
      const message = `The conntrack table of ${node.name} holds ${used} of ${most} entries. Once it is full, new connections are dropped.`;
      if (share >= FILLING)
        yield {node: node.name, isNote: share < FULL, message, fix: growConntrack(node.name, most), evidence};
    }
  },
};
