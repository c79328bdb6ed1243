// Pairs the DNS queries of one connection with their responses.
import {Proto} from '../../base/protocols.ts';
import {hasRecords, labelIn, Rcode, rcodeIn, Said, saidIn, Wanted, wantedIn} from '../../packet/application/message.ts';
import {Col} from '../../packet/row.ts';
import {Sending, type Settled} from '../connections/settled.ts';
import {type FramePlace, placeOf} from './messages-place.ts';

/** One query, however often it was sent, and its response. A capture may lack either. */
export type Ask = {
  /** Over TCP, where the row has no room for it, 0. */
  readonly id: number;
  /** Who asked. */
  readonly byClient: boolean;
  /** Col.Message of the query, or failing that of the response; and of the response, or 0. */
  question: number;
  answer: number;
  query: FramePlace | null;
  response: FramePlace | null;
  tries: number;
  /** When it was first sent; and when it was answered, or else last sent. */
  start: number;
  end: number;
  /** At about the same time a like name got records, or may yet, in an ask that is forgotten. */
  hadGoodTwin: boolean;
};

export type DnsLog = {
  readonly kind: 'dns';
  asks: Ask[];
  forgotten: number;
  /** A frame of each forgotten ask, so that a filter still finds its name. */
  traces?: FramePlace[];
};

/** Of a socket that asks more, the first few are kept, then the latest, and among those the failed for longest. */
const KEPT = {first: 8, latest: 16, most: 64, traces: 2 ** 16};
/** Microseconds within which A and AAAA are asked for one lookup. */
export const TOGETHER = 250_000;

export const isFailure = (answer: number): boolean =>
  rcodeIn(answer) !== Rcode.NoError && rcodeIn(answer) !== Rcode.NxDomain;

const mayBeOneQuestion = (a: number, b: number): boolean =>
  wantedIn(a) === Wanted.Unknown ||
  wantedIn(b) === Wanted.Unknown ||
  (wantedIn(a) === wantedIn(b) && labelIn(a) === labelIn(b));

export function followDns(log: DnsLog, byClient: boolean, packet: Settled, seen: number): void {
  const {ring, time} = packet;
  const isTcp = packet.protocol === Proto.Tcp;
  if (isTcp && packet.sending !== Sending.Fresh) return;
  const message = ring.column(seen, Col.Message);
  const isQuery = saidIn(message) === Said.DnsQuery;
  const id = isTcp ? 0 : ring.column(seen, Col.Seq);
  const asker = byClient === isQuery;

  let ask = undefined as Ask | undefined;
  let isCopy = false;
  for (const known of log.asks) {
    if (known.id !== id || known.byClient !== asker || !mayBeOneQuestion(known.question, message)) continue;
    // On a rough clock, a response can come just before its query.
    const lacksIt = isQuery ? known.tries === 0 && !(time - known.end > TOGETHER) : known.answer === 0;
    if (lacksIt || (isQuery && !isTcp && known.answer === 0)) ask ??= known;
    isCopy ||= !isQuery && !isTcp && known.answer === message;
  }
  if (!ask && isCopy) return;
  ask ??= add(log, id, asker, message, time);

  if (isQuery) {
    if (ask.tries++ === 0) {
      ask.question = message;
      ask.query = placeOf(packet, seen);
    }
    if (ask.answer === 0) ask.end = time;
  } else {
    ask.answer = message;
    ask.response = placeOf(packet, seen);
    ask.end = packet.arrival;
  }
}

function add(log: DnsLog, id: number, byClient: boolean, question: number, time: number): Ask {
  const ask: Ask = {
    id,
    byClient,
    question,
    answer: 0,
    query: null,
    response: null,
    tries: 0,
    start: time,
    end: time,
    hadGoodTwin: false,
  };
  if (log.asks.length === KEPT.most) forgetOne(log);
  // `push` would reserve room for 16 more, and most sockets ask once or twice.
  if (log.asks.length < 2) log.asks = log.asks.concat(ask);
  else log.asks.push(ask);
  return ask;
}

function forgetOne(log: DnsLog): void {
  const {asks} = log;
  let at = KEPT.first;
  while (at < KEPT.most - KEPT.latest && (asks[at].answer === 0 || isFailure(asks[at].answer))) at++;
  const [gone] = asks.splice(at === KEPT.most - KEPT.latest ? KEPT.first : at, 1);
  const trace = gone.query ?? gone.response;
  log.traces ??= [];
  if (log.forgotten++ < KEPT.traces && trace) log.traces.push(trace);
  if (gone.answer !== 0 && !hasRecords(gone.answer)) return;
  for (const ask of asks) {
    const isNear = !(gone.start - ask.end > TOGETHER || ask.start - gone.end > TOGETHER);
    if (isNear && labelIn(ask.question) === labelIn(gone.question)) ask.hadGoodTwin = true;
  }
}
