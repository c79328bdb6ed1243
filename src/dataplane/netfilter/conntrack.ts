import type {Place} from '../../base/problem.ts';
import {isIcmp, Proto, TcpFlag} from '../../base/protocols.ts';
import {CtState, type Effect} from '../../model/rule.ts';
import {leaveOpen, type Run} from '../engine/run.ts';
import type {MissedEntry, Tracking, Zone} from '../walk.ts';
import {ctViewOf, isReply, type ZoneEffect} from './ct-view.ts';
import {tcpFlagsOf} from './fields.ts';

// nf_conntrack_core.c, xt_CT.c and nft_ct.c

const STATES = {established: CtState.Established, related: CtState.Related, invalid: CtState.Invalid};
const DEFAULT_ZONE: Tracking = {zone: {original: 0, reply: 0}};

export function untrack(run: Run, place: Place): void {
  run.connection = {...run.connection, state: CtState.Untracked, tracking: {untrackedBy: place}};
}

/** The first rule to speak decides, and none does once conntrack has seen the packet. */
export function chooseTracking(run: Run, effect: Effect & {kind: 'notrack' | 'zone'}, place: Place): void {
  const {state, tracking} = run.connection;
  const undoes = effect.kind === 'zone' && effect.undoesNotrack && state === CtState.Untracked;
  if ((state || tracking) && !undoes) return;
  if (effect.kind === 'notrack') {
    untrack(run, place);
    return;
  }
  const zone = zoneOf(effect, place, run.mark);
  run.connection = {...run.connection, state: undefined, tracking: {zone}, zoneRule: {effect, place}};
}

function zoneOf({id, direction}: ZoneEffect, place: Place, mark: number): Zone {
  const number = id === 'mark' ? mark & 0xffff : id;
  return {original: direction === 'reply' ? 0 : number, reply: direction === 'original' ? 0 : number, place};
}

/** A zone by mark goes by the mark that the packet has when it reaches conntrack. */
function trackingOf({connection: {zoneRule, tracking = DEFAULT_ZONE}, mark}: Run): Tracking {
  return zoneRule && 'zone' in tracking ? {zone: zoneOf(zoneRule.effect, zoneRule.place, mark)} : tracking;
}

function missedEntry(first: Tracking, now: Tracking, direction: 'original' | 'reply'): MissedEntry | undefined {
  if ('untrackedBy' in now) {
    if ('untrackedBy' in first) return undefined;
    return {cause: 'untracked', which: 'this', evidence: [now.untrackedBy]};
  }
  if ('untrackedBy' in first) return {cause: 'untracked', which: 'first', evidence: [first.untrackedBy]};
  const [own, entry] = [now.zone[direction], first.zone[direction]];
  if (own === entry) return undefined;
  const evidence = [first.zone.place, now.zone.place].filter(place => place !== undefined);
  const mayClash = first.zone.original === now.zone.original;
  return {cause: 'zone', own, entry, evidence, mayClash};
}

/** Whether a packet from the middle of a connection can start an entry. */
export function opensEntry(run: Run): boolean {
  const {protocol} = run.header;
  if (protocol !== Proto.Tcp) return !(isIcmp(protocol) && isReply(run.connection));
  const flags = tcpFlagsOf(run) & (TcpFlag.Syn | TcpFlag.Ack | TcpFlag.Fin | TcpFlag.Rst);
  const picksUp = run.node.sysctls.get('net.netfilter.nf_conntrack_tcp_loose')?.value !== '0';
  return flags === TcpFlag.Syn || (flags === TcpFlag.Ack && picksUp);
}

/** An invalid packet has nothing attached to it, so on a second pass rules and conntrack start afresh. */
export function forgetIfInvalid(run: Run): void {
  const {state, missed, flow} = run.connection;
  if (state === CtState.Invalid && missed) run.connection = ctViewOf(run.header, flow);
}

/** Finds the packet's entry, or makes one. */
export function track(run: Run): void {
  const {connection, header} = run;
  const {flow, state} = connection;
  const tracking = trackingOf(run);
  if (state && state !== CtState.Untracked) return;
  const first = flow?.state === 'invalid' ? undefined : flow?.opening?.tracking;
  const missed = flow && first && missedEntry(first, tracking, flow.direction);
  if (!missed) {
    run.connection = {
      ...connection,
      state: state ?? (flow ? STATES[flow.state] : CtState.New),
      tracking,
      zoneRule: undefined,
    };
    return;
  }
  const alone = state ?? (opensEntry(run) ? CtState.New : CtState.Invalid);
  if (alone === CtState.New && missed.cause === 'zone' && missed.mayClash) leaveOpen(run, {about: 'no-entry-clash'});
  run.connection = {...ctViewOf(header), flow, tracking, missed, state: alone};
}
