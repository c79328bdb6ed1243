// dmesg, journalctl -k and syslog, and the traces of nft and xtables-monitor. Few of their lines tell of packets, and the others are no fault.
import {parseAddress} from '../../base/address.ts';
import type {KernelMessage} from '../../model/node.ts';
import {type Dialect, startsWithAny} from '../dialect.ts';

const STAMP =
  /^(?:(?:[A-Z][a-z]{2} [ \d]\d [\d:.]+|\d{4}-\d\d-\d\dT\S+) \S+ kernel: ?|\[ *\d+\.\d{6}] (?!\s*\[)|\[[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d:]+] )+/;
const MESSAGES: readonly (readonly [KernelMessage['kind'], RegExp])[] = [
  // The kernel names the destination first.
  ['martian', /^(?:IPv4: )?martian (?:source|destination) (?<dst>[\d.]+) from (?<src>[\d.]+),/],
  ['bad-checksum', /^UDP(?:Lite)?: bad checksum\. From (?<src>[\d.]+):\d+ to (?<dst>[\d.]+):/],
  ['conntrack-full', /^(?:nf_conntrack: ){1,2}table full/],
];
/** capture/text/log reads these, when they are needed. A logging rule's prefix may be any text. */
const PACKET = startsWithAny(
  /trace id [\da-f]+ \w+ \S+ \S+ \w/,
  /(?:TRACE|PACKET): \d+ [\da-f]{8} /,
  /.{0,300}?IN=\S* .{0,400}?SRC=/,
);

/** The rest of a line that was wrapped: any piece of a word, and then only the kernel's words. */
const REST = /^(?!.*IN=\S* OUT=)[\w=:.()[\]-]+(?: \[?(?:[A-Z]+(?:=\S*)?|\(\w*\)?|\]))*$/;
const STARTS_WORD =
  /^\[?(?:(?:OUT|PHYSIN|PHYSOUT|MAC\w*|SRC|DST|LEN|TOS|PREC|TTL|ID|TC|HOPLIMIT|FLOWLBL|PROTO|[SD]PT|SEQ|ACK|WINDOW|RES|URGP|TYPE|CODE|[UG]ID|MARK)=|(?:DF|MF|SYN|ACK|PSH|RST|FIN|OPT)\b|[(\]])/;
const ENDS_IN_KEY = /(?:^| )(?:MAC|PHYS|U|G)$/;

const LONGEST_LINE = 1024;

const goesOn = (start: string, line: string): boolean =>
  start.includes('IN=') && start.length < LONGEST_LINE && REST.test(line) && !/^[A-Z]?[a-z]+[:.]?$/.test(line);

const rejoined = (start: string, rest: string): string =>
  start + (STARTS_WORD.test(rest) && !ENDS_IN_KEY.test(start) ? ' ' : '') + rest;

export const kernelLog: Dialect = {
  name: 'the kernel log',
  claims: startsWithAny(STAMP, PACKET, /(?:IPv4: )?martian |UDP: bad checksum|nf_conntrack: |TRACE: /),
  command: /^(?:dmesg|journalctl -k)\b/,
  // Its lines hold any text, so its reader gets them all as they stand.
  content: 'packets',
  open(node) {
    let above: KernelMessage | undefined;
    return (line, place) => {
      if (above && goesOn(above.text, line)) {
        if (node.kernelLog.at(-1) === above) node.kernelLog.pop();
        above = {...above, text: rejoined(above.text, line)};
      } else above = {kind: 'trace', text: line, place};
      if (PACKET.test(above.text)) node.kernelLog.push(above);
      const text = line.replace(STAMP, '');
      for (const [kind, shape] of MESSAGES) {
        const found = shape.exec(text);
        if (!found) continue;
        const {src = '', dst = ''} = found.groups ?? {};
        node.kernelLog.push({kind, src: parseAddress(src), dst: parseAddress(dst), text, place});
      }
      return true;
    };
  },
};
