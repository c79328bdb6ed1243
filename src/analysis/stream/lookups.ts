// Joins the DNS queries that one program made for one name: A and AAAA, retries, other servers, TCP and the search path.
// They share no socket and no ID, so what ties them is the host, the name and the time.

import {type Ends, reversed} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import {isFailure, TOGETHER} from '../../correlate/stream/messages-dns.ts';
import type {Summary} from '../../correlate/traffic.ts';
import {
  hasRecords,
  isTruncated,
  labelIn,
  Rcode,
  Rest,
  rcodeIn,
  restIn,
  Wanted,
  wantedIn,
} from '../../packet/application/message.ts';
import {Connection} from '../explain/connection.ts';
import type {Scene} from '../explain/scene.ts';
import {type Ask, addressesOf, asksOf, hasUnread, type Question, questionOf} from './said.ts';
import {areOnOnePath} from './search-path.ts';

/** `original` is as its asker sent it, and `final` as its server got it. */
type Placed = {readonly ask: Ask; readonly summary: Summary; readonly original: Ends; readonly final: Ends};

/** The name is in lower case. `isGood`: it got what it asked for. */
export type Query = Placed & Question & {readonly isGood: boolean};

/** In order of time. */
export type Lookup = readonly Query[];

/** Microseconds that a resolver may take to turn to another server, and that it may wait for a silent one. */
const TO_ANOTHER_SERVER = 1e6;
const TIMEOUT = 10e6;
/** Three servers, twice each. More are the program's own tries. */
const MOST_TRIES = 6;
const MOST = {open: 16, queries: 128};

const isNoSuchName = ({ask}: Placed): boolean => rcodeIn(ask.answer) === Rcode.NxDomain;
const isConclusive = ({answer}: Ask): boolean => answer !== 0 && !isFailure(answer) && !isTruncated(answer);

/** A name that has no IPv6 address is as usual as one that has. */
const isPlain = (ask: Ask): boolean =>
  isConclusive(ask) &&
  rcodeIn(ask.answer) === Rcode.NoError &&
  (hasRecords(ask.answer) || wantedIn(ask.question) !== Wanted.A);

export const wantsAddress = ({ask}: Placed): boolean => wantedIn(ask.question) !== Wanted.Other;

/** The query that gave the program what it was after. */
export const successOf = (lookup: Lookup): Query | undefined =>
  lookup.find(query => query.isGood && (wantsAddress(query) || !lookup.some(wantsAddress)));

/** Of names that the capture cuts off, only those of one socket are taken for the same. */
const settles = (other: Query, {name, type, summary}: Query): boolean =>
  other.name === name &&
  (name !== '' || other.summary === summary) &&
  isConclusive(other.ask) &&
  (other.type === type || isNoSuchName(other));

/** Those for which no server, sooner or later, said that the name does not exist or has no such record. */
export const unsettledIn = (lookup: Lookup): Query[] =>
  lookup.filter(
    query =>
      !query.ask.hadGoodTwin &&
      restIn(query.ask.answer) !== Rest.MayResolve &&
      !(query.ask.answer === 0 && hasUnread(query.summary)) &&
      !lookup.some(other => settles(other, query)),
  );

export const namesOf = (lookup: Lookup): string[] => [...new Set(lookup.flatMap(({name}) => name || []))];

/** Microseconds. */
export const lengthOf = (lookup: Lookup): number => Math.max(...lookup.map(({ask}) => ask.end)) - lookup[0].ask.start;

/** When its resolver had heard the response, or had at the latest given up on it. */
const overAt = ({ask}: Placed): number => ask.end + (ask.answer === 0 ? TIMEOUT : 0);

function continues(lookup: Lookup, next: Query): boolean {
  const last = lookup[lookup.length - 1];
  const patience = next.original.dst === last.original.dst ? TOGETHER : TO_ANOTHER_SERVER;
  if (lookup.length === MOST.queries || lookup.every(query => next.ask.start - overAt(query) > patience)) return false;
  // With a name cut off, the first label and the time are all that there is to go by.
  if (next.name === '' || last.name === '') return true;
  const isHeard = ({ask}: Query): boolean => isConclusive(ask) && !(ask.end > next.ask.start);
  const ofName = lookup.filter(({name}) => name === next.name);
  if (ofName.length > 0) {
    const tries = ofName.filter(({type}) => type === next.type);
    const isOver = tries.length > 0 && ofName.some(query => query.isGood && isHeard(query));
    // Another thread asks the same, while the first one's answer is on its way.
    const isRival = tries.some(
      ({ask, original}) =>
        isConclusive(ask) && original.dst === next.original.dst && next.ask.start - ask.start < TOGETHER,
    );
    return tries.length < MOST_TRIES && !tries.some(isHeard) && !isOver && !isRival;
  }
  // A search goes on for as long as a name gives nothing. Some resolvers make one for each type.
  if (lookup.some(({isGood, type}) => isGood && type === next.type) || lookup.every(({type}) => type !== next.type))
    return false;
  return (
    lookup.some(({name}) => areOnOnePath(name, next.name)) ||
    lookup.some(query => query.name === last.name && isNoSuchName(query)) ||
    (namesOf(lookup).length > 1 && lookup.some(isNoSuchName))
  );
}

/** The lookups in which something was not plain. The frames of all others are left unread. */
export class Lookups {
  private readonly bySummary = new Map<Summary, Lookup[]>();
  /** By the hash of their names' first label, in order of time. */
  readonly byLabel = new Map<number, Lookup[]>();
  /** Sockets that asked more than is remembered, by their hosts. */
  readonly crowded: ReadonlyMap<string, readonly Summary[]>;

  constructor(private readonly scene: Scene) {
    const {summaries} = scene.traffic;
    const labels = new Set<number>();
    for (const summary of summaries)
      for (const ask of asksOf(summary)) if (!isPlain(ask)) labels.add(labelIn(ask.question));
    const sockets = labels.size > 0 ? summaries.filter(({messages}) => messages?.kind === 'dns') : [];
    const placed = sockets
      .flatMap(summary => this.placed(summary, labels))
      .sort((a, b) => a.ask.start - b.ask.start || 0);
    for (const alike of groupBy(placed, ({original, ask}) => `${original.src} ${labelIn(ask.question)}`).values())
      this.join(alike);
    for (const lookups of this.byLabel.values()) lookups.sort(([a], [b]) => a.ask.start - b.ask.start || 0);
    this.crowded = groupBy(
      sockets.filter(({messages}) => messages?.kind === 'dns' && messages.forgotten > 0),
      summary => new Connection(scene, summary).outline.original.src,
    );
  }

  of(summary: Summary): readonly Lookup[] {
    return this.bySummary.get(summary) ?? [];
  }

  private placed(summary: Summary, labels: ReadonlySet<number>): Placed[] {
    const asks = asksOf(summary).filter(ask => labels.has(labelIn(ask.question)));
    if (asks.length === 0) return [];
    const {original, final} = new Connection(this.scene, summary).outline;
    return asks.map(ask =>
      ask.byClient
        ? {ask, summary, original, final}
        : {ask, summary, original: reversed(final), final: reversed(original)},
    );
  }

  /** All are one host's, and start with the same label. */
  private join(alike: readonly Placed[]): void {
    const open: Query[][] = [];
    let [troubled, openUntil] = [0, Number.NEGATIVE_INFINITY];
    for (const [index, placed] of alike.entries()) {
      const {ask} = placed;
      while (troubled < alike.length && (troubled < index || isPlain(alike[troubled].ask))) troubled++;
      const mayBeTwin = troubled < alike.length && !(alike[troubled].ask.start - ask.end > TOGETHER);
      if (!mayBeTwin && ask.start > openUntil) continue;

      const query = this.read(placed);
      const fitting = open.filter(known => continues(known, query));
      const lookup = fitting.findLast(known => known.at(-1)?.summary === query.summary) ?? fitting.at(-1);
      if (lookup) lookup.push(query);
      else if (open.push([query]) > MOST.open) this.list(open.shift() as Lookup);
      if (!isPlain(ask) || lookup?.some(one => !isPlain(one.ask)))
        openUntil = Math.max(openUntil, overAt(query) + TO_ANOTHER_SERVER);
    }
    for (const lookup of open) this.list(lookup);
  }

  private read(placed: Placed): Query {
    const [{traffic}, {ask}] = [this.scene, placed];
    const {name, type} = questionOf(traffic, ask);
    // The records for AAAA are often just the aliases of a name that has only A.
    const isGood =
      rcodeIn(ask.answer) === Rcode.NoError &&
      (type === 'AAAA' ? addressesOf(traffic, ask).length > 0 : hasRecords(ask.answer));
    const {summary, original, final} = placed;
    return {ask, summary, original, final, name: name.toLowerCase(), type, isGood};
  }

  private list(lookup: Lookup): void {
    if (lookup.every(({ask}) => isPlain(ask))) return;
    const label = labelIn(lookup[0].ask.question);
    if (!this.byLabel.get(label)?.push(lookup)) this.byLabel.set(label, [lookup]);
    for (const summary of new Set(lookup.map(query => query.summary)))
      if (!this.bySummary.get(summary)?.push(lookup)) this.bySummary.set(summary, [lookup]);
  }
}

export const lookupsIn = memo((scene: Scene) => new Lookups(scene));

const NO_LOOKUPS: readonly Lookup[] = [];

/** Those that it has a part in. None if they were all plain. */
export const lookupsOf = ({scene, summary}: Connection): readonly Lookup[] =>
  summary.messages?.kind === 'dns' ? lookupsIn(scene).of(summary) : NO_LOOKUPS;
