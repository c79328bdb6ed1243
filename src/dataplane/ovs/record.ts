// Turns a passage into the steps of a walk.

import {type Ends, PORT_OF, reversed, SIDES, type Side, sameEnd, sameEnds, withEnd} from '../../base/address.ts';
import {distinctPlaces, type Place} from '../../base/problem.ts';
import type {Nat} from '../../model/openflow/flow.ts';
import type {OvsPort} from '../../model/ovs.ts';
import {assume, leaveOpen, type Run, record} from '../engine/run.ts';
import {translate, vetDestination} from '../engine/translate.ts';
import {sideOf, stepsOf} from '../steps.ts';
import {type End, wayTo} from './course.ts';
import {endsIn, headerOf, numberIn} from './openflow/packet.ts';
import type {FlowEvent, Lookup, Passage, Write} from './openflow/passage.ts';
import type {Zones} from './zones.ts';

export const placeOf = ({flow, bucket}: Lookup): Place | undefined => (bucket?.group ?? flow)?.place;

const beginsPass = ({how}: Lookup): boolean => how === 'entry' || how === 'ct';

/** The lookup that translates, after the bucket that chose for it and the flow that called the group. */
function behind(lookup: Lookup): Lookup[] {
  const way = wayTo(lookup);
  const chooser = way.slice(0, way.findIndex(beginsPass) + 1).find(({bucket}) => bucket);
  return [...new Set([chooser?.caller, chooser, lookup])].filter(each => each !== undefined);
}

const FIELDS: Readonly<Record<Side, RegExp>> = {src: /^(?:nw|ipv6|tp)_src$/, dst: /^(?:nw|ipv6|tp)_dst$/};

class Recorder {
  private readonly way: ReadonlySet<Lookup>;
  private readonly translating = new Set<Lookup>();
  /** They are told once it is known which lookups translate. */
  private readonly entries: (() => void)[] = [];
  private ends: Ends;
  /** The flows have turned the packet into its own answer. */
  isAnswered = false;

  constructor(
    private readonly run: Run,
    private readonly zones: Zones,
    private readonly end: End,
    private readonly verdict: Lookup | undefined,
  ) {
    this.way = new Set(wayTo(end.by));
    this.ends = run.header;
  }

  lookUp(lookup: Lookup): void {
    const way = wayTo(lookup);
    this.entries.push(() => {
      const role = lookup === this.verdict ? 'verdict' : this.translating.has(lookup) ? 'nat' : undefined;
      record(this.run, {kind: 'lookup', lookup, depth: way.findIndex(beginsPass), role});
    });
  }

  tell(event: FlowEvent): void {
    const {run} = this;
    if (event.kind === 'ct') this.track(event);
    else if (event.kind === 'controller' && event.action.pause)
      leaveOpen(run, {
        about: 'left-to-controller',
        place: placeOf(event.by),
        resolves: event.reply?.kind === 'resolve',
      });
    else if (event.kind === 'doubt') {
      const {about: doubt, text, rival} = event;
      const state = doubt === 'meter' || doubt === 'learn' ? assume : leaveOpen;
      // These are told by the event that they come with, or at the end.
      if (doubt !== 'group' && doubt !== 'port' && doubt !== 'pause')
        state(run, {about: 'flow-doubt', place: placeOf(event.by), doubt, text, rival: rival?.place});
    } else if (event.kind === 'patch' && (event === this.end || this.leadsOn(event, 'entry'))) {
      this.rewrite(endsIn(event.packet), event.by);
      this.entries.push(() => {
        record(run, {kind: 'port', bridge: event.bridge.name, port: event.port.name ?? '', direction: 'out'});
        record(run, {kind: 'port', bridge: event.to.name, port: event.peer.name ?? '', direction: 'in'});
      });
    }
  }

  close(): void {
    const {run, end} = this;
    if (end.kind !== 'controller') this.rewrite(endsIn(end.packet), end.by);
    for (const entry of this.entries) if (!run.ending) entry();
    const {ttl, tos} = headerOf(end.packet, run.header);
    run.header = {...run.header, ttl: run.header.ttl === undefined ? undefined : ttl, tos};
  }

  private leadsOn({by}: FlowEvent, how: Lookup['how']): boolean {
    return [...this.way].some(lookup => lookup.how === how && lookup.caller === by);
  }

  private track(event: FlowEvent<'ct'>): void {
    const {action, zone, by, packet, result} = event;
    const isOnWay =
      action.table === undefined ? this.way.has(wayTo(by).find(beginsPass) as Lookup) : this.leadsOn(event, 'ct');
    const state = numberIn(result, 'ct_state') ?? 0;
    if (isOnWay) this.rewrite(endsIn(packet), by);
    this.entries.push(() =>
      record(this.run, {kind: 'track', zone, state, committed: this.zones.committed.get(result)}),
    );
    if (isOnWay) for (const side of SIDES) this.change(side, endsIn(result), by, action.nat);
  }

  /** What flows have set, without conntrack, by the time that the packet looks so. */
  private rewrite(now: Ends, at: Lookup): void {
    if (sameEnds(now, this.ends) || this.isAnswered) return;
    this.isAnswered = now.src === this.ends.dst && sameEnds(now, reversed(this.ends));
    for (const side of SIDES) {
      let write: Write | undefined = at.writes.at(-1) ?? at.after;
      while (write && !FIELDS[side].test(write.field)) write = write.previous;
      if (write) this.change(side, now, write.by);
    }
  }

  private change(side: Side, now: Ends, by: Lookup, nat?: Nat): void {
    if (this.isAnswered || (sameEnd(side, now, this.ends) && now[PORT_OF[side]] === this.ends[PORT_OF[side]])) return;
    const {run} = this;
    const lookups = behind(by);
    const {flow} = run.connection;
    const bound = flow?.direction === 'reply' ? SIDES.find(other => other !== side) : side;
    const [from, ends] = [this.ends, withEnd(this.ends, side, now)];
    const of = (flow?.opening ? stepsOf(flow.opening, 'nat') : []).find(
      step => step.by === 'flow' && sideOf(step) === bound && step.after[bound] === (bound === side ? now : from)[side],
    );
    this.ends = ends;
    if (!of) for (const lookup of lookups) this.translating.add(lookup);
    this.entries.push(() => {
      const [before, after] = [run.header, {...run.header, ...withEnd(run.header, side, ends)}];
      if (of) {
        run.header = after;
        record(run, {kind: 'rebind', of, before, after});
        return;
      }
      const [place, ...path] = distinctPlaces(lookups.toReversed().map(placeOf));
      const [first, last] = nat?.ports ?? [0, 0];
      const [address, lastAddress] = nat?.addresses ?? [];
      const range = {
        ports: first === last ? undefined : {from: first, to: last},
        lastAddress: lastAddress === address ? undefined : lastAddress,
      };
      const type = side === 'dst' ? 'DNAT' : 'SNAT';
      translate(run, {type, by: 'flow', after, place, path: path.reverse(), lookups, ...range});
      // The host may translate again what goes to an internal port.
      const isFinal =
        ends.dst === this.ends.dst && !('port' in this.end && (this.end.port as OvsPort).type === 'internal');
      if (side === 'dst' && !flow && !range.lastAddress && isFinal) vetDestination(run);
    });
  }
}

/** Records all lookups, and gives the run the packet as it is at the `end`. True if the flows answer it themselves. */
export function recordPassage(run: Run, {lookups, events}: Passage, zones: Zones, end: End, verdict?: Lookup): boolean {
  const recorder = new Recorder(run, zones, end, verdict);
  const last = end.kind === 'patch' ? end.at : lookups.length;
  let next = 0;
  for (let at = 0; at <= last; at++) {
    for (; next < events.length && events[next].at <= at; next++) recorder.tell(events[next]);
    if (at < last) recorder.lookUp(lookups[at]);
  }
  recorder.close();
  return recorder.isAnswered;
}
