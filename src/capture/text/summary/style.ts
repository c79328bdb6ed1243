import {Proto, TcpFlag} from '../../../base/protocols.ts';
import {type Fields, ipHeaderOf, UDP_OR_ICMP_HEADER} from '../listed/listed.ts';
import {readInfo} from './info.ts';
import {PADDED, type SummaryLine} from './line.ts';

/** What the first lines tell of all. */
export type Style = {
  readonly absoluteSeq: boolean;
  /** The bytes of a frame before its IP header. */
  readonly linkBytes: number;
  readonly mixed: boolean;
};

const ETHERNET = 14;
/** No link header, Ethernet, and Ethernet with a VLAN tag. Any other is that of `-i any`, or hides a tunnel. */
const PLAIN_LINKS = [0, ETHERNET, 18];

export function styleOf(lines: readonly SummaryLine[], name: string | undefined): Style {
  const read = lines.flatMap(line => {
    const fields = readInfo(line);
    return fields ? {fields, linkBytes: linkBytesOf(line, fields)} : [];
  });
  const openings = read.filter(({fields}) => fields.protocol === Proto.Tcp && fields.kind === TcpFlag.Syn);
  const links = read.flatMap(({linkBytes}) => linkBytes ?? []);
  return {
    absoluteSeq: openings.length > 0 && openings.every(({fields}) => fields.seq !== 0),
    linkBytes: links.length > 0 ? Math.min(...links) : ETHERNET,
    mixed: name === 'any' || links.some(bytes => !PLAIN_LINKS.includes(bytes)),
  };
}

/** From a line whose other headers have a known size. A SYN's are taken to be those of Linux. */
function linkBytesOf({length = 0, info}: SummaryLine, fields: Fields): number | undefined {
  const {protocol, payload, kind = 0, tsVal} = fields;
  if (payload === undefined || length <= PADDED || info.includes(' SLE=')) return undefined;
  const ofSyn = tsVal !== undefined && info.includes(' WS=') ? 40 : undefined;
  const ofOthers = tsVal === undefined ? 20 : 32;
  const tcpHeader = kind & TcpFlag.Syn ? ofSyn : ofOthers;
  const header = protocol === Proto.Udp ? UDP_OR_ICMP_HEADER : tcpHeader;
  return header && length - payload - header - ipHeaderOf(fields);
}
