// A terminal wraps in the middle of a word, and a mail or web editor at a space, which it drops.
const WORDS =
  'IP6?|In|Out|Flags|seq|ack|win|urg|length:?|options|mss|TS|val|ecr|wscale|cksum|sum|udp|tcp|tos|ttl|id|offset|flags|' +
  'proto|hlim|flowlabel|next-header|payload|ethertype|ifindex|instance|overlay|vni|echo|request|reply|port|' +
  'unreachable|who-has|tell|is-at|ICMP|A\\?|AAAA\\??';
const ENDS_WORD = new RegExp(`(?:[,>)?+]|!]|ok]|(?:^|[ ,([])(?:${WORDS}))$`);
const STARTS_WORD = new RegExp(`^(?:[>(]|->|\\[|(?:${WORDS}|UDP|OTV|VXLAN|Geneve)[ ,])`);
const FINISHED =
  /length:? \d|\(\d+\)$|tcp \d+$|(?:instance|vni) \d+$|proto-\d|\[\||sctp|ICMP6, .*(?:seq \d|port|mtu|for )/;
const NARROWEST = 40;
/** How far short of the width a line that is wrapped at a space may end. */
const SLACK = 20;

/** The text from its last pair of addresses on. */
export const innermost = (text: string): string => text.slice(Math.max(0, text.lastIndexOf(' > ')));

/** Whether tcpdump would have gone on after this text. */
function isUnfinished(text: string): boolean {
  const tail = innermost(text);
  return (
    !FINISHED.test(tail) || /[:,]$|ethertype [^:]*(?:: .*)?$|\((?:tos|hlim|flowlabel) [^>]*$/.test(tail.slice(-200))
  );
}

/** Learns the width at which one capture's lines were wrapped. */
export class Wrapping {
  private width = 0;

  /** Whether `line` is the rest of `last`, the last line of a packet's `text` so far. */
  continues(text: string, last: string, line: string): boolean {
    if (last.length < NARROWEST) return false;
    if (isUnfinished(text)) {
      this.width = Math.max(this.width, last.length);
      return true;
    }
    if (/\d$/.test(last) && /^(?:\d+$|\d*:(?: |$)| ?\(ipip)/.test(line)) return true;
    if (/HTTP, length: \d+$/.test(text)) return false;
    const longer = last.length + 1 + line.search(/ |$/);
    if (/: HTTP[:,]/.test(text) && /^(?:\S+ ){0,2}(?:HTTP\/|length: |\d{3} |\d+$|OK$)/.test(line)) return true;
    return !/^\s/.test(line) && this.width > 0 && last.length <= this.width + SLACK && longer > this.width;
  }
}

export function rejoin(text: string, last: string, line: string): string {
  const tail = text.slice(-20);
  const spaced = /\s$/.test(last) || /^\s/.test(line) || ENDS_WORD.test(tail) || STARTS_WORD.test(line);
  const afterColon = /[^:]:$/.test(tail) && /^(?:[A-Z]|\d+[+*. ]|[\da-f:]+(?:\.\d+)? >)/.test(line);
  // Words that are also the start of longer ones.
  const split = /^(?:[,:)\]]|6[ ,]|v[46])/.test(line) || (/\bIP$/.test(tail) && line.startsWith('IP'));
  return text + ((spaced && !split) || afterColon ? ' ' : '') + line.trim();
}
