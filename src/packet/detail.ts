import type {Dns} from './application/dns.ts';
import type {ProxyHeader} from './application/proxy-header.ts';
import type {HeaderValues} from './frame.ts';
import type {GeneveOption} from './tunnel/geneve.ts';

export type Layer = {readonly name: string; readonly fields: readonly (readonly [name: string, value: string])[]};

/** `offloaded`: it holds just the pseudo-header's sum, which a device would complete. That is no fault. */
export type Checksum = 'correct' | 'wrong' | 'offloaded' | 'absent' | 'unknown';

/**
 * What rows leave out, read again for one frame when someone asks. Text in it is the capture's own: not yet printable.
 * Fields are worked out when they are read, so spreading one copies nothing of use.
 */
export type FrameDetail = {
  /** Outermost first. */
  readonly layers: readonly Layer[];
  /** The frame's headers, and any DNS message: other payload may be secret. Null for text. */
  readonly bytes: Uint8Array | null;
  readonly linkType: number | null;
  readonly wireLength: number | null;
  /** For text, the lines that describe the packet's headers. */
  readonly text?: readonly string[];
  /** The first HTTP line, or a DNS question or answer, in a few words. */
  readonly label?: string;
  readonly dns?: Dns;
  /** That of a TLS ClientHello. */
  readonly serverName?: string;
  readonly proxyHeader?: ProxyHeader;
  /** Of the innermost Ethernet header. */
  readonly srcMac?: string;
  readonly dstMac?: string;
  /** The outermost link header, whose MACs are those above unless there is a tunnel. */
  readonly outerLink?: {readonly src?: string; readonly dst?: string; readonly vlan?: number};
  /** Those of a Geneve header, if they were captured whole. */
  readonly tunnelOptions?: readonly GeneveOption[];
  readonly mss?: number;
  /** Of the innermost transport header, and of the outermost tunnel's UDP header. */
  readonly checksum: Checksum;
  readonly outerChecksum: Checksum;
};

export const layerOf = (name: string, shown: HeaderValues): Layer => ({
  name,
  fields: Object.entries(shown).flatMap(([key, value = false]) =>
    value === false ? [] : [[key, `${value}`] as const],
  ),
});

/** The last of a frame's layers, if it has a label. */
export const messageLayers = ({label, dns}: Pick<FrameDetail, 'label' | 'dns'>): Layer[] =>
  label ? [layerOf(dns ? 'DNS' : 'HTTP', {message: label})] : [];
