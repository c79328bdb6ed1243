import {Proto} from '../../../base/protocols.ts';
import {withoutSecrets} from '../../../base/url-secrets.ts';
import {counted} from '../../../base/words.ts';
import {dnsLabel} from '../../../packet/application/dns.ts';
import {findHttpLabel} from '../../../packet/application/http.ts';
import type {FrameDetail} from '../../../packet/detail.ts';
import {Flag} from '../../../packet/row.ts';
import type {CaptureFacts, ReadContext} from '../../capture.ts';
import {type CaptureCommand, reachedCount} from '../command.ts';
import {ELISION} from '../lines.ts';
import {type Fields, ipHeaderOf, UDP_OR_ICMP_HEADER, writeListed} from '../listed/listed.ts';
import {UnquotedErrors} from '../listed/unquoted.ts';
import {isProse} from '../prose.ts';
import type {TextForm, TextSource} from '../text-capture.ts';
import {listedDetail} from '../text-detail.ts';
import type {TextReader} from '../text-reader.ts';
import {dnsMessage, messageOf, readInfo} from './info.ts';
import {parseSummaryLine, SUMMARY_BANNER, type SummaryLine} from './line.ts';
import {hidesTcp, Streams} from './streams.ts';
import {type Style, styleOf} from './style.ts';
import {SummaryClock, showsGaps} from './summary-clock.ts';

const IP_ADDRESS = /^[\d.]+$|::|(?::\w+){6}/;

/** The lines of tshark, or of Wireshark's packet list. */
export function summaryForm(source: TextSource, head: readonly string[], command?: CaptureCommand): TextForm {
  const named = head.map(line => /^\s*Capturing on '?([^'\s]+)'?\s*$/.exec(line)?.[1]).find(Boolean);
  const name = named ?? command?.interface;
  const opening = head.flatMap(line => parseSummaryLine(line) ?? []);
  const style = styleOf(opening, name);
  const timesAreGaps = showsGaps(opening, command?.timeFormat);
  const point = {mixed: style.mixed};

  function* writeFrames(reader: TextReader, facts: CaptureFacts): Generator<number> {
    const [streams, errors, clock] = [new Streams(), new UnquotedErrors(), new SummaryClock('midnight')];
    const unread: number[] = [];
    const unplaced: number[] = [];
    let [line, frame, count, bytes] = [source.firstLine - 1, 0, 0, 0];
    for (const batch of source.read()) {
      for (const text of batch) {
        line++;
        bytes += text.length + 1;
        const summary = parseSummaryLine(text);
        if (!summary) {
          if (!readRemark(text, frame, facts)) unread.push(line);
          continue;
        }
        // A display filter, or whoever pasted it, left frames out.
        if (count++ > 0 && (summary.frame ?? frame + 1) !== frame + 1) facts.incomplete = true;
        frame = summary.frame ?? frame + 1;
        const time = clock.readColumn(summary.time ?? '', timesAreGaps);
        if (clock.base) facts.timeBase = clock.base;
        // With no TTL either, nothing ties its clock to another capture's closely enough to order a packet's hops by.
        if (clock.base === 'start') facts.approximateTimes = true;
        const fields = fieldsOf(summary, streams, style);
        const isStrayError = fields !== undefined && !errors.add(fields, time);
        if (isStrayError || (!fields && IP_ADDRESS.test(summary.src))) unplaced.push(line);
        // It may be the answer that some request seems to lack.
        if (isStrayError) facts.incomplete = true;
        writeListed(reader, {line, frame, time, point, fields});
        yield bytes;
      }
    }
    if (count === 0) reader.context.point(point);
    if (reachedCount(command, count)) facts.cutOff = true;
    const report = (lines: readonly number[], why: string): void => {
      const message = `${counted(lines.length, 'line')} from here on: ${why}, and left out.`;
      if (lines.length > 0) reader.context.report({file: source.file, line: lines[0], message});
    };
    report(unread, "not understood as tshark's output");
    report(unplaced, 'not given to a connection, as only the capture file shows their ports');
  }

  return {interface: name, writeFrames, detail};
}

function fieldsOf(summary: SummaryLine, streams: Streams, style: Style): Fields | undefined {
  const shown = readInfo(summary);
  if (shown?.protocol === Proto.Tcp) streams.note(shown, summary);
  const fields = shown ?? (hidesTcp(summary) ? streams.place(summary) : undefined);
  if (fields) fields.message = messageOf(summary.info);
  if (fields?.protocol === Proto.Tcp) {
    if (fields.seq !== undefined && !(shown && style.absoluteSeq)) fields.flags |= Flag.RelativeSeq;
  } else if (fields && summary.length && fields.protocol !== Proto.Arp) {
    fields.likelyPayload = Math.max(0, summary.length - style.linkBytes - ipHeaderOf(fields) - UDP_OR_ICMP_HEADER);
  }
  return fields;
}

/** Notes what a line between the frames tells. Says whether it was understood. */
function readRemark(text: string, lastFrame: number, facts: CaptureFacts): boolean {
  const [, count, what] = /^\s*(?:\^C)?(\d+) packets? (captured|dropped)/.exec(text) ?? [];
  if (what === 'dropped') facts.droppedByKernel = Number(count);
  else if (ELISION.test(text) || Number(count) > lastFrame) facts.incomplete = true;
  else return what !== undefined || !/\d/.test(text) || SUMMARY_BANNER.test(text) || isProse(text);
  return true;
}

/** The Info of any other protocol is payload, which may be secret. */
function detail([[line]]: Iterable<readonly string[]>, context: ReadContext): FrameDetail {
  const summary = parseSummaryLine(line) as SummaryLine;
  const {src, dst, protocol, info} = summary;
  const fields = readInfo(summary);
  const dns = dnsMessage(info);
  const label = dns ? dnsLabel(dns) : findHttpLabel(info);
  const serverName = /^Client Hello \(SNI=([^)]+)\)/.exec(info)?.[1];
  const mss = / MSS=(\d+)/.exec(info)?.[1];
  const text = [withoutSecrets(`${src} → ${dst} ${protocol} ${fields ? info : (label ?? '')}`)];
  const relative = fields?.protocol === Proto.Tcp ? {...fields, flags: Flag.RelativeSeq} : fields;
  return listedDetail(relative, {text, dns, label, serverName, mss: mss ? Number(mss) : undefined}, context);
}
