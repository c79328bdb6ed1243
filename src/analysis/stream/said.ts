// What a connection's messages said. Figures come from its summary; names and paths are read again from their frames.

import type {Address} from '../../base/address.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import type {Ask as MutableAsk} from '../../correlate/stream/messages-dns.ts';
import type {FramePlace} from '../../correlate/stream/messages-place.ts';
import type {Summary, Traffic} from '../../correlate/traffic.ts';
import {statusName} from '../../packet/application/dns.ts';
import {hasRecords, Rest, rcodeIn, restIn, Wanted, wantedIn} from '../../packet/application/message.ts';
import type {FrameDetail} from '../../packet/detail.ts';

export type Ask = Readonly<MutableAsk>;

/** Empty where the capture lacks it, or live capture no longer holds the frame. */
export type Question = {readonly name: string; readonly type: string};

const NO_ASKS: readonly Ask[] = [];

export const detailAt = (traffic: Traffic, place: FramePlace | null): FrameDetail | undefined =>
  place ? traffic.detail({point: traffic.points[place.point], position: place.position} as Sighting) : undefined;

/** Each HTTP status with its count, in the order of first appearance. It reads no frame. */
export function statusesOf({messages}: Summary): [status: number, count: number][] {
  const flat = messages?.kind === 'http' ? messages.statuses : [];
  const pairs: [number, number][] = [];
  for (let at = 0; at < flat.length; at += 2) pairs.push([flat[at], flat[at + 1]]);
  return pairs;
}

/** The first status that is no interim one. */
export const firstStatusOf = (summary: Summary): number | undefined =>
  statusesOf(summary).find(([status]) => status >= 200)?.[0];

/** The same, if it is what a proxy answers by itself when the server behind it fails. */
export function gatewayErrorOf(summary: Summary): number | undefined {
  const status = firstStatusOf(summary) ?? 0;
  return status >= 502 && status <= 504 ? status : undefined;
}

export const asksOf = ({messages}: Summary): readonly Ask[] => (messages?.kind === 'dns' ? messages.asks : NO_ASKS);

/** Some responses followed another in its TCP segment, so a query that seems to have none may have had one. */
export const hasUnread = (summary: Summary): boolean =>
  asksOf(summary).some(({answer}) => restIn(answer) !== Rest.Nothing);

export function questionOf(traffic: Traffic, {query, response, question}: Ask): Question {
  const known = wantedIn(question) === Wanted.A ? 'A' : wantedIn(question) === Wanted.Aaaa ? 'AAAA' : '';
  const {name = '', type = known} = detailAt(traffic, query)?.dns ?? detailAt(traffic, response)?.dns ?? {};
  return {name, type};
}

export const addressesOf = (traffic: Traffic, {answer, response}: Ask): readonly Address[] =>
  (hasRecords(answer) && detailAt(traffic, response)?.dns?.answers) || [];

/** NOERROR, NXDOMAIN and so on; null without a response. */
export const resultOf = ({answer}: Ask): string | null => (answer === 0 ? null : statusName(rcodeIn(answer)));

/** Whether it asked for such a name, be that in a query that is no longer listed. */
export function asksFor(traffic: Traffic, {messages}: Summary, isName: (name: string) => boolean): boolean {
  if (messages?.kind !== 'dns') return false;
  return (
    messages.asks.some(ask => isName(questionOf(traffic, ask).name)) ||
    !!messages.traces?.some(place => isName(detailAt(traffic, place)?.dns?.name ?? ''))
  );
}
