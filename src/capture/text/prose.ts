// What people write between a tool's lines, and at their ends.
import {standsAt} from './printed.ts';

/** An arrow or a comment sign. No line that describes headers has one, though payload may. */
const MARKED = /\s(?:<[-=<]|[-=]{2}|[←⇐⬅◀👈]|#[# A-Za-z]|\/\/ |\*{3}|\^{2})/u;
/** The fields with which tcpdump ends a line. */
const LAST_FIELD = String.raw`(?<!payload )length:? \d{1,10}\)?|(?:vni|instance) \d{1,10}| \(\d{1,5}\)|ip-proto-\d{1,3}|: (?:udp|tcp|icmp|sctp)`;
/** What it may go on with after one. */
const GOES_ON = String.raw`IP6? |ARP, |NSH, |MPLS |payload |\((?:tos|hlim|class|flowlabel|label|wrong|ipip|invalid)|\S{1,300} (?:\(oui|>)`;
const UNMARKED = new RegExp(
  String.raw`(?:${LAST_FIELD})(?=\s{1,200}(?!${GOES_ON})(?:[-=]?[>→] |- |\()?\p{L}{1,40}(?:[\s,.!?)]|$))`,
  'u',
);
const AFTER_NUMBER = /(?<=, (?:length|instance|vni) \d{1,10}\)?)/y;

export function withoutMarkedRemark(line: string): string {
  const at = line.search(MARKED);
  return at > 0 ? line.slice(0, at).trimEnd() : line;
}

/** Most lines do, and need no closer look. */
export const endsAsPrinted = (line: string): boolean => standsAt(AFTER_NUMBER, line, line.length);

/** For a line of tcpdump's that describes headers. */
export function withoutRemark(line: string): string {
  if (endsAsPrinted(line)) return line;
  const unmarked = withoutMarkedRemark(line);
  const found = UNMARKED.exec(unmarked);
  return found ? unmarked.slice(0, found.index + found[0].length) : unmarked;
}

/** The plain words in tcpdump's descriptions of the headers that are read. */
const PRINTED = new Set(
  `ack address admin advertisement bad beyond bytes cksum class correct destination echo ecr ethertype exceeded failed
  filter flags flowlabel for frag has hlim host icmp id ifindex incorrect instance ip is length missing mss mtu need
  neighbor net no none offset ok options overlay oui packet payload port precedence prohibited proto protocol reassembly
  redirect reply request route router scope seq solicitation source sum tcp tell tgt time to too big tos ttl udp unknown
  unreachable urg val vlan vni who win wscale`.split(/\s+/),
);

/** Two lower-case words that tcpdump does not print. In a wrapped line those may be halves of its own, beside its fields. */
export function isProse(line: string): boolean {
  // tcpdump prints only ASCII, and some scripts have no spaces between their words.
  if (/[^\P{L}A-Za-z]/u.test(line)) return true;
  const words = line.trim().split(/\s+/);
  const foreign = words.filter(
    word => /^\(?\p{Ll}[\p{Ll}']+[,.:;!?)]*$/u.test(word) && !PRINTED.has(word.replace(/\P{L}/gu, '')),
  );
  const hasFields = /\d[,)\]]|[=[]/.test(line) && /(?:length|seq|ack|win|ttl|val|ecr|id):? \d/.test(line);
  return foreign.length >= (hasFields ? 4 : 2);
}
