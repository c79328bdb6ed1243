// tcpdump.org/linktypes.html
import type {Decode} from '../frame.ts';
import {decodeIp} from '../network/ip.ts';
import {decodeCookedV1, decodeCookedV2} from './cooked.ts';
import {decodeEthernet} from './ethernet.ts';
import {decodeLoopback} from './loopback.ts';
import {decodeNflog} from './nflog.ts';

export const enum LinkType {
  Null = 0,
  Ethernet = 1,
  /** DLT_RAW's own numbers, which some writers store in place of LINKTYPE_RAW. */
  DltRaw = 12,
  DltRawOpenBsd = 14,
  Raw = 101,
  Loop = 108,
  CookedV1 = 113,
  Ipv4 = 228,
  Ipv6 = 229,
  Nflog = 239,
  CookedV2 = 276,
}

export type Link = {
  readonly decode: Decode;
  /** For captures of several interfaces at once: whether each frame says which it crossed. */
  readonly interfaces?: 'indexed' | 'mixed';
};

export const LINKS: ReadonlyMap<number, Link> = new Map<number, Link>([
  [LinkType.Null, {decode: decodeLoopback}],
  [LinkType.Ethernet, {decode: decodeEthernet}],
  [LinkType.DltRaw, {decode: decodeIp}],
  [LinkType.DltRawOpenBsd, {decode: decodeIp}],
  [LinkType.Raw, {decode: decodeIp}],
  [LinkType.Loop, {decode: decodeLoopback}],
  [LinkType.CookedV1, {decode: decodeCookedV1, interfaces: 'mixed'}],
  [LinkType.Ipv4, {decode: decodeIp}],
  [LinkType.Ipv6, {decode: decodeIp}],
  [LinkType.Nflog, {decode: decodeNflog, interfaces: 'indexed'}],
  [LinkType.CookedV2, {decode: decodeCookedV2, interfaces: 'indexed'}],
]);

const UNKNOWN: Link = {decode: () => {}};

export const linkOf = (linkType: number): Link => LINKS.get(linkType) ?? UNKNOWN;
