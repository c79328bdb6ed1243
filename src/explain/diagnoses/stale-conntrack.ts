import {protocolName} from '../../base/protocols.ts';
import {UNSEEN_CHAIN} from '../../kernel/reasons.ts';
import {natOf, unchanged} from '../fit.ts';
import {endOf} from '../headers.ts';
import {type Cause, fault} from './diagnosis.ts';

/** NAT rules are read for a connection's first packet only; a client that keeps its port keeps the old answer. */
export const staleConntrack: Cause = ({what, replay}, {summary}) => {
  for (const {node, entry, walk, before, after, hops} of what === 'request' ? replay.visits : []) {
    const rule = natOf(walk, 'dst');
    // With the entry in hand, a table that no dump shows leaves it likely; a chain that none shows might explain the entry.
    const unseen = walk.steps.some(step => step.kind === 'rule' && step.because.includes(UNSEEN_CHAIN));
    if (!rule || (walk.blind && (!entry || unseen || summary.opened)) || unchanged('dst', after, rule.after)) continue;
    if (!entry && (summary.opened || !hops.some(hop => hop.direction === 'out'))) continue;
    const went = unchanged('dst', after, before) ? 'on untranslated' : `to ${endOf(after, 'dst')}`;
    return fault('stale-conntrack', entry && !walk.blind ? 'shown' : 'likely', node, {
      message: `${entry ? 'An old conntrack entry' : 'Something, most likely an old conntrack entry,'} on ${node} sends this flow ${went}, where no current rule would: a new connection to ${endOf(before, 'dst')} goes to ${endOf(rule.after, 'dst')}.${entry ? '' : ` \`conntrack -L\` on ${node} would show it.`}`,
      fix: `On ${node}: conntrack -D -p ${protocolName(summary.protocol)} --orig-dst ${before.dst}. Or make the client open a new socket.`,
      evidence: [...(entry ? [entry.place] : []), rule.place],
    });
  }
  return undefined;
};
