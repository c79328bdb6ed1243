// What a payload starts with, in the one word of Col.Message. It runs for every frame, so it looks at a few bytes only.
import {mix} from '../../base/mix.ts';
import {DNS_PORT} from '../../base/protocols.ts';
import type {Frame} from '../frame.ts';
import {Col} from '../row.ts';
import {DNS_STATUSES, DnsAt, DnsBit, INTERNET, LONGEST_LABEL} from './dns.ts';
import {readProxyHeader} from './proxy-header.ts';
import {isClearAlert, isHello, TlsAt, TlsRecord} from './tls.ts';

/** The lowest bits. Above them an HTTP status has its code, and a TLS alert its description. */
export const enum Said {
  Nothing,
  HttpRequest,
  HttpStatus,
  TlsHello,
  TlsAlert,
  DnsQuery,
  DnsResponse,
  ProxyHeader,
}

export const enum Wanted {
  Unknown,
  A,
  Aaaa,
  Other,
}

export const enum Rcode {
  NoError = 0,
  ServFail = 2,
  NxDomain = 3,
  Refused = 5,
}

/** What a TCP segment holds after its first DNS response. */
export const enum Rest {
  Nothing,
  Messages,
  /** Records for a like name, or what the capture lacks. */
  MayResolve,
}

/** Where each part starts. */
const enum Bit {
  Code = 3,
  Truncated = 7,
  HasRecords = 8,
  Wanted = 9,
  Rest = 11,
  Label = 13,
}

export const saidIn = (message: number): Said => message & 7;
export const codeIn = (message: number): number => message >>> Bit.Code;
export const rcodeIn = (message: number): number => codeIn(message) & 15;
export const isTruncated = (message: number): boolean => (message & (1 << Bit.Truncated)) !== 0;
export const hasRecords = (message: number): boolean => (message & (1 << Bit.HasRecords)) !== 0;
export const wantedIn = (message: number): Wanted => (message >> Bit.Wanted) & 3;
export const restIn = (message: number): Rest => (message >> Bit.Rest) & 3;
/** A hash of the name's first label, which all names of one search path share. 0 if the capture lacks it. */
export const labelIn = (message: number): number => message >>> Bit.Label;

export const coded = (said: Said, code: number): number => said | (code << Bit.Code);

const response = (rcode: number, truncated: boolean, records: boolean): number =>
  coded(Said.DnsResponse, rcode) | (Number(truncated) << Bit.Truncated) | (Number(records) << Bit.HasRecords);

/** Resolvers may vary the case of letters. */
const withLetter = (hash: number, letter: number): number => mix(hash, letter | 0x20);
/** The word stays a small integer, which takes no memory of its own. */
const asLabel = (hash: number): number => (hash >>> 15 || 1) << Bit.Label;

/** For text. Without a `status` it is a query. */
export function dnsWord(name: string, type: string, status?: string, truncated = false, records = false): number {
  let hash = 1;
  for (let at = 0; at < name.length && name[at] !== '.'; at++) hash = withLetter(hash, name.charCodeAt(at));
  const wanted = type === 'A' ? Wanted.A : type === 'AAAA' ? Wanted.Aaaa : Wanted.Other;
  const question = name === '' ? 0 : asLabel(hash) | (wanted << Bit.Wanted);
  return question | (status ? response(DNS_STATUSES.indexOf(status) & 15, truncated, records) : Said.DnsQuery);
}

/** For text, from what `httpLabel` gives. */
export const httpWord = (label: string | undefined): number =>
  label?.startsWith('HTTP/') ? coded(Said.HttpStatus, Number(label.slice(-3))) : label ? Said.HttpRequest : 0;

const hasDnsPort = (frame: Frame): boolean =>
  (frame.get(Col.Ports) & 0xffff) === DNS_PORT || frame.get(Col.Ports) >>> 16 === DNS_PORT;

/** NAT moves DNS to any port, so its shape decides. Only on its own port may the question be cut off or left out. */
export function dnsAt(frame: Frame, start: number): number {
  const {view, end} = frame;
  if (start + DnsAt.End > end) return 0;
  const flags = view.getUint16(start + DnsAt.Flags);
  const questions = view.getUint16(start + DnsAt.Questions);
  if (questions > 1 || flags & DnsBit.Opcode) return 0;
  const records = view.getUint16(start + DnsAt.Answers) > 0;
  const isResponse = (flags & DnsBit.Response) !== 0;
  let message = isResponse ? response(flags & 15, (flags & DnsBit.Truncated) !== 0, records) : Said.DnsQuery;
  if (questions === 0) return isResponse && hasDnsPort(frame) ? message : 0;

  const name = start + DnsAt.End;
  let at = name;
  for (let length = -1; length !== 0 && at < end; at += length + 1) {
    length = view.getUint8(at);
    if (length > LONGEST_LABEL) return 0;
    if (at > name || at + length >= end) continue;
    let hash = 1;
    for (let letter = 1; letter <= length; letter++) hash = withLetter(hash, view.getUint8(at + letter));
    message |= asLabel(hash);
  }
  if (at + 4 > end) return end < frame.wireEnd && hasDnsPort(frame) ? message : 0;
  if (view.getUint16(at + 2) !== INTERNET) return 0;
  const type = view.getUint16(at);
  return message | ((type === 1 ? Wanted.A : type === 28 ? Wanted.Aaaa : Wanted.Other) << Bit.Wanted);
}

/** The word is that of the first message. A and AAAA may be answered in one segment, so the others are looked at too. */
function sizedDnsAt(frame: Frame, start: number): number {
  const first = dnsAt(frame, start + 2);
  if (saidIn(first) !== Said.DnsResponse) return first;
  let rest = Rest.Nothing;
  for (let at = start; rest !== Rest.MayResolve; ) {
    at += 2 + frame.view.getUint16(at);
    if (at >= frame.wireEnd) break;
    const next = dnsAt(frame, at + 2);
    const isLike = labelIn(next) === 0 || labelIn(next) === labelIn(first);
    rest = next === 0 || (hasRecords(next) && isLike) ? Rest.MayResolve : Rest.Messages;
  }
  return first | (rest << Bit.Rest);
}

/** The first four bytes. */
const enum Start {
  Http = 0x48545450,
  Get = 0x47455420,
  Put = 0x50555420,
  Post = 0x504f5354,
  Head = 0x48454144,
  Patch = 0x50415443,
  Trace = 0x54524143,
  Delete = 0x44454c45,
  Options = 0x4f505449,
  Connect = 0x434f4e4e,
  Proxy1 = 0x50524f58,
  Proxy2 = 0x0d0a0d0a,
}

const STATUS_BYTES = 'HTTP/1.1 200'.length;
const VERSION_1 = 0x2f312e;
const [SPACE, SLASH, STAR, ZERO, LETTER_H, BRACE] = Buffer.from(' /*0h{');

/** Redis has a GET too, and NATS a CONNECT, so the start of the target counts. */
function requestAt({view, end}: Frame, target: number, namesHost = false): number {
  if (target >= end || view.getUint8(target - 1) !== SPACE) return 0;
  const first = view.getUint8(target);
  const isUrl = first === LETTER_H && target + 4 <= end && (view.getInt32(target) & ~0x20202020) === Start.Http;
  return (namesHost ? first !== BRACE : first === SLASH || first === STAR || isUrl) ? Said.HttpRequest : 0;
}

function statusAt({view, end}: Frame, at: number): number {
  if (at + STATUS_BYTES > end || view.getUint32(at + 4) >>> 8 !== VERSION_1) return 0;
  let code = 0;
  for (let next = at + STATUS_BYTES - 3; next < at + STATUS_BYTES; next++) {
    const digit = view.getUint8(next) - ZERO;
    if (digit < 0 || digit > 9) return 0;
    code = 10 * code + digit;
  }
  return coded(Said.HttpStatus, code);
}

export function segmentAt(frame: Frame, at: number): number {
  const {view} = frame;
  if (at + TlsAt.AlertEnd > frame.end) return 0;
  const start = view.getInt32(at);
  switch (start) {
    case Start.Http:
      return statusAt(frame, at);
    case Start.Get:
    case Start.Put:
      return requestAt(frame, at + 'GET '.length);
    case Start.Post:
    case Start.Head:
      return requestAt(frame, at + 'POST '.length);
    case Start.Patch:
    case Start.Trace:
      return requestAt(frame, at + 'PATCH '.length);
    case Start.Delete:
      return requestAt(frame, at + 'DELETE '.length);
    case Start.Options:
    case Start.Connect:
      return requestAt(frame, at + 'OPTIONS '.length, start === Start.Connect);
    case Start.Proxy1:
    case Start.Proxy2:
      return readProxyHeader(view, at, frame.end) ? Said.ProxyHeader : 0;
  }
  const record = start >>> 16;
  if (record === TlsRecord.Handshake) return isHello(view, at) ? Said.TlsHello : 0;
  if (record === TlsRecord.Alert)
    return isClearAlert(view, at) ? coded(Said.TlsAlert, view.getUint8(at + TlsAt.Description)) : 0;
  // A DNS message follows its length, which some send in a segment of its own.
  if (hasDnsPort(frame)) return sizedDnsAt(frame, at) || dnsAt(frame, at);
  return record + 2 === frame.wireEnd - at ? dnsAt(frame, at + 2) : 0;
}
