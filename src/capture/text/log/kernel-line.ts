// The `KEY=value` lines of net/netfilter/nf_log_syslog.c, and those of xtables-monitor(8), which follow them.
import {isIcmp, Proto, protocolNumber, TcpFlag} from '../../../base/protocols.ts';
import {Flag} from '../../../packet/row.ts';
import {type Fields, tcpFlagsNamed} from '../listed/listed.ts';
import {type Glimpse, type LogLine, type Step, withPayload} from './log-line.ts';

const START = /(?:IN|OUT)=\S* |SRC=/;
/** The run of the kernel's words. What follows it is a remark, and a word that a pager has cut short ends it too. */
const WORD =
  /\s*(?:[A-Z]+=[\w.:*/-]*|FRAG:\d+|ID:\w+|OPT \(\w*\)|INCOMPLETE|DF|MF|CE|CWR|ECE|URG|ACK|PSH|RST|SYN|FIN|[()]|\.{3}|…)(?=\s|$)/gy;
const GROUP_MAC = / MAC(?:DST)?=[\da-f]?[13579bdf]:/;
const UPTIME = /\[ *(\d+\.\d{6})\]/;
const TIME_OF_DAY = /(?<![\d:])(\d\d):(\d\d):(\d\d)(?![\d:])/;
const HOST = /\d (?:\d{4} )?([A-Za-z][\w.-]*) (?:kern\.\w+ )?kernel:/;
/** All that syslog, journalctl and dmesg put before the kernel's message. */
const STAMPS = /^(?:.*?\bkernel: ?|kern +:\w+ *: |<\d+>)?(?:\[[^\]]*\d[.:]\d[^\]]*\] ?|\d{4}-\d\d-\d\dT\S+ )*/;
const LEGACY_STEP = /^TRACE: ([^\s:]+):(\S+):(rule|return|policy):(\d+)/;
const MONITOR_PACKET = /^PACKET: \d+ ([\da-f]{8}) /;
const MONITOR_STEP =
  /^TRACE: \d+ ([\da-f]{8}) ([^\s:]+):(\S+?):(?:(rule):0x\w+|policy|return):(\w*)\S*\s*(?:-[46] -t \S+ )?(.*)/;

export function readKernelLine(line: string): LogLine | undefined {
  const [, traceId, table, chain, isRule, verdict, text] = MONITOR_STEP.exec(line) ?? [];
  if (traceId) {
    const drop = / -j REJECT\b/.test(text) ? 'reject' : 'drop';
    const step: Step = {table, chain, rule: isRule ? {text} : undefined, verdict: verdict === 'DROP' ? drop : 'other'};
    return {form: 'monitor', traceId, step};
  }
  const start = line.search(START);
  const monitored = MONITOR_PACKET.exec(line)?.[1];
  const glimpse = start < 0 ? undefined : glimpseOf(line.slice(start), monitored !== undefined);
  if (monitored) return {form: 'monitor', traceId: monitored, glimpse: glimpse ?? null};
  if (!glimpse) return undefined;

  const lead = line.slice(0, start);
  const prefix = lead.replace(STAMPS, '').trim();
  const stamps = lead.slice(0, lead.lastIndexOf(prefix) || lead.length);
  const [, hours, minutes, seconds] = (TIME_OF_DAY.exec(stamps) ?? []).map(Number);
  const uptime = UPTIME.exec(stamps)?.[1];
  const step = legacyStep(prefix);
  return {
    form: step ? 'trace' : 'log',
    glimpse,
    step,
    prefix: step ? undefined : prefix,
    station: `${glimpse.in} ${glimpse.out} ${prefix}`,
    host: HOST.exec(stamps)?.[1],
    uptime: uptime === undefined ? undefined : Math.round(Number(uptime) * 1e6),
    roughTime: hours === undefined ? undefined : ((hours * 60 + minutes) * 60 + seconds) * 1e6,
  };
}

function legacyStep(prefix: string): Step | undefined {
  const [, table, chain, kind, number] = LEGACY_STEP.exec(prefix) ?? [];
  return table ? {table, chain, rule: kind === 'rule' ? {number: Number(number)} : undefined} : undefined;
}

function glimpseOf(text: string, isMonitor: boolean): Glimpse | undefined {
  const packet = text.search(/\bSRC=/);
  const fields = packet < 0 ? undefined : fieldsOf(text.slice(packet), isMonitor);
  const device = (key: string): string | undefined => new RegExp(`\\b${key}=(\\S+)`).exec(text.slice(0, packet))?.[1];
  if (fields && GROUP_MAC.test(text)) fields.flags |= Flag.ToGroup;
  return fields && {fields, in: device('IN'), out: device('OUT'), physIn: device('PHYSIN'), physOut: device('PHYSOUT')};
}

/** Words before PROTO are of the IP header. Several keys come again after it, with other meanings. */
function fieldsOf(text: string, isMonitor: boolean): Fields | undefined {
  const matched = text.match(WORD) ?? [];
  const words = matched.map(word => word.trim());
  const split = words.findIndex(word => /^(?:PROTO|SPORT)=/.test(word));
  if (split < 0 && !isMonitor) return undefined;
  const [ip, transport] = (split < 0 ? [words, []] : [words.slice(0, split), words.slice(split)]).map(wordsOf);
  const [src, dst] = [ip.after('SRC='), ip.after('DST=')];
  const tcpFlags = tcpFlagsNamed(transport.all);
  // xtables-monitor names no protocol, and prints nothing of one without ports.
  const unnamed = split < 0 ? 0 : tcpFlags ? Proto.Tcp : Proto.Udp;
  const protocol = isMonitor ? unnamed : protocolNumber(transport.after('PROTO=') ?? '');
  if (!src || !dst || protocol === undefined) return undefined;
  const fields: Fields = {
    src,
    dst,
    protocol: protocol % Proto.Arp,
    ttl: ip.number('TTL') ?? ip.number('HOPLIMIT'),
    id: ip.number('ID') ?? ip.number('FLOWLBL'),
    // For IPv6 it adds the size of an IPv4 header.
    length: isMonitor && src.includes(':') ? undefined : ip.number('LEN'),
    ...fragmentOf(ip, src.includes(':')),
  };
  if (fields.flags & Flag.LaterFragment) return fields;
  if (isIcmp(protocol)) return withPayload({...fields, ...icmpOf(transport, text.slice(matched.join('').length))});
  const ports = {
    sport: transport.number('SPT') ?? transport.number('SPORT'),
    dport: transport.number('DPT') ?? transport.number('DPORT'),
  };
  if (protocol !== Proto.Tcp) {
    const size = transport.number('LEN');
    return withPayload({...fields, ...ports, payload: size && Math.max(0, size - 8)});
  }
  const seq = transport.number('SEQ');
  const options = transport.after('OPT (');
  // TRACE prints the numbers and any options; LOG each only if it is asked to.
  const optionBytes = options && (options.length - ')'.length) / 2;
  const ack = tcpFlags & TcpFlag.Ack ? transport.number('ACK') : undefined;
  return withPayload({...fields, ...ports, kind: tcpFlags || undefined, seq, ack}, optionBytes || undefined);
}

/** IPv4 counts an offset in eights of bytes, and IPv6 prints one in every fragment. */
function fragmentOf({all, after}: Words, isIpv6: boolean): Pick<Fields, 'flags' | 'seq' | 'id'> {
  const offset = Number(after('FRAG:') ?? 0) * (isIpv6 ? 1 : 8);
  const id = after('ID:');
  const first = all.includes('MF') || id ? Flag.FirstFragment : 0;
  return {
    flags: (all.includes('DF') ? Flag.DontFragment : 0) | (offset > 0 ? Flag.LaterFragment : first),
    ...(offset > 0 && {seq: offset}),
    ...(id && {id: Number.parseInt(id, 16)}),
  };
}

/** `rest` is what follows the message's own words: in an error, the packet that it quotes, in brackets. */
function icmpOf(words: Words, rest: string): Partial<Fields> {
  const [type, id] = [words.number('TYPE'), words.number('ID')];
  const [, quoted] = /^\s*\[(SRC=[^[]*)/.exec(rest) ?? [];
  const mtu = words.number('MTU') ?? Number(/\] MTU=(\d+)/.exec(rest)?.[1]);
  return {
    kind: type === undefined ? undefined : (type << 8) | (words.number('CODE') ?? 0),
    sport: id,
    dport: id,
    seq: words.number('SEQ') ?? (mtu || undefined),
    quote: quoted ? fieldsOf(quoted.replace(']', ' ]'), false) : undefined,
  };
}

type Words = ReturnType<typeof wordsOf>;

function wordsOf(all: readonly string[]) {
  const after = (start: string): string | undefined => all.find(word => word.startsWith(start))?.slice(start.length);
  const number = (key: string): number | undefined => {
    const text = after(`${key}=`) ?? '';
    return /^\d{1,10}$/.test(text) ? Number(text) : undefined;
  };
  return {all, after, number};
}
