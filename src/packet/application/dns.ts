// RFC 1035 and RFC 3596.
import type {Address} from '../../base/address.ts';
import {bytesAt, ipv4At, ipv6At} from '../frame.ts';

export type Dns = {
  readonly name: string;
  readonly type: string;
  readonly answers: readonly Address[];
  /** Of a response: NOERROR, NXDOMAIN and so on. */
  readonly status?: string;
};

export const enum DnsAt {
  Flags = 2,
  Questions = 4,
  Answers = 6,
  End = 12,
}

export const enum DnsBit {
  Response = 0x8000,
  Opcode = 0x7800,
  Truncated = 0x200,
}

const enum Entry {
  Class = 2,
  QuestionEnd = 4,
  Length = 8,
  Data = 10,
}

const TYPES: Readonly<Record<number, string>> = {
  1: 'A',
  2: 'NS',
  5: 'CNAME',
  6: 'SOA',
  12: 'PTR',
  15: 'MX',
  16: 'TXT',
  28: 'AAAA',
  33: 'SRV',
  64: 'SVCB',
  65: 'HTTPS',
  255: 'ANY',
};
export const DNS_STATUSES = ['NOERROR', 'FORMERR', 'SERVFAIL', 'NXDOMAIN', 'NOTIMP', 'REFUSED'];
const POINTER = 0xc0;
export const LONGEST_LABEL = 63;
export const INTERNET = 1;

export const statusName = (rcode: number): string => DNS_STATUSES[rcode] ?? `RCODE${rcode}`;

/** NAT moves DNS to any port, so a message is known by its shape: a standard query with one question, or its answer. */
export function readDns(view: DataView, start: number, end: number): Dns | undefined {
  if (start + DnsAt.End > end || view.getUint16(start + DnsAt.Questions) !== 1) return undefined;
  const flags = view.getUint16(start + DnsAt.Flags);
  const labels: string[] = [];
  let at = skipName(view, start + DnsAt.End, end, labels);
  if (flags & DnsBit.Opcode || at + Entry.QuestionEnd > end) return undefined;
  // mDNS uses the top bit of the class.
  if ((view.getUint16(at + Entry.Class) & 0x7fff) !== INTERNET) return undefined;
  const question = {name: labels.join('.') || '.', type: TYPES[view.getUint16(at)] ?? `TYPE${view.getUint16(at)}`};
  const answers: Address[] = [];
  if (!(flags & DnsBit.Response)) return {...question, answers};

  at += Entry.QuestionEnd;
  for (let left = view.getUint16(start + DnsAt.Answers); left > 0; left--) {
    const record = skipName(view, at, end, []);
    const data = record + Entry.Data;
    if (data > end) break;
    at = data + view.getUint16(record + Entry.Length);
    if (at > end) break;
    const type = TYPES[view.getUint16(record)];
    if (type === 'A' && at - data === 4) answers.push(ipv4At(view, data));
    if (type === 'AAAA' && at - data === 16) answers.push(ipv6At(view, data));
  }
  return {...question, answers, status: statusName(flags & 15)};
}

/** Where the name ends; past `end` if it is cut or malformed. Only the question is read, and it has nothing to point back to. */
function skipName(view: DataView, start: number, end: number, labels: string[]): number {
  for (let at = start; at < end; ) {
    const length = view.getUint8(at++);
    if (length === 0) return at;
    if (length >= POINTER) return at + 1;
    if (length > LONGEST_LABEL || at + length > end) break;
    labels.push(bytesAt(view, at, at + length).toString('latin1'));
    at += length;
  }
  return end + 1;
}

export function dnsLabel({name, type, answers, status}: Dns): string {
  if (status === undefined) return `${type}? ${name}`;
  const result = status === 'NOERROR' ? answers.join(', ') || 'no address' : status;
  return name === '' ? result : `${type} ${name}: ${result}`;
}
