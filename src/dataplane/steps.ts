// What is often asked of a walk.

import type {Side} from '../base/address.ts';
import {distinctPlaces, type Place} from '../base/problem.ts';
import type {Drop} from './drops.ts';
import type {Header, NatStep, Reason, RouteStep, RuleStep, Step, Walk} from './walk.ts';

export const MOST_PLACES = 16;

export const sideOf = (step: NatStep): Side => (step.type === 'DNAT' || step.type === 'REDIRECT' ? 'dst' : 'src');

export const dropOf = ({ending}: Walk): Drop | undefined => (ending.kind === 'dropped' ? ending : undefined);

/** Those that happened to the packet itself, not to a tunnel packet around it. */
export const stepsOf = <Kind extends Step['kind']>({steps}: Walk, kind: Kind): (Step & {kind: Kind})[] =>
  steps.filter((step): step is Step & {kind: Kind} => step.kind === kind && !step.outer);

export const natOf = (walk: Walk, side: Side): NatStep | undefined =>
  walk.steps.findLast((step): step is NatStep => step.kind === 'nat' && !step.outer && sideOf(step) === side);

/** The node has passed the request to a server that answers the client directly. */
export const isAnsweredPast = (walk: Walk): boolean =>
  stepsOf(walk, 'dispatch').length > 0 || stepsOf(walk, 'nat').some(({bpf}) => bpf?.role === 'service' && bpf.direct);

export const routingOf = (walk: Walk): RouteStep | undefined => stepsOf(walk, 'route').at(-1);

export const chainOf = ({chains}: Pick<RuleStep, 'chains'>): string => chains[chains.length - 1];

/** The set or map entry that the rule matched by. */
export const entryOf = ({reasons}: RuleStep): Place | undefined =>
  reasons.flatMap(reason => (reason.kind === 'lookup' && reason.entry) || []).at(-1);

export const testsMark = (reason: Reason): boolean =>
  reason.kind === 'value' && (reason.field === 'mark' || reason.field === 'ctMark');

export const setsMark = ({effects}: RuleStep): boolean =>
  effects.some(({effect}) => effect.kind === 'mark' && effect.target === 'mark');

/** The packet as it came to the node. */
export function headerOnArrival(walk: Walk): Header {
  const first = walk.steps.find(step => (step.kind === 'nat' || step.kind === 'rebind') && !step.outer);
  return first && 'before' in first ? first.before : walk.header;
}

/** The packet after a walk. An address that the kernel chose and no dump shows is empty. */
export function headerAfter(walk: Walk): Header {
  const source = natOf(walk, 'src');
  return source?.type === 'MASQUERADE' && !source.addressKnown ? {...walk.header, src: ''} : walk.header;
}

/** The lines of rules in order. If there are too many, those furthest from the end of their own list go. */
export function placesOf(lists: readonly (readonly RuleStep[])[], most = MOST_PLACES): Place[] {
  for (let kept = Math.max(...lists.map(list => list.length)); ; kept--) {
    const places = distinctPlaces(lists.flatMap(list => list.slice(-kept).map(step => step.rule.place)));
    if (places.length <= most || kept <= 1) return places;
  }
}
