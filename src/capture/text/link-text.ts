// What -e prints, and what `-i any` does.

import {GROUP_BIT} from '../../packet/link/ethernet.ts';
import {Col, Flag} from '../../packet/row.ts';
import type {InterfaceHint} from '../capture.ts';
import type {Clock} from './clock.ts';
import {codesOf} from './codes.ts';
import {readArp, readIp} from './ip-text.ts';
import type {Printed} from './printed.ts';

const PLAIN_IP = codesOf('IP ');
const ANY_IP = codesOf('IP');
const NUMBER_ALONE = /\d+ {2}/y;
const INTERFACE = /(?:(\S+) +)?(In|Out|[PBM]) +(?:ifindex (\d+) )?/y;
const DIRECTIONS: Readonly<Record<string, number>> = {In: Flag.In, Out: Flag.Out, P: Flag.In | Flag.OtherHost};
const OUI = '(?: \\(oui [^)]*\\))?';
const TYPE = '(?:ethertype )?([\\w.-]+)(?: \\w+)?(?: \\(0x\\w+\\))?';
const ETHERNET = new RegExp(`(\\S+)${OUI} > (\\S+)${OUI}, ${TYPE}, length \\d+: ?`, 'y');
const COOKED = new RegExp(`(?:([\\da-f:]{17})${OUI} )?()${TYPE}, length \\d+: ?`, 'y');
const QUIET_COOKED = /((?:[\da-f]{2}:){5}[\da-f]{2}) (?!>|\(oui)/y;
const VLAN = new RegExp(`vlan \\d+, p \\d, (?:DEI, )?${TYPE}, `, 'y');
const SHIMS =
  /(?:ip: |(?:MPLS )?\(label \d+(?: \([^)]*\))?[^)]*\) |(?:AF|version 0, resource ID \d+, family) \w+ \(\d+\), length \d+: )+/y;
const NOT_IP =
  /STP |LLDP|CDP|LACP|EAP|PPPoE|IS-IS|DTP|Loopback|RARP|ARP, |(?:[\da-f]{2}:){5}[\da-f]{2} (?:\(oui [^)]*\) )?> /y;

/** Reads what stands before the link header: the time, and the interface and direction of `-i any`. */
export function readLead(printed: Printed, text: string, clock: Clock): InterfaceHint | undefined {
  printed.load(text);
  printed.at = clock.read(text, printed.codes);
  if (printed.at > 0) printed.flag(Flag.HasTime);
  else printed.skip(NUMBER_ALONE);
  if (printed.has(PLAIN_IP)) return undefined;
  const found = printed.take(INTERFACE);
  if (found === null) return undefined;
  const [, name, direction, index] = found;
  printed.flag(DIRECTIONS[direction] ?? Flag.In | Flag.ToGroup);
  const named = name === '?' ? undefined : name;
  return index ? {name: named, index: Number(index)} : {name: named, mixed: named === undefined};
}

/** Reads a frame, with or without its link header. Says whether it was understood, as one that is not IP may be. */
export function readFrame(printed: Printed): boolean {
  if (printed.has(ANY_IP)) return readIp(printed, false);
  const link = printed.take(ETHERNET) ?? printed.take(COOKED) ?? printed.take(QUIET_COOKED);
  let type = link?.[3];
  if (link) readMacs(printed, link[1], link[2]);
  if (type === 'IPv4' || type === 'IPv6') return readIp(printed, type === 'IPv6');
  for (let tag = printed.take(VLAN); tag; tag = printed.take(VLAN)) type = tag[1];
  printed.skip(SHIMS);
  if (readArp(printed)) return true;
  if (printed.sees(NOT_IP) || (type !== undefined && !/^(?:IPv|MPLS)/.test(type))) return true;
  return readIp(printed, type === 'IPv6');
}

function readMacs(printed: Printed, srcText = '', dstText = ''): void {
  const src = printed.names.mac(srcText);
  const dst = printed.names.mac(dstText === 'Broadcast' ? 'ff:ff:ff:ff:ff:ff' : dstText);
  printed.macs = {srcMac: src?.text, dstMac: dst?.text};
  if (printed.depth > 0) return;
  printed.set(Col.SrcMac, src?.word ?? 0);
  printed.set(Col.DstMac, dst?.word ?? 0);
  if (dst && dst.firstByte & GROUP_BIT) printed.flag(Flag.ToGroup);
}
