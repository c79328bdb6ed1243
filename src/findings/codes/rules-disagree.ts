import type {Visit} from '../../analysis/explain/replay.ts';
import {SIDES} from '../../base/address.ts';
import {hasPorts, Proto} from '../../base/protocols.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {dropOf, natOf, stepsOf} from '../../dataplane/steps.ts';
import {replacesKubeProxy} from '../../model/cilium/role.ts';
import {showConntrack} from '../advice/command.ts';
import {doubtsOf} from '../certainty.ts';
import {SHOW_CT} from '../cilium/agent.ts';
import type {Definition} from '../definition.ts';
import {isJoinedByLength, TWO_PACKETS} from '../joined-by-length.ts';

const leftTwice = (hops: readonly Sighting[]): boolean => {
  const exits = hops.filter(hop => hop.direction === 'out');
  return new Set(exits.map(hop => hop.point)).size < exits.length;
};

export const rulesDisagree: Definition = {
  code: 'rules-disagree',

  noteOn({topology, opening, summary}) {
    // The middle of a TCP connection follows its conntrack entry, not the rules.
    if (summary.protocol === Proto.Tcp && !summary.opened) return undefined;
    if (hasPorts(summary.protocol) && opening.hops.some(({dport}) => dport === null)) return undefined;
    const isCertain = ({node, walk}: Visit): boolean =>
      !walk.blind &&
      walk.assumptions.length === 0 &&
      doubtsOf(topology, [{rules: stepsOf(walk, 'rule'), node}]).length === 0;
    const isSeenWhole = ({hops}: Visit, index: number): boolean =>
      (index > 0 ? hops.length > 0 : hops[0].direction === 'in') && !leftTwice(hops);
    const visit = opening.visits.find(
      (one, index) =>
        !one.agrees && isCertain(one) && isSeenWhole(one, index) && topology.stateOf(one.node).rules.tables.length > 0,
    );
    if (!visit) return undefined;
    const {node, walk} = visit;
    const entries = replacesKubeProxy(topology.stateOf(node)) ? SHOW_CT : showConntrack(walk.header.dst);
    return {
      node,
      message: `The saved state of ${node} would ${dropOf(walk) ? 'drop this request, but it went on' : 'translate this request otherwise than the captures show'}. The captures are right: the rules changed in between, are another node's, or an older conntrack entry or an eBPF program is at work.`,
      restsOn: [isJoinedByLength(opening.hops) && {unless: TWO_PACKETS}],
      fix: `Save the state of ${node} again while capturing, ${entries} included.`,
      evidence: [dropOf(walk)?.evidence[0], ...SIDES.map(side => natOf(walk, side)?.place)],
    };
  },
};
