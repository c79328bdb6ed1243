// What tcpdump prints of DNS and HTTP. A response is known by the colon or the length before its ID.
import {parseAddress} from '../../base/address.ts';
import type {Dns} from '../../packet/application/dns.ts';
import {findHttpLabel} from '../../packet/application/http.ts';
import {dnsWord} from '../../packet/application/message.ts';

const QUESTION = / (\w+)(?: \(Q[MU]\))?\? (\S+?)\.?(?: |$)/;
const RESPONSE =
  /(?::|length \d+) (?:\[[^\]]*\] )?\d+(?: ([A-Za-z]+))?([*|$-]*) (?:.{0,400}? )?(\d+)\/\d+\/\d+(.*?)(?: (?:ns|ar): |$)/;
/** -A prints headers too, and breaks the line at each byte 10 in them. Further on, a match is part of some body. */
const FIRST = {lines: 12, characters: 160};

/** Without -vv a response does not repeat its question, and its name is left empty. */
export function printedDns(text: string): Dns | undefined {
  const [, type, name] = QUESTION.exec(text) ?? [];
  const response = RESPONSE.exec(text);
  if (!response) return type ? {name, type, answers: []} : undefined;
  const [, status = 'NOERROR', , , records] = response;
  const found = [...records.matchAll(/ (A|AAAA) ([\da-f.:]+)/g)];
  return {
    name: name ?? '',
    type: type ?? found[0]?.[1] ?? '',
    answers: found.flatMap(record => parseAddress(record[2]) ?? []),
    status: status.toUpperCase(),
  };
}

export function printedDnsWord(text: string): number {
  const [, type, name = ''] = QUESTION.exec(text) ?? [];
  const response = text.includes('/') ? RESPONSE.exec(text) : null;
  if (!response) return type ? dnsWord(name, type) : 0;
  const [, status = 'NOERROR', marks, records] = response;
  return dnsWord(name, type, status.toUpperCase(), marks.includes('|'), records !== '0');
}

export const dumpedHttpLabel = (body: readonly string[]): string | undefined =>
  findHttpLabel(body.slice(0, FIRST.lines).join('\n'), FIRST.characters);
