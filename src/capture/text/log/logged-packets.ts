// A log has a line for each rule that a packet meets. This makes packets of them again.
import {parseAddress} from '../../../base/address.ts';
import type {Place} from '../../../base/problem.ts';
import {Proto, TcpFlag} from '../../../base/protocols.ts';
import {type Fields, sameFlow} from '../listed/listed.ts';
import {readKernelLine} from './kernel-line.ts';
import type {Glimpse, LogForm, LogLine, Step} from './log-line.ts';
import {readNftLine} from './nft-line.ts';

export type TextLine = {readonly text: string; readonly place: Place};
export type Seen = Glimpse & TextLine & Pick<LogLine, 'uptime' | 'roughTime'>;

/** The line that tells how a packet ended. */
export type LoggedDrop = {
  /**
   * `verdict`: the trace says so. `last-step`: a trace without verdicts stops in the filter table, short of a table that the
   * packet would have met next. `prefix`: the logging rule calls it so.
   */
  readonly by: 'verdict' | 'last-step' | 'prefix';
  readonly rejects: boolean;
  readonly step?: Step;
  readonly prefix?: string;
  readonly place: Place;
};

export type LoggedPacket = {
  form: LogForm;
  readonly host?: string;
  readonly first: Seen;
  last: Seen;
  lastStep?: Step;
  drop?: LoggedDrop;
  /** It is a SYN that its client sent again, before anything else. */
  resent?: boolean;
};

type Open = {readonly packet: LoggedPacket; readonly station?: string; readonly tables: Set<string>};

/** Microseconds between two lines of one packet, at most; a stamp may be good to a second only. */
const LONGEST_PASSAGE = {exact: 0.5e6, rough: 1e6};
/** Microseconds. A client waits no longer before it sends its SYN again, and no shorter. */
const RETRY = {soonest: 0.2e6, latest: 130e6};
const DROPPING = /drop|den(?:y|ied)|block|reject/i;
const PASSING = /audit|allow|accept|would|(?<![a-z])(?:not?|un)(?![a-z])|unblock/i;
/** A longer line is no kernel's. */
const LONGEST_LINE = 4096;

/** The lines are those of one file, in order. `unread` takes each that has too little of a packet. */
export function loggedPackets(lines: readonly TextLine[], unread: (place: Place) => void): LoggedPacket[] {
  const log = new Log();
  for (const line of lines) {
    const text = line.text.slice(0, LONGEST_LINE);
    const read = readNftLine(text) ?? readKernelLine(text);
    if (read) log.add(read, line);
    else unread(line.place);
  }
  markResent(log.packets);
  return log.packets;
}

class Log {
  readonly packets: LoggedPacket[] = [];
  private readonly byTraceId = new Map<string, Open>();
  /** The latest packet under its content with both its ends, and with each end alone. */
  private readonly open = new Map<string, Open>();

  add(line: LogLine, source: TextLine): void {
    const {glimpse, step, traceId, prefix} = line;
    if (glimpse === null) this.byTraceId.delete(traceId ?? '');
    const open = glimpse
      ? this.follow(line, {...glimpse, ...source, uptime: line.uptime, roughTime: line.roughTime})
      : this.byTraceId.get(traceId ?? '');
    if (!open) return;
    if (traceId) this.byTraceId.set(traceId, open);
    const {packet, tables} = open;
    if (step) {
      packet.form = line.form;
      packet.lastStep = step;
      tables.add(step.table);
    }
    const {place} = source;
    if (step?.verdict === 'drop' || step?.verdict === 'reject') {
      packet.drop ??= {by: 'verdict', rejects: step.verdict === 'reject', step, place};
      this.byTraceId.delete(traceId ?? '');
    } else if (line.form === 'trace')
      packet.drop = stopsShort(open) ? {by: 'last-step', rejects: false, step, place} : undefined;
    else if (prefix !== undefined)
      packet.drop = tellsOfDrop(prefix) ? {by: 'prefix', rejects: /reject/i.test(prefix), prefix, place} : undefined;
  }

  private follow(line: LogLine, seen: Seen): Open {
    const {fields} = seen;
    const content = `${line.host} ${line.form === 'monitor'} ${contentOf(fields)}`;
    const [from, to] = [`${fields.src} ${fields.sport}`, `${fields.dst} ${fields.dport}`];
    const keys = [`${content} ${from} ${to}`, `${content} ${from} >`, `${content} > ${to}`];
    const candidates = mayShowNat(line, seen) ? keys : keys.slice(0, 1);
    const open = candidates.map(key => this.open.get(key)).find(each => each && continues(each, line, seen)) ?? {
      packet: {form: line.form, host: line.host, first: seen, last: seen},
      station: line.station,
      tables: new Set<string>(),
    };
    if (open.packet.first === seen) this.packets.push(open.packet);
    open.packet.last = seen;
    for (const key of keys) this.open.set(key, open);
    return open;
  }
}

/** What neither routing nor NAT changes. LOG and TRACE differ in whether they print a TCP segment's numbers. */
const contentOf = ({protocol, id, length, kind, seq}: Fields): string =>
  `${protocol} ${id} ${length} ${kind} ${protocol === Proto.Tcp ? '' : seq}`;

const hasOwnId = ({id, src}: Fields): boolean => Boolean(id) && !src.includes(':');

/**
 * NAT changes one end at a time, but two packets may share an end too. They differ in their IP ID or flow label, or else
 * a trace shows the second one start its way.
 */
function mayShowNat({form, station}: LogLine, {fields, in: from, out}: Seen): boolean {
  const isForwarded = from !== undefined && out !== undefined;
  return hasOwnId(fields) || (form !== 'log' && (station !== undefined || Boolean(fields.id) || isForwarded));
}

/** Microseconds between two lines; NaN if either has no stamp. */
function between(earlier: Seen, later: Seen): number {
  const exact = (later.uptime ?? Number.NaN) - (earlier.uptime ?? Number.NaN);
  return Number.isNaN(exact) ? (later.roughTime ?? Number.NaN) - (earlier.roughTime ?? Number.NaN) : exact;
}

function continues({packet, station}: Open, line: LogLine, seen: Seen): boolean {
  const {last, drop} = packet;
  const longest = seen.uptime === undefined ? LONGEST_PASSAGE.rough : LONGEST_PASSAGE.exact;
  const differs = (key: 'seq' | 'ack'): boolean =>
    (last.fields[key] ?? seen.fields[key]) !== (seen.fields[key] ?? last.fields[key]);
  if (drop?.by === 'verdict' || Math.abs(between(last, seen)) > longest || differs('seq') || differs('ack'))
    return false;
  const startsAgain = station !== undefined && line.station === station;
  // A scanner may give all its packets one ID.
  if (hasOwnId(seen.fields)) return !startsAgain || sameFlow(last.fields, seen.fields);
  // Packets that look alike are told apart by starting the way again.
  const wentBack = last.out !== undefined && last.out !== 'lo' && seen.out === undefined;
  return !wentBack && !startsAgain;
}

/** A packet that the filter table lets through meets the nat table again, if it met it before, and on its way out mangle. */
function stopsShort({packet: {lastStep, last}, tables}: Open): boolean {
  return lastStep?.table === 'filter' && (tables.has('nat') || (tables.has('mangle') && last.out !== undefined));
}

const tellsOfDrop = (prefix: string): boolean => DROPPING.test(prefix) && !PASSING.test(prefix);

function markResent(packets: readonly LoggedPacket[]): void {
  const lastSyn = new Map<string, LoggedPacket>();
  for (const packet of packets) {
    const {protocol, src, sport, dst, dport, kind = 0, seq} = packet.first.fields;
    if (protocol !== Proto.Tcp) continue;
    const key = `${packet.host} ${src} ${sport} ${dst} ${dport}`;
    const earlier = lastSyn.get(key);
    lastSyn.delete(key);
    if ((kind & (TcpFlag.Syn | TcpFlag.Ack)) !== TcpFlag.Syn) continue;
    lastSyn.set(key, packet);
    const wait = earlier ? between(earlier.first, packet.first) : 0;
    const isInTime = !(wait < RETRY.soonest || wait > RETRY.latest);
    if (earlier && isInTime && earlier.first.fields.seq === seq) earlier.resent = true;
  }
}

/** The kernel prints IPv6 addresses in full. */
export const addressOf = (text: string): string => parseAddress(text) ?? text;
