import {hasPorts, Proto, protocolName} from '../../base/protocols.ts';
import {withoutSecrets} from '../../base/url-secrets.ts';
import {type Dns, dnsLabel} from '../../packet/application/dns.ts';
import {findHttpLabel} from '../../packet/application/http.ts';
import {MOST_ROWS_PER_FRAME} from '../../packet/decoder.ts';
import {type Checksum, type FrameDetail, type Layer, layerOf, messageLayers} from '../../packet/detail.ts';
import {frameDetail} from '../../packet/frame-detail.ts';
import {Col, Flag, Rows, TUNNEL_NAMES} from '../../packet/row.ts';
import type {ReadContext} from '../capture.ts';
import {Clock} from './clock.ts';
import {dumpDecoder, readDump} from './hex-dump.ts';
import type {PacketLines} from './lines.ts';
import {readFrame, readLead} from './link-text.ts';
import {type Fields, writeFields} from './listed/listed.ts';
import {dumpedHttpLabel, printedDns} from './message-text.ts';
import {Printed} from './printed.ts';
import {countsOnInner, judgePrinted, printedSum} from './text-checksum.ts';

const TEXT_PROTOCOL = /(: (?:HTTP|FTP|SMTP|SIP|RTSP|WHOIS|RESP|SYSLOG))\b.*/;
const BEFORE_LAST_ARROW = /^.*(?= > \S+: )/s;
const TCP_HEADER_SIZES = Array.from({length: 11}, (_, words) => 20 + 4 * words);
const NO_BYTES = {bytes: null, linkType: null, wireLength: null};

const printedAlone = (context: ReadContext): Printed => new Printed(new Rows(MOST_ROWS_PER_FRAME).words, context);

/** Works each thing out when it is asked for: from the bytes that -x prints, or else from the words. */
export class TextDetail implements FrameDetail {
  readonly bytes = null;
  readonly linkType = null;
  readonly wireLength = null;
  private readonly printed: Printed;
  private readonly dumped: FrameDetail | undefined;

  constructor(
    private readonly packet: PacketLines,
    private readonly context: ReadContext,
  ) {
    this.printed = printedAlone(context);
    readLead(this.printed, packet.text, new Clock('midnight'));
    readFrame(this.printed);
    const raw = packet.body.length > 0 && readDump(dumpDecoder(context), packet.body, this.printed.words, 0);
    this.dumped = raw ? frameDetail(raw, context) : undefined;
  }

  get text(): string[] {
    const {text, lines, body} = this.packet;
    return headerLines(text, lines.slice(0, lines.length - body.length));
  }

  get layers(): readonly Layer[] {
    return this.dumped?.layers ?? [...layersOf(this.printed.words, this.inner, this.context), ...messageLayers(this)];
  }

  get dns(): Dns | undefined {
    if (this.dumped) return this.dumped.dns;
    const {inner} = this;
    return this.protocol === Proto.Udp || / \(\d+\)$/.test(inner) ? printedDns(inner) : undefined;
  }

  get label(): string | undefined {
    if (this.dumped) return this.dumped.label;
    const {dns} = this;
    if (dns) return dnsLabel(dns);
    return this.protocol === Proto.Tcp ? (findHttpLabel(this.inner) ?? dumpedHttpLabel(this.packet.body)) : undefined;
  }

  get serverName(): string | undefined {
    return this.dumped?.serverName;
  }

  get proxyHeader(): FrameDetail['proxyHeader'] {
    return this.dumped?.proxyHeader;
  }

  get srcMac(): string | undefined {
    return this.printed.macs.srcMac ?? this.dumped?.srcMac;
  }

  get dstMac(): string | undefined {
    return this.printed.macs.dstMac ?? this.dumped?.dstMac;
  }

  get mss(): number | undefined {
    if (this.dumped) return this.dumped.mss;
    const mss = /\bmss (\d+)/.exec(this.inner)?.[1];
    return mss ? Number(mss) : undefined;
  }

  get checksum(): Checksum {
    return this.judged.checksum;
  }

  get outerChecksum(): Checksum {
    return this.judged.outerChecksum;
  }

  private get judged(): Pick<FrameDetail, 'checksum' | 'outerChecksum'> {
    return this.dumped ?? checksums(this.printed.words, this.own, this.inner, this.context);
  }

  private get protocol(): number {
    return this.printed.words[Col.Proto];
  }

  /** The text without what an ICMP error quotes. */
  private get own(): string {
    const {text} = this.packet;
    return this.printed.words[Col.Flags] & Flag.Quoting ? text.slice(0, text.indexOf(' ICMP ') + 1 || undefined) : text;
  }

  /** The same from its last pair of addresses on. */
  private get inner(): string {
    const {own} = this;
    return own.slice(BEFORE_LAST_ARROW.exec(own)?.[0].length);
  }
}

export function listedDetail(
  fields: Fields | undefined,
  said: Pick<FrameDetail, 'text' | 'label' | 'dns' | 'serverName' | 'mss'>,
  context: ReadContext,
): FrameDetail {
  const printed = printedAlone(context);
  if (fields) writeFields(printed, fields);
  const layers = [...layersOf(printed.words, '', context), ...messageLayers(said)];
  return {...said, ...NO_BYTES, layers, checksum: 'unknown', outerChecksum: 'absent'};
}

/** What tcpdump prints of a text protocol may be secret. */
const headerLines = (text: string, lines: readonly string[]): string[] =>
  (TEXT_PROTOCOL.test(text) ? [text.replace(TEXT_PROTOCOL, '$1')] : lines).map(withoutSecrets);

function checksums(words: Int32Array, text: string, innerText: string, {addresses}: ReadContext) {
  const ends = (src: Col, dst: Col) => ({src: addresses.address(words[src]), dst: addresses.address(words[dst])});
  const protocol = words[Col.Proto];
  const headers = words[Col.Flags] & Flag.HasPayload ? (protocol === Proto.Tcp ? TCP_HEADER_SIZES : [8]) : [];
  const inner = printedSum(innerText);
  const lengths = headers.map(size => size + words[Col.Payload]);
  const checksum = judgePrinted(inner, {...ends(Col.Src, Col.Dst), protocol, lengths});
  if (words[Col.OuterPorts] === 0) return {checksum, outerChecksum: 'absent' as const};

  const outerText = text.slice(0, text.search(/VXLAN|OTV|Geneve/));
  const outer = printedSum(outerText);
  if (checksum === 'offloaded' && countsOnInner(outer, inner)) return {checksum, outerChecksum: checksum};
  const [, v6, length] = /(payload )?length:? (\d+)\)/.exec(outerText) ?? [];
  const outerLengths = length ? [Number(length) - (v6 ? 0 : 20)] : [];
  const pseudo = {...ends(Col.OuterSrc, Col.OuterDst), protocol: Proto.Udp, lengths: outerLengths};
  return {checksum, outerChecksum: judgePrinted(outer, pseudo)};
}

function layersOf(words: Int32Array, text: string, {addresses}: ReadContext): Layer[] {
  const flags = words[Col.Flags];
  if (!(flags & Flag.Decoded)) return [];
  const protocol = words[Col.Proto];
  const known = (flag: Flag, column: Col): number | false => (flags & flag) !== 0 && words[column] >>> 0;
  const ends = (src: Col, dst: Col) => ({
    source: addresses.address(words[src]),
    destination: words[dst] !== 0 && addresses.address(words[dst]),
  });
  if (protocol === Proto.Arp) return [layerOf('ARP', ends(Col.Src, Col.Dst))];

  const tunnel = words[Col.Tunnel];
  const outer = {...ends(Col.OuterSrc, Col.OuterDst), id: tunnel >>> 8};
  const ported = hasPorts(protocol) && (flags & Flag.HasPorts) !== 0;
  return [
    ...(tunnel === 0 ? [] : [layerOf(TUNNEL_NAMES[tunnel & 0xff].toUpperCase(), outer)]),
    layerOf(flags & Flag.Ipv6 ? 'IPv6' : 'IPv4', {
      ...ends(Col.Src, Col.Dst),
      length: known(Flag.HasLength, Col.Length),
      id: known(Flag.HasId, Col.Id),
      ttl: known(Flag.HasTtl, Col.Ttl),
    }),
    layerOf(protocolName(protocol).toUpperCase(), {
      'source port': ported && !(flags & Flag.NoSrcPort) && words[Col.Ports] >>> 16,
      'destination port': ported && !(flags & Flag.NoDstPort) && words[Col.Ports] & 0xffff,
      flags: /Flags \[([^\]]*)/.exec(text)?.[1],
      'seq as printed': / seq ([\d:]+)/.exec(text)?.[1],
      'ack as printed': / ack (\d+)/.exec(text)?.[1],
      timestamp: known(Flag.HasTimestamps, Col.TsVal),
      'timestamp echo': known(Flag.HasTimestamps, Col.TsEcr),
      payload: known(Flag.HasPayload, Col.Payload),
    }),
  ];
}
