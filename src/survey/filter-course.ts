// The terms that say how a connection went, and what was said in it.

import {lossesOf} from '../analysis/stream/loss.ts';
import {asksFor, detailAt, statusesOf} from '../analysis/stream/said.ts';
import {exchangesOf, splitOf, waitedInVain} from '../analysis/stream/time.ts';
import {UserError} from '../base/problem.ts';
import {Gap} from '../correlate/stream/timing-exchanges.ts';
import type {Summary} from '../correlate/traffic.ts';
import {CATALOGUE} from '../findings/catalogue.ts';
import {diagnose} from '../findings/diagnose.ts';
import {parseDuration} from './filter-moments.ts';
import {misplaced, type Term, takeComparison, takeLongest, takeWord} from './filter-term.ts';
import type {Survey} from './survey.ts';

const DELAYS = ['slow-server', 'queueing', 'zero-window'];

export function finding(survey: Survey, value: string): Term {
  const notes = CATALOGUE.filter(({code, noteOn, besideFault}) => code === value && (noteOn || besideFault));
  const isNoted = (id: number): boolean =>
    diagnose(survey.connection(id), notes).some(({definition}) => definition === notes[0]);
  return ({summary, kind}) => kind.codes.includes(value) || (notes.length > 0 && isNoted(summary.id));
}

/** The longest that its client waited for an answer, the first or any later one. Undefined if none was timed. */
function longestWait(survey: Survey, summary: Summary): number | undefined {
  const waits = [survey.latencyOf(summary.id), exchangesOf(summary)?.slowest, waitedInVain(summary)];
  const known = waits.filter(wait => wait !== undefined);
  return known.length > 0 ? Math.max(...known) : undefined;
}

export function latency(survey: Survey, words: string[]): Term {
  const compare = takeComparison(words);
  if (!compare) throw new UserError('the filter lacks a comparison after "latency", as in "latency > 1s"');
  const limit =
    takeLongest(words, text => (text === '0' ? 0 : parseDuration(text))) ??
    misplaced(takeWord(words, 'latency'), 'a time with its unit, such as 250ms or 1.5s,');
  return ({summary}) => {
    const wait = longestWait(survey, summary);
    return wait === undefined ? undefined : compare(wait, limit);
  };
}

/** It was held up. A long download or an idle stream is not. */
export function slow(survey: Survey): Term {
  const hasSlowOpening = finding(survey, 'slow');
  return candidate => {
    const {id, start, last, timing} = candidate.summary;
    const {codes, outcome} = candidate.kind;
    if (codes.some(code => DELAYS.includes(code))) return true;
    if (outcome !== 'answered' || Math.max(last - start, survey.latencyOf(id) ?? 0) < Gap.Prompt) return false;
    const resending = (timing.setbacks?.resend ?? 0) >= Gap.Long ? (splitOf(survey.connection(id))?.resend ?? 0) : 0;
    return resending >= Gap.Long || hasSlowOpening(candidate);
  };
}

/** "loss", "loss > 3", "loss >= 1%" */
export function loss(survey: Survey, words: string[]): Term {
  const lostBy = ({id}: Summary, byClient: boolean): number =>
    lossesOf(survey.connection(id)).reduce((sum, one) => sum + (one.byClient === byClient ? one.packets : 0), 0);
  const countOf = (summary: Summary): number => lostBy(summary, true) + lostBy(summary, false);
  const percentOf = (summary: Summary): number =>
    Math.max(
      (100 * lostBy(summary, true)) / (summary.client.packets || 1),
      (100 * lostBy(summary, false)) / (summary.server.packets || 1),
    );
  const compare = takeComparison(words);
  if (!compare) return ({summary, kind}) => kind.codes.includes('packet-loss') || countOf(summary) > 0;
  const [, limit, percent] =
    takeLongest(words, text => /^(\d+(?:\.\d+)?)( ?%)?$/.exec(text) ?? undefined) ??
    misplaced(takeWord(words, 'loss'), 'a number of packets or a percentage');
  return ({summary}) => compare(percent ? percentOf(summary) : countOf(summary), Number(limit));
}

export const STATUS_CLASS = /^[1-5](\dx|xx)$/i;

/** "503", "5xx", ">= 400" */
export function status(_: Survey, words: string[]): Term {
  const compare = takeComparison(words);
  const value = takeWord(words, 'status');
  if (!/^[1-9]\d\d$/.test(value) && (compare || !STATUS_CLASS.test(value)))
    misplaced(value, `an HTTP status, such as 503${compare ? '' : ' or 5xx'},`);
  const start = value.replace(/x/gi, '');
  const fits = (code: number): boolean => (compare ? compare(code, Number(value)) : String(code).startsWith(start));
  return ({summary}) => statusesOf(summary).some(([code]) => fits(code));
}

export const HOST_NAME = /^[\w*-]+(\.[\w*-]+)*\.?$/;

const bare = (name: string): string => name.toLowerCase().replace(/\.$/, '');

/** Whether the name is the pieces in their order, with anything between them. */
function fitsPieces(name: string, [first, ...rest]: readonly string[]): boolean {
  let at = name.startsWith(first) ? first.length : -1;
  for (const piece of rest.slice(0, -1)) {
    const found = at < 0 ? -1 : name.indexOf(piece, at);
    at = found < 0 ? -1 : found + piece.length;
  }
  return at >= 0 && name.slice(at).endsWith(rest[rest.length - 1]);
}

/** A resolver adds the domains of its search path to a name, unless that ends in a dot. */
function nameTest(value: string): (name: string) => boolean {
  if (!HOST_NAME.test(value)) misplaced(value, 'a DNS name');
  const wanted = bare(value);
  const pieces = wanted.split('*');
  if (pieces.length > 1) return name => fitsPieces(bare(name), pieces);
  return name => bare(name) === wanted || (!value.endsWith('.') && bare(name).startsWith(`${wanted}.`));
}

export function dns({scene: {traffic}}: Survey, value: string): Term {
  const isName = nameTest(value);
  return ({summary}) => asksFor(traffic, summary, isName);
}

export function tls({scene: {traffic}}: Survey, value: string): Term {
  const isName = nameTest(value);
  return ({summary: {messages}}) =>
    messages?.kind === 'tls' && isName(detailAt(traffic, messages.hello)?.serverName ?? '');
}
