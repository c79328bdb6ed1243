import {type Dns, dnsLabel, readDns} from './application/dns.ts';
import {HTTP_LABEL_BYTES, httpLabel} from './application/http.ts';
import {type ProxyHeader, readProxyHeader} from './application/proxy-header.ts';
import {readServerName} from './application/tls.ts';
import {judgeChecksum, type Segment} from './checksum.ts';
import {type DecodeContext, Decoder, MOST_ROWS_PER_FRAME, type RawFrame} from './decoder.ts';
import {type Checksum, type FrameDetail, type Layer, layerOf, messageLayers} from './detail.ts';
import {bytesAt, type FoundHeader, show} from './frame.ts';
import {COOKED_V1, COOKED_V2} from './link/cooked.ts';
import {ETHERNET, VLAN} from './link/ethernet.ts';
import {ARP} from './network/arp.ts';
import {Col, Flag, Rows} from './row.ts';
import {TCP, tcpPayloadStart} from './transport/tcp.ts';
import {UDP, udpPayloadStart} from './transport/udp.ts';
import {GENEVE, type GeneveOption, geneveOptions} from './tunnel/geneve.ts';

const ETHERNET_SIZE = 14;
/** That of UDP and of ICMP. */
const SHORTEST_HEADER = 8;

const scratch = new Rows(MOST_ROWS_PER_FRAME);

export function frameDetail(raw: RawFrame, context: DecodeContext): FrameDetail {
  const decoder = new Decoder(scratch, context);
  const headers: FoundHeader[] = [];
  decoder.frame.headers = headers;
  decoder.decode(raw);
  return new DecodedFrame(raw, headers, scratch.words[Col.Flags]);
}

function headerEnd({format, view, at, end}: FoundHeader): number {
  if (format === TCP) return tcpPayloadStart(view, at);
  if (format === ARP) return end;
  return at + (format.addresses?.[1] ?? (format === ETHERNET ? ETHERNET_SIZE : SHORTEST_HEADER));
}

/** Works each thing out from where the decoder found the headers, when it is asked for. */
class DecodedFrame implements FrameDetail {
  readonly linkType: number;
  readonly wireLength: number;
  /** The headers outside any quote. */
  private readonly own: readonly FoundHeader[];

  constructor(
    private readonly raw: RawFrame,
    private readonly headers: readonly FoundHeader[],
    private readonly flags: number,
  ) {
    this.linkType = raw.linkType;
    this.wireLength = raw.wireLength;
    this.own = headers.filter(({quoted}) => !quoted);
  }

  get bytes(): Uint8Array {
    const {bytes} = this.raw;
    // A quote counts too, since an ICMP error repeats the payload.
    const last = this.headers.at(-1);
    if (!last) return bytes.subarray(0, 0);
    return this.dns ? bytes : bytes.subarray(0, last.view.byteOffset + headerEnd(last) - bytes.byteOffset);
  }

  get layers(): Layer[] {
    const layers = this.headers.map(each => layerOf(`${each.quoted ? 'quoted ' : ''}${each.format.name}`, show(each)));
    return [...layers, ...messageLayers(this)];
  }

  get dns(): Dns | undefined {
    const last = this.own.at(-1);
    if (last?.format === UDP) return readDns(last.view, udpPayloadStart(last.at), last.end);
    if (last?.format !== TCP) return undefined;
    // A message follows its length, which some send in a segment of its own.
    const start = tcpPayloadStart(last.view, last.at);
    return readDns(last.view, start + 2, last.end) ?? readDns(last.view, start, last.end);
  }

  get serverName(): string | undefined {
    const last = this.own.at(-1);
    return last?.format === TCP ? readServerName(last.view, tcpPayloadStart(last.view, last.at), last.end) : undefined;
  }

  get proxyHeader(): ProxyHeader | undefined {
    const last = this.own.at(-1);
    return last?.format === TCP ? readProxyHeader(last.view, tcpPayloadStart(last.view, last.at), last.end) : undefined;
  }

  get label(): string | undefined {
    const {dns} = this;
    if (dns) return dnsLabel(dns);
    const last = this.own.at(-1);
    if (last?.format !== TCP) return undefined;
    const start = tcpPayloadStart(last.view, last.at);
    const end = Math.min(last.end, start + HTTP_LABEL_BYTES);
    return start < end ? httpLabel(bytesAt(last.view, start, end).toString('latin1')) : undefined;
  }

  get srcMac(): string | undefined {
    return show(this.link).source as string | undefined;
  }

  get dstMac(): string | undefined {
    return show(this.link).destination as string | undefined;
  }

  get outerLink(): FrameDetail['outerLink'] {
    const [first, second] = this.own;
    const {source, destination} = show(first?.format.addresses ? undefined : first);
    const vlan = second?.format === VLAN ? (show(second).id as number) : undefined;
    return {src: source as string | undefined, dst: destination as string | undefined, vlan};
  }

  get tunnelOptions(): GeneveOption[] | undefined {
    const header = this.own.find(({format}) => format === GENEVE);
    return header && geneveOptions(header.view, header.at, header.end);
  }

  get mss(): number | undefined {
    return show(this.own.at(-1)).mss as number | undefined;
  }

  get checksum(): Checksum {
    const segment = this.innermost;
    return segment ? judgeChecksum(segment, (this.flags & Flag.FirstFragment) !== 0) : 'unknown';
  }

  get outerChecksum(): Checksum {
    const outer = this.segmentAt(this.own.findIndex(({format}) => format.addresses));
    if (outer?.transport.format !== UDP || outer.transport === this.own.at(-1)) return 'absent';
    const offloaded = this.checksum === 'offloaded' ? this.innermost : undefined;
    return judgeChecksum(outer, (this.flags & Flag.OuterFragment) !== 0, offloaded);
  }

  private get link(): FoundHeader | undefined {
    return this.own.findLast(({format}) => format === ETHERNET || format === COOKED_V1 || format === COOKED_V2);
  }

  private get innermost(): Segment | undefined {
    return this.segmentAt(this.own.findLastIndex(({format}) => format.addresses));
  }

  private segmentAt(ip: number): Segment | undefined {
    const {own} = this;
    const next = own.findIndex(({format}, index) => index > ip && (format.checksum || format.addresses));
    if (ip < 0 || !own[next]?.format.checksum) return undefined;
    return {ip: own[ip], extensions: own.slice(ip + 1, next), transport: own[next]};
  }
}
