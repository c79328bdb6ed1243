// What tcpdump prints for TCP, UDP and SCTP.
import {Proto, TcpFlag} from '../../base/protocols.ts';
import {findHttpLabel} from '../../packet/application/http.ts';
import {httpWord} from '../../packet/application/message.ts';
import {Col, Flag} from '../../packet/row.ts';
import {noteChunk, SCTP_CHUNKS} from '../../packet/transport/sctp.ts';
import {Code, type Codes, codesOf} from './codes.ts';
import {dumpedHttpLabel, printedDnsWord} from './message-text.ts';
import {int32} from './names.ts';
import type {Printed} from './printed.ts';
import {readUdpTunnel} from './tunnel-text.ts';

const TCP = {
  flags: codesOf('Flags ['),
  checksum: codesOf(', cksum '),
  seq: codesOf(', seq '),
  colon: codesOf(':'),
  ack: codesOf(', ack '),
  window: codesOf(', win '),
  urgent: codesOf(', urg '),
  options: codesOf(', options ['),
  tsVal: codesOf('TS val '),
  tsEcr: codesOf(' ecr '),
  block: codesOf('{'),
  length: codesOf(', length '),
};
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

/** A port that is not known is -1. */
export function readTransport(printed: Printed, src: number, dst: number): void {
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
  const kind = readFlags(printed);
  if (kind === undefined) return readQuietTcp(printed);
  if (printed.pass(TCP.checksum)) printed.at = printed.find(Code.Comma);
  const seq = printed.number(TCP.seq);
  const seqEnd = seq === undefined ? undefined : printed.number(TCP.colon);
  const ack = printed.number(TCP.ack);
  if (printed.number(TCP.window) === 0) printed.flag(Flag.ShutWindow);
  printed.number(TCP.urgent);
  const sackSize = readOptions(printed);
  const length = printed.number(TCP.length);
  if (length === 0) printed.set(Col.SackSize, sackSize);
  printed.set(Col.Proto, Proto.Tcp);
  printed.know(Col.Kind, kind, Flag.HasKind);
  if (length !== undefined) printed.know(Col.Payload, length, Flag.HasPayload);
  else if (seq !== undefined && seqEnd !== undefined) printed.know(Col.Payload, seqEnd - seq, Flag.HasPayload);
  if (printed.get(Col.Payload) > 0 && printed.at < printed.text.length) readSegment(printed);
  // The line was cut before its numbers ended.
  if (kind & TcpFlag.Ack && ack === undefined) return true;
  printed.sequences.restore(printed, seq, ack ?? 0);
  return true;
}

function readQuietTcp(printed: Printed): boolean {
  const quiet = printed.take(QUIET_TCP);
  if (quiet) printed.set(Col.Proto, Proto.Tcp);
  if (quiet?.[1]) printed.know(Col.Payload, int32(quiet[1]), Flag.HasPayload);
  return printed.get(Col.Proto) === Proto.Tcp;
}

/** Moves past the opening of a list and gives the place of its closing bracket; -1 if there is no whole list here. */
function enterList(printed: Printed, opening: Codes): number {
  const {at} = printed;
  const end = printed.pass(opening) ? printed.text.indexOf(']', printed.at) : -1;
  if (end < 0) printed.at = at;
  return end;
}

function readFlags(printed: Printed): number | undefined {
  const end = enterList(printed, TCP.flags);
  if (end < 0) return undefined;
  let kind = 0;
  for (let {at} = printed; at < end; at++) kind |= (1 << TCP_FLAGS.indexOf(printed.text[at])) & 0xff;
  printed.at = end + 1;
  return kind;
}

/** The timestamps, and where the first block of a SACK after them starts. Returns that block's size, or 0. */
function readOptions(printed: Printed): number {
  const end = enterList(printed, TCP.options);
  if (end < 0) return 0;
  const start = printed.at;
  printed.at = printed.find(Code.T, end);
  const value = printed.number(TCP.tsVal);
  const echo = value === undefined ? undefined : printed.number(TCP.tsEcr);
  if (value === undefined || echo === undefined) printed.at = start;
  else {
    printed.know(Col.TsVal, value, Flag.HasTimestamps);
    printed.set(Col.TsEcr, echo);
  }
  printed.at = printed.find(Code.Brace, end);
  const sack = printed.number(TCP.block);
  const sackEnd = printed.number(TCP.colon);
  printed.at = end + 1;
  if (sack === undefined || sackEnd === undefined) return 0;
  printed.know(Col.Sack, sack, Flag.HasSack);
  return sackEnd - sack;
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
