import {type Ends, SIDES, type Side, sameEnd, withEnd} from '../../base/address.ts';
import {natOf} from '../../dataplane/steps.ts';
import type {NatStep, Walk} from '../../dataplane/walk.ts';
import type {Topology} from '../../model/topology/topology.ts';
import {earlierNats, gives, type Observed, unchanged} from './fit.ts';

/** A change to one end of the request. */
export type Change = {
  readonly side: Side;
  readonly kind: NatStep['type'];
  readonly node: string;
  readonly before: Ends;
  readonly after: Ends;
  /** A capture or conntrack shows the result. Otherwise only the rules say so. */
  readonly isSeen: boolean;
  readonly step?: NatStep;
  /** No rule did it: conntrack took another port, as the first was in use. */
  readonly moved?: boolean;
  /** It happened somewhere after `node`'s last capture point and before this node's first. */
  readonly upTo?: string;
  /** It happened in a namespace of `node`'s host that has no dump. */
  readonly hidden?: boolean;
};

/** A change that the captures show and no rule explains. */
export function seenChange(topology: Topology, node: string, side: Side, before: Ends, seen: Ends): Change {
  const kind = side === 'dst' ? 'DNAT' : topology.ownerOf(seen.src) === node ? 'MASQUERADE' : 'SNAT';
  return {side, kind, node, before, after: withEnd(before, side, seen), isSeen: true};
}

/** The change that a rule made: to what was `seen`, or else to what the rule says. */
function ruleChange(node: string, side: Side, step: NatStep, before: Ends, seen: Ends | undefined): Change {
  // A shared walk has another client's port, so a port that it kept is this client's own.
  const sport = step.after.sport === step.before.sport ? before.sport : step.after.sport;
  const after = withEnd(before, side, seen ?? {...step.after, sport});
  return {side, kind: step.type, node, before, after, isSeen: !!seen, step};
}

/** What the node did to the request: the walk's translations where the captures allow them, and what else the captures show. */
export function changesOf(
  topology: Topology,
  walk: Walk,
  rivals: readonly Walk[],
  observed: Observed,
): {changes: Change[]; undecided?: NatStep[]} {
  const changes: Change[] = [];
  let now = observed.before;
  for (const side of SIDES) {
    const step = natOf(walk, side);
    const differs = (ends: Ends): boolean => !sameEnd(side, ends, observed.before);
    const exit = observed.exit[side];
    const seen = exit && differs(exit) ? exit : observed.hops.findLast(differs);
    let after = seen;
    if (step && !seen && !exit) {
      after = observed.later.find(ends => gives(step, ends) && differs(ends));
      const choices = rivals.flatMap(rival => natOf(rival, side) ?? []);
      // What is seen further on shows that the dumps do not tell the whole story.
      const belied = observed.later.some(
        ends =>
          (!natOf(walk, 'dst') && !unchanged('dst', ends, observed.before)) || (observed.seenLater && !differs(ends)),
      );
      if (!after && belied) continue;
      if (!after && choices.some(choice => !unchanged(side, choice.after, step.after)))
        return {changes, undecided: choices};
    }
    let change: Change | undefined;
    const ruleFits = step && (after ? gives(step, after) : !exit && step.addressKnown);
    if (ruleFits) {
      for (const earlier of earlierNats(walk, side)) {
        const midway = observed.hops.find(hop => differs(hop) && gives(earlier, hop));
        changes.push({...ruleChange(walk.node, side, earlier, now, midway), isSeen: !!(midway ?? after)});
        now = changes[changes.length - 1].after;
      }
      const byRule = ruleChange(walk.node, side, step, now, after);
      if (!sameEnd(side, byRule.after, now)) change = byRule;
    } else if (seen) {
      const onlyPort = side === 'src' && seen.src === now.src;
      const moved = onlyPort && (changes.length > 0 || walk.steps.some(one => one.kind === 'rule'));
      change = {...seenChange(topology, walk.node, side, now, seen), moved};
    }
    if (!change) continue;
    changes.push(change);
    now = change.after;
  }
  return {changes};
}
