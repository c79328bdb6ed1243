// What tcpdump prints for TCP, UDP and SCTP.
import {Proto, TcpFlag} from '../../base/protocols.ts';
import {findHttpLabel} from '../../packet/application/http.ts';
import {httpWord} from '../../packet/application/message.ts';
import {Col, Flag} from '../../packet/row.ts';
import {noteChunk, SCTP_CHUNKS} from '../../packet/transport/sctp.ts';
import {dumpedHttpLabel, printedDnsWord} from './message-text.ts';
import {int32} from './names.ts';
import type {Printed} from './printed.ts';
import {readUdpTunnel} from './tunnel-text.ts';

const TCP =
  /Flags \[([^\]]*)\](?:, cksum [^,]*)?(?:, seq (\d+)(?::(\d+))?)?(?:, ack (\d+))?(?:, win (\d+))?(?:, urg \d+)?(?:, options \[(?:[^T\]]*TS val (\d+) ecr (\d+))?(?:[^{\]]*\{(\d+):)?[^\]]*\])?(?:, length (\d+))?/y;
const QUIET_TCP = /tcp (\d+)|\[\|tcp\]/y;
const SCTP = /sctp(?: \(?1\) \[([^\]]*)\])?/y;
const NUMBERED_CHUNK = /\[(DATA|SACK)\] (?:\([UBE]\))* ?\[(?:TSN:|cum ack) (\d+)\]/g;
const UDP_CHECKSUM = /\[(?:udp sum ok|no cksum|bad udp cksum [^\]]*)\] +/y;
const UDP = /(?:UDP|NTPv\d|BOOTP\/DHCP)[^>]{0,100}?, (bad )?length:? (\d+)/y;
const DNS = /(\d+)[ +*|$%-](?:.*\((\d+)\)(?: \(ipip-proto-4\))?$)?/y;
const DNS_OVER_TCP = / \d+[ +*|$%-]/y;
const UDP_HEADER = 8;
const SCTP_HEADER = 12;
/** By bit, lowest first. */
const TCP_FLAGS = 'FSRP.UEW';

export function readTransport(printed: Printed, srcPort: string, dstPort: string): void {
  const src = printed.names.port(srcPort);
  const dst = printed.names.port(dstPort);
  printed.know(Col.Ports, (Math.max(src, 0) << 16) | Math.max(dst, 0), src < 0 || dst < 0 ? 0 : Flag.HasPorts);
  if (!readTcp(printed) && !readSctp(printed)) readUdp(printed);
}

/** Reads the lines after those of the headers. Under -vv each SCTP chunk has one; -v and -A show HTTP. */
export function readBody(printed: Printed, body: readonly string[]): void {
  if (printed.get(Col.Proto) === Proto.Sctp) readChunks(printed, body.join(' '));
  const mayBeHttp = printed.get(Col.Proto) === Proto.Tcp && printed.get(Col.Payload) > 0;
  if (mayBeHttp && printed.get(Col.Message) === 0) printed.set(Col.Message, httpWord(dumpedHttpLabel(body)));
}

function readTcp(printed: Printed): boolean {
  const found = printed.take(TCP);
  if (found === null) {
    const quiet = printed.take(QUIET_TCP);
    if (quiet) printed.set(Col.Proto, Proto.Tcp);
    if (quiet?.[1]) printed.know(Col.Payload, int32(quiet[1]), Flag.HasPayload);
    return printed.get(Col.Proto) === Proto.Tcp;
  }
  const [, letters, seq, seqEnd, ack, window, tsVal, tsEcr, sack, length] = found;
  let kind = 0;
  for (let at = 0; at < letters.length; at++) kind |= (1 << TCP_FLAGS.indexOf(letters[at])) & 0xff;
  printed.set(Col.Proto, Proto.Tcp);
  printed.know(Col.Kind, kind, Flag.HasKind);
  if (length) printed.know(Col.Payload, int32(length), Flag.HasPayload);
  else if (seqEnd) printed.know(Col.Payload, int32(seqEnd) - int32(seq), Flag.HasPayload);
  if (window === '0') printed.flag(Flag.ShutWindow);
  if (sack) printed.know(Col.Sack, int32(sack), Flag.HasSack);
  if (tsVal) {
    printed.know(Col.TsVal, int32(tsVal), Flag.HasTimestamps);
    printed.set(Col.TsEcr, int32(tsEcr));
  }
  if (printed.get(Col.Payload) > 0 && printed.at < printed.text.length) readSegment(printed);
  // The line was cut before its numbers ended.
  if (kind & TcpFlag.Ack && !ack) return true;
  printed.sequences.restore(printed, seq ? int32(seq) : undefined, int32(ack ?? ''));
  return true;
}

/** What follows a segment's length. */
function readSegment(printed: Printed): void {
  const {text, at} = printed;
  const isDns = printed.sees(DNS_OVER_TCP);
  printed.set(Col.Message, isDns ? printedDnsWord(`:${text.slice(at)}`) : httpWord(findHttpLabel(text.slice(at))));
}

function readSctp(printed: Printed): boolean {
  const found = printed.take(SCTP);
  if (found === null) return false;
  const chunk = SCTP_CHUNKS.indexOf(found[1]);
  printed.set(Col.Proto, Proto.Sctp);
  if (chunk >= 0) printed.know(Col.Kind, chunk, Flag.HasKind);
  if (printed.ipPayload >= SCTP_HEADER) printed.know(Col.Payload, printed.ipPayload - SCTP_HEADER, Flag.HasPayload);
  readChunks(printed, printed.text);
  return true;
}

function readChunks(printed: Printed, text: string): void {
  for (const [, name, tsn] of text.matchAll(NUMBERED_CHUNK)) noteChunk(printed, SCTP_CHUNKS.indexOf(name), int32(tsn));
}

/** tcpdump names what UDP carries and not UDP itself, so whatever else has ports is UDP. */
function readUdp(printed: Printed): void {
  printed.skip(UDP_CHECKSUM);
  if (printed.at < printed.text.length) printed.set(Col.Proto, Proto.Udp);
  if (printed.ipPayload >= UDP_HEADER && !(printed.get(Col.Flags) & Flag.FirstFragment)) {
    printed.know(Col.Payload, printed.ipPayload - UDP_HEADER, Flag.HasPayload);
  }
  if (readUdpTunnel(printed)) return;
  const plain = printed.take(UDP);
  if (plain) printed.know(Col.Payload, int32(plain[2]), Flag.HasPayload | (plain[1] ? Flag.FirstFragment : 0));
  const dns = plain ? null : printed.take(DNS);
  if (dns) {
    printed.know(Col.Seq, int32(dns[1]), Flag.HasSeq);
    printed.set(Col.Message, printedDnsWord(`: ${printed.text.slice(dns.index)}`));
  }
  if (dns?.[2] && !(printed.get(Col.Flags) & Flag.FirstFragment))
    printed.know(Col.Payload, int32(dns[2]), Flag.HasPayload);
}
