import type {Side} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import {CtState, CtStatus, type Effect} from '../../model/rule.ts';
import {sideOf, stepsOf} from '../steps.ts';
import type {Arrival, Header, MissedEntry, NatStep, Tracking} from '../walk.ts';

export type ZoneEffect = Effect & {kind: 'zone'};

/** What conntrack holds about a packet. */
export type CtView = {
  readonly flow: Arrival['flow'];
  /** Undefined until the packet reaches conntrack. */
  readonly state: CtState | undefined;
  /** Set by a rule ahead of conntrack, or else by conntrack. */
  readonly tracking?: Tracking;
  /** Until conntrack has seen the packet: the rule that chose its zone. */
  readonly zoneRule?: {readonly effect: ZoneEffect; readonly place: Place};
  readonly missed?: MissedEntry;
  /** The first packet, before and after all NAT. */
  readonly original: Header;
  readonly translated: Header;
  /** CtStatus bits. */
  readonly status: number;
  readonly mark: number;
  /** The CtStatus bits of the ends of this packet at which NAT has had its one turn. */
  readonly done: number;
};

export const statusOf = (side: Side): CtStatus => (side === 'dst' ? CtStatus.Dnat : CtStatus.Snat);

/** The translations that were made at netfilter's hooks. Other planes keep their own. */
export const bindingsOf = (flow: Arrival['flow']): NatStep[] =>
  flow?.opening ? stepsOf(flow.opening, 'nat').filter(({hook}) => hook) : [];

export function ctViewOf(header: Header, flow?: Arrival['flow']): CtView {
  const bindings = bindingsOf(flow);
  const translated = flow?.opening?.header ?? header;
  const seen = flow ? CtStatus.SeenReply | CtStatus.Confirmed : 0;
  return {
    flow,
    state: undefined,
    tracking: undefined,
    zoneRule: undefined,
    missed: undefined,
    original: bindings[0]?.before ?? translated,
    translated,
    status: bindings.reduce((bits, step) => (step.by === 'rule' ? bits | statusOf(sideOf(step)) : bits), seen),
    mark: flow?.opening?.ctMark ?? 0,
    done: 0,
  };
}

export const hasEntry = ({state}: CtView): boolean =>
  state !== undefined && state !== CtState.Invalid && state !== CtState.Untracked;

export const isReply = (connection: CtView): boolean => connection.flow?.direction === 'reply';

/** Conntrack knows the packet as a later one of its connection. */
export const isFollower = ({flow, missed}: CtView): boolean => flow !== undefined && !missed;
