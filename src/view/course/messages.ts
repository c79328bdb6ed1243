// What was said in DNS, HTTP/1 and TLS.

import type {Connection} from '../../analysis/explain/connection.ts';
import {endName} from '../../analysis/stream/aborts.ts';
import {type Lookup, lengthOf, lookupsOf, successOf} from '../../analysis/stream/lookups.ts';
import {
  type Ask,
  addressesOf,
  asksOf,
  detailAt,
  hasUnread,
  questionOf,
  resultOf,
  statusesOf,
} from '../../analysis/stream/said.ts';
import {formatEnd} from '../../base/address.ts';
import {Proto} from '../../base/protocols.ts';
import {counted, duration, grouped, listOf} from '../../base/words.ts';
import type {Summary, Traffic} from '../../correlate/traffic.ts';
import {isTruncated} from '../../packet/application/message.ts';
import {TLS_ALERTS} from '../../packet/application/tls.ts';
import type {CourseLine} from '../report.ts';

export type DnsQueryAnswer = {
  /** Null where the capture lacks it. */
  name: string | null;
  /** A, AAAA, SRV and so on. */
  type: string | null;
  /** NOERROR, NXDOMAIN, SERVFAIL, REFUSED and so on; null if no response was seen, or it followed another in a TCP segment. */
  result: string | null;
  addresses: readonly string[];
  /** The response did not fit, and asks for a retry over TCP. */
  truncated?: true;
  /** How often it was sent, if more than once. */
  tries?: number;
};

export type MessagesAnswer = {
  dns?: {
    /** In order of time, and at most 64: the first, the latest and those that failed. */
    queries: DnsQueryAnswer[];
    /** How many more there were. */
    omitted?: number;
  };
  http?: {
    /** Of the first request. */
    method?: string;
    /** Of the first request, without its query or any password. */
    path?: string;
    requests: number;
    /** How many responses had each status. */
    statuses: Record<string, number>;
  };
  tls?: {
    serverName?: string;
    /** The first that was sent in clear, other than close_notify. */
    alert?: {name: string; by: 'client' | 'server'};
  };
};

const MOST_QUERIES = 4;

function queryAnswer(traffic: Traffic, ask: Ask): DnsQueryAnswer {
  const {name, type} = questionOf(traffic, ask);
  return {
    name: name || null,
    type: type || null,
    result: resultOf(ask),
    addresses: addressesOf(traffic, ask),
    ...(isTruncated(ask.answer) && {truncated: true}),
    ...(ask.tries > 1 && {tries: ask.tries}),
  };
}

export function messagesAnswer({summary, traffic}: Connection): MessagesAnswer {
  const {messages} = summary;
  if (!messages) return {};
  if (messages.kind === 'dns') {
    const queries = asksOf(summary).map(ask => queryAnswer(traffic, ask));
    return {dns: {queries, ...(messages.forgotten > 0 && {omitted: messages.forgotten})}};
  }
  if (messages.kind === 'http') {
    const [method, path] = detailAt(traffic, messages.first)?.label?.split(' ') ?? [];
    const [{requests}, statuses] = [messages, Object.fromEntries(statusesOf(summary))];
    return {http: path ? {method, path, requests, statuses} : {requests, statuses}};
  }
  const serverName = detailAt(traffic, messages.hello)?.serverName;
  const {alert} = messages;
  const name = alert && (TLS_ALERTS[alert.description] ?? `number ${alert.description}`);
  return {
    tls: {...(serverName && {serverName}), ...(name && {alert: {name, by: endName(alert.byClient)}})},
  };
}

function queryText(
  {name, type, result, addresses, truncated, tries}: DnsQueryAnswer,
  saysName: boolean,
  unanswered: string,
): string {
  const nothing = type === 'A' || type === 'AAAA' ? 'no address' : 'answered';
  const outcome = result === 'NOERROR' ? listOf(addresses, 3) || nothing : (result ?? unanswered);
  const question = [type, saysName && name].filter(Boolean).join(' ') || 'a query';
  return `${question}: ${truncated ? 'truncated' : outcome}${tries ? ` (sent ${tries} times)` : ''}`;
}

function dnsText({queries, omitted = 0}: NonNullable<MessagesAnswer['dns']>, summary: Summary): string {
  const unanswered = hasUnread(summary) ? 'not read, as answers share a segment' : 'no answer';
  if (queries.length <= MOST_QUERIES)
    return queries
      .map((query, index) => queryText(query, query.name !== queries[index - 1]?.name, unanswered))
      .join('; ');
  const names = new Set(queries.flatMap(({name}) => name ?? []));
  return `${grouped(queries.length + omitted)} queries, for ${listOf([...names].slice(0, 3)) || 'names that the capture lacks'}${names.size > 3 ? ' and others' : ''}`;
}

/** How a lookup that this connection did not settle went on in others. */
function sequelOf({summary}: Connection, lookup: Lookup): string | undefined {
  const found = successOf(lookup);
  const isCut = lookup.some(query => query.summary === summary && isTruncated(query.ask.answer));
  const lacksRetry = isCut && lookup.every(query => query.summary.protocol !== Proto.Tcp);
  if (lacksRetry) return 'no query over TCP is seen after the truncated answer';
  if (!found || found.summary === summary) return undefined;
  const how = found.summary.protocol === Proto.Tcp ? ' over TCP' : '';
  const after = lengthOf(lookup) >= 0 ? `, and took ${duration(lengthOf(lookup))} in all` : '';
  return `the lookup got ${found.name ? `${found.type} ${found.name}` : 'its answer'} from ${formatEnd(found.original, 'dst')}${how}${after}`;
}

function httpText({method, path, requests, statuses}: NonNullable<MessagesAnswer['http']>): string {
  const first = method ? `${method} ${path}` : requests > 0 && counted(requests, 'request');
  const asked = method && requests > 1 ? `${first} and ${grouped(requests - 1)} more` : first;
  const counts = Object.entries(statuses).map(([status, count]) =>
    count > 1 ? `${grouped(count)} × ${status}` : status,
  );
  return [asked, counts.join(', ') || 'no status seen'].filter(Boolean).join(': ');
}

export function messagesLines(connection: Connection): CourseLine[] {
  const {dns, http, tls} = messagesAnswer(connection);
  const [lookup] = lookupsOf(connection);
  const alert = tls?.alert && `the ${tls.alert.by} sent the alert ${tls.alert.name}`;
  const lines = {
    DNS: [dns && dnsText(dns, connection.summary), lookup && sequelOf(connection, lookup)],
    HTTP: [http && httpText(http)],
    TLS: [tls?.serverName && `for ${tls.serverName}`, alert],
  };
  return Object.entries(lines)
    .map(([label, parts]) => ({label, text: parts.filter(Boolean).join('; ')}))
    .filter(({text}) => text !== '');
}
