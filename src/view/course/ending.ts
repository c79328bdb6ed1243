import type {Connection, Failure} from '../../analysis/explain/connection.ts';
import {isUnreadable, PATIENCE, wasOpen} from '../../analysis/explain/outcome.ts';
import {endName} from '../../analysis/stream/aborts.ts';
import {forgeryOf} from '../../analysis/stream/forgery.ts';
import {Proto} from '../../base/protocols.ts';
import {duration} from '../../base/words.ts';
import type {Summary} from '../../correlate/traffic.ts';
import type {CourseLine} from '../report.ts';
import {inMs} from './time.ts';

export type Ending = {
  /** `timed-out`: it had stalled or was never answered, and an end gave up. `open`: the captures show no end. */
  how: 'closed' | 'reset' | 'timed-out' | 'open';
  /** Who sent the first FIN or the reset, or stopped trying. `path`: a reset that neither end sent. */
  by?: 'client' | 'server' | 'path';
  /** From its first packet to its ending; for an open one, to its last packet. Null in text without times. */
  afterMs: number | null;
};

export type EndingAnswer = {
  /** For TCP and SCTP, unless the opening was refused. */
  ending?: Ending;
};

type Ended = Omit<Ending, 'afterMs'> & {readonly after: number};

/** Each wait is twice the last, so a sender that is silent for twice as long as it had been trying has stopped. */
function hasStoppedTrying({summary: {closing, start, last}, traffic}: Connection, failure: Failure): boolean {
  const tried = last - (closing.retry?.since ?? start);
  const sinceFailure = last - traffic.clocks.commonTime(failure.last);
  return tried > 0 && traffic.coverage.outlasted(failure.replay.hops[0], sinceFailure + 2 * tried + PATIENCE);
}

/** The FIN was sent again, and the other end, whose packets the captures do show, said nothing. */
function isFinIgnored({closing, client, server}: Summary): boolean {
  const [closer, peer] = closing.closedBy === 'client' ? [client, server] : [server, client];
  const isOwed = ((closer.acknowledged - closer.next) | 0) <= 0 && !!closer.delivery?.resent;
  return isOwed && peer.packets > 0 && !peer.finished && !closing.abort;
}

function endingOf(connection: Connection): Ended | undefined {
  const {summary, outcome, failure} = connection;
  const {protocol, start, last, closing} = summary;
  const {abort, closedBy, closedAfter, retry} = closing;
  const isLogged = Number.isNaN(closing.heard) && closing.clientStamp === 0 && summary.closed && !abort && !closedBy;
  if ((protocol !== Proto.Tcp && protocol !== Proto.Sctp) || outcome === 'refused' || isLogged || isUnreadable(summary))
    return undefined;
  const hasStalled = outcome === 'stalled';
  if (closedBy && outcome !== 'reset')
    return {how: hasStalled ? 'timed-out' : 'closed', by: closedBy, after: closedAfter};
  if (abort) {
    const by = forgeryOf(connection) ? 'path' : endName(abort.byClient);
    return {how: hasStalled && by !== 'path' ? 'timed-out' : 'reset', by, after: abort.time - start};
  }
  if (failure && hasStoppedTrying(connection, failure))
    return {how: 'timed-out', by: endName(retry?.byClient ?? true), after: last - start};
  return {how: 'open', after: last - start};
}

export function endingAnswer(connection: Connection): EndingAnswer {
  const ended = endingOf(connection);
  if (!ended) return {};
  const {how, by, after} = ended;
  return {ending: {how, by, afterMs: Number.isNaN(after) ? null : inMs(after)}};
}

export function endingLines(connection: Connection): CourseLine[] {
  const ended = endingOf(connection);
  if (!ended || (ended.how === 'open' && !wasOpen(connection.outcome))) return [];
  const {how, by, after} = ended;
  const when = after > 0 ? ` after ${duration(after)}` : '';
  const texts = {
    closed: `closed by the ${by}${when}${isFinIgnored(connection.summary) ? `, and the ${endName(by !== 'client')} never acknowledged that` : ''}`,
    reset: by === 'path' ? `reset on the way${when}, by neither end` : `reset by the ${by}${when}`,
    'timed-out': `timed out: the ${by} gave up${when}`,
    open: `still open at its last packet${when && `,${when}`}`,
  };
  return [{label: 'end', text: texts[how]}];
}
