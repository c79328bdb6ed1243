import {STAMP} from './clock.ts';
import {standsAt} from './printed.ts';
import {endsAsPrinted, isProse, withoutMarkedRemark, withoutRemark} from './prose.ts';
import {innermost, rejoin, Wrapping} from './wrap.ts';

/** All that tcpdump printed for one frame. */
export type PacketLines = {
  readonly line: number;
  readonly lines: string[];
  /** The lines that describe headers, as one. */
  text: string;
  /** Those after them: a protocol's fields, or the bytes of -x and -A. */
  readonly body: string[];
};

/** What stands between the packets. */
export type Remarks = {
  interface?: string;
  cooked?: boolean;
  /** The line on which tcpdump warns that it names interfaces as the machine that read the file does. */
  foreignNames?: number;
  dropped?: number;
  captured?: number;
  elided?: boolean;
  readonly unread: number[];
};

const MAC = '[\\da-f]{2}(?::[\\da-f]{2}){5}';
/** Prose may name a packet by its addresses too. */
const AFTER_ADDRESSES = String.raw`(?:[A-Z\d[]|tcp \d|sctp|ip-proto|igmp|frag \(| [[(])`;
/** How a packet's line starts, after any time. */
const PACKET_START = new RegExp(
  `\\s{0,16}(?:\\d+ {2})?(?:(?:\\S+ +)?(?:In|Out|[PBM]) +(?:IP6? |ARP, |ifindex |ethertype |${MAC} )|IP6? (?:\\(|\\S+ > |trunc|bad-)|` +
    `ARP, |ip: |MPLS \\(|STP 802|LLDP, |AF IPv|${MAC} (?:\\(oui [^)]*\\) )?> |[^\\s>]+[.:][^\\s>.:]+ > [^\\s>]+: ${AFTER_ADDRESSES})`,
  'y',
);
export const BANNER =
  /^\s*(?:tcpdump: |listening on \S+, link-type|reading from (?:pcap-ng )?file |dropped privs to |Warning: (?:interface names|assuming)|\(Promiscuous mode|\d+ packets? (?:captured|received by filter|dropped by))/;
export const ELISION =
  /^\s*(?:--|[[(<]? ?(?:\.{2,}|…+|(?:\. )+\.|snip(?:ped)?|truncated) ?[\])>]?|(?:\.{3}|…) .{1,80})\s*$/i;
const MARKUP = /\]\(http|\*\*|&gt;|\^C/;
const ASCII_DUMP = /^(?:E\.|`)|\.\.[^. ]{0,12}\.\./;
const CARRIES_FRAME = /(?:instance|vni) \d+$/;
const CARRIES_PACKET =
  /Geneve, |GREv|MPLS \(|\(label |NSH, |ICMP .{0,300}(?:unreachable|exceeded|redirect|problem|quench)/;
const CARRIED = new RegExp(`^\\s*(?:IP6? \\(|\\((?:tos|hlim|flowlabel|class|label) |ARP, |NSH, |MPLS |${MAC} )`);
const PLAIN_WORDS = /[a-z]+ [a-z]+\b/y;
/** tcpdump says so at the end of a packet of which it prints no addresses. */
const GAVE_UP = /(?:missing!|\(invalid\)|\[\|\w+\])$/;
/** A frame of 64 KB printed with -x takes 4,096. */
const MOST_LINES = 20_000;
const LONGEST_TEXT = 2 ** 14;

export const startsPacket = (line: string): boolean =>
  standsAt(PACKET_START, line, standsAt(STAMP, line) ? STAMP.lastIndex : 0);

const withoutMarkup = (line: string): string =>
  line
    .replace(/\[([^[\]]*)\]\(http[^()\s]*\)/g, '$1')
    .replaceAll('&gt;', '>')
    .replace(/\*\*|^\^C/g, '');

const isAside = (line: string): boolean =>
  !endsAsPrinted(line) &&
  !/^\s*0x[\da-f]{4}/.test(line) &&
  !BANNER.test(line) &&
  !ELISION.test(line) &&
  !standsAt(PACKET_START, line) &&
  isProse(withoutMarkedRemark(line));

/** Sorts lines into packets and remarks. Indentation is often lost in pasting, so content decides where it can. */
export class LineSorter {
  readonly remarks: Remarks = {unread: []};
  private readonly wrapping = new Wrapping();
  private current: PacketLines | undefined;
  private last = '';
  private timed = false;

  /** `ascii`: -A is known to be on, so that any line at all may follow a packet. */
  constructor(private ascii: boolean) {}

  *packets(batches: Iterable<readonly string[]>, firstLine: number): Generator<PacketLines, undefined> {
    let number = firstLine;
    for (const batch of batches) {
      for (const raw of batch) {
        const before = this.current;
        this.sort(MARKUP.test(raw) ? withoutMarkup(raw) : raw, number++);
        if (before !== undefined && before !== this.current) yield before;
      }
    }
    if (this.current) yield this.current;
  }

  private sort(line: string, number: number): void {
    const {current} = this;
    if (standsAt(STAMP, line) && this.isStamped(line, STAMP.lastIndex)) this.begin(line, number, true);
    else if (current && this.goesOn(current, line))
      this.extend(current, line, `${current.text} ${withoutRemark(line).trim()}`);
    else if (isAside(line)) return;
    else if (current && line.startsWith('\t') && !standsAt(PACKET_START, line)) this.attach(current, line);
    else if (BANNER.test(line)) this.readBanner(line, number);
    else if (line.trim() === '') return;
    else if (current && this.ascii && (this.timed || !standsAt(PACKET_START, line))) this.attach(current, line);
    else if (ELISION.test(line)) {
      this.remarks.elided = true;
      this.current = undefined;
    } else this.sortUnmarked(line, number);
  }

  /** Payload and prose may begin with a time too. */
  private isStamped(line: string, afterTime: number): boolean {
    const mayBeOther = this.ascii || standsAt(PLAIN_WORDS, line, afterTime);
    return !mayBeOther || standsAt(PACKET_START, line, afterTime);
  }

  /** A line with neither a time nor an indentation that explains it. */
  private sortUnmarked(line: string, number: number): void {
    const {current, last} = this;
    const starts = standsAt(PACKET_START, line);
    const open = current?.body.length === 0 && current.text.length < LONGEST_TEXT;
    if (current && !starts && ASCII_DUMP.test(line)) {
      this.ascii = true;
      this.attach(current, line);
    } else if (
      open &&
      (!starts || (awaitsAddresses(current.text) && !GAVE_UP.test(current.text.slice(-30)))) &&
      this.wrapping.continues(current.text, last, line)
    ) {
      this.extend(current, line, withoutRemark(rejoin(current.text, last, line)));
    } else if (starts) this.begin(line, number, false);
    else if (current && (/^\s|^0x[\da-f]{4}: /.test(line) || current.text.includes('HTTP, length: ')))
      this.attach(current, line);
    else this.remarks.unread.push(number);
  }

  /** Whether tcpdump itself broke the line here, between two headers. */
  private goesOn({text, body}: PacketLines, line: string): boolean {
    if (body.length > 0 || text.length > LONGEST_TEXT) return false;
    if (text.endsWith(')') && /^\s*[^\s>]+ >/.test(line) && !isAside(line) && awaitsAddresses(text)) return true;
    if (CARRIES_FRAME.test(text.slice(-20))) return standsAt(PACKET_START, line) || CARRIED.test(line);
    if (text.endsWith(' sctp')) return /^\s*1\) /.test(line);
    return CARRIED.test(line) && CARRIES_PACKET.test(innermost(text)) && /\((?:tos|label) |hlim /.test(text);
  }

  private begin(line: string, number: number, timed: boolean): void {
    this.current = {line: number, lines: [line], text: withoutRemark(line).trim(), body: []};
    this.last = line;
    this.timed = timed;
  }

  private extend(packet: PacketLines, line: string, text: string): void {
    packet.lines.push(line);
    packet.text = text;
    this.last = line;
  }

  private attach(packet: PacketLines, line: string): void {
    if (packet.lines.length > MOST_LINES) return;
    packet.lines.push(line);
    packet.body.push(line);
  }

  private readBanner(line: string, number: number): void {
    const {remarks} = this;
    const [, count, what] = /^\s*(\d+) packets? (\w+)/.exec(line) ?? [];
    if (what === 'dropped') remarks.dropped = (remarks.dropped ?? 0) + Number(count);
    if (what === 'captured') remarks.captured = (remarks.captured ?? 0) + Number(count);
    remarks.interface ??= /listening on ([^\s,]+),/.exec(line)?.[1];
    if (line.includes('interface names might be')) remarks.foreignNames = number;
    remarks.cooked ||= line.includes('LINUX_SLL');
    this.current = undefined;
  }
}

/** Whether the text ends in an IP header's fields, or in a link header, with no addresses after them yet. */
function awaitsAddresses(text: string): boolean {
  return text.includes(' > ') ? /\(tos |hlim |ethertype IP|: IP6?$/.test(innermost(text)) : !text.includes('ARP, ');
}
