import {CtState, CtStatus} from '../state/rules/rule.ts';
import type {Arrival, Header, NatStep} from './walk.ts';

export type Side = 'src' | 'dst';

/** What conntrack holds about a packet. */
export type Connection = {
  readonly flow: Arrival['flow'];
  /** Undefined until the packet reaches conntrack. */
  readonly state: CtState | undefined;
  /** The first packet, before and after all NAT. */
  readonly original: Header;
  readonly translated: Header;
  /** CtStatus bits. */
  readonly status: number;
  readonly mark: number;
  /** The CtStatus bits of the ends of this packet at which NAT has had its one turn. */
  readonly done: number;
};

const STATES = {established: CtState.Established, related: CtState.Related, invalid: CtState.Invalid};

export const sideOf = (step: NatStep): Side => (step.type === 'DNAT' || step.type === 'REDIRECT' ? 'dst' : 'src');

export const statusOf = (side: Side): CtStatus => (side === 'dst' ? CtStatus.Dnat : CtStatus.Snat);

export const bindingsOf = (flow: Arrival['flow']): NatStep[] =>
  flow?.opening.steps.filter((step): step is NatStep => step.kind === 'nat' && !step.outer) ?? [];

export function connectionOf(header: Header, flow?: Arrival['flow']): Connection {
  const bindings = bindingsOf(flow);
  const translated = flow?.opening.header ?? header;
  const seen = flow ? CtStatus.SeenReply | CtStatus.Confirmed : 0;
  return {
    flow,
    state: undefined,
    original: bindings[0]?.before ?? translated,
    translated,
    status: bindings.reduce((bits, step) => (step.by === 'rule' ? bits | statusOf(sideOf(step)) : bits), seen),
    mark: flow?.opening.ctMark ?? 0,
    done: 0,
  };
}

export const tracked = (connection: Connection): Connection =>
  connection.state ? connection : {...connection, state: connection.flow ? STATES[connection.flow.state] : CtState.New};

export const hasEntry = ({state}: Connection): boolean =>
  state !== undefined && state !== CtState.Invalid && state !== CtState.Untracked;

export const isReply = (connection: Connection): boolean => connection.flow?.direction === 'reply';
