// tcpdump calls every checksum that a device has yet to complete "incorrect". This tells those from the wrong ones.
import {type Address, addressValue} from '../../base/address.ts';
import {Proto} from '../../base/protocols.ts';
import {fold, isPartial} from '../../packet/checksum.ts';
import type {Checksum} from '../../packet/detail.ts';

export type PrintedSum = {readonly verdict: Checksum; readonly stored: number; readonly right: number};

/** The pseudo-header, with every length that the segment may have. */
type PseudoHeader = Readonly<{src: Address; dst: Address; protocol: number; lengths: readonly number[]}>;

const SUM = /(\(correct\)|sum ok\])|(\[no cksum\])|cksum (?:0x)?([\da-f]+) (?:\(incorrect )?\(?-> ?(?:0x)?([\da-f]+)/;

/** The first checksum that the text speaks of. */
export function printedSum(text: string): PrintedSum {
  const [, correct, absent, stored, right] = SUM.exec(text) ?? [];
  const verdict = correct ? 'correct' : absent ? 'absent' : stored ? 'wrong' : 'unknown';
  return {verdict, stored: Number.parseInt(stored, 16), right: Number.parseInt(right, 16)};
}

export function judgePrinted(sum: PrintedSum, {src, dst, protocol, lengths}: PseudoHeader): Checksum {
  if (sum.verdict !== 'wrong' || protocol === Proto.Icmp) return sum.verdict;
  const values = [src, dst].map(addressValue);
  if (values.includes(-1n) || lengths.length === 0) return 'unknown';
  // A number and the sum of its 16-bit words leave the same remainder.
  const pseudo = values.reduce((total, value) => total + Number(BigInt.asUintN(128, value) % 0xffffn), protocol);
  return lengths.some(length => isPartial(sum.stored, pseudo, length)) ? 'offloaded' : 'wrong';
}

/** Whether a tunnel's checksum will be right once the device has completed the one inside it. */
export const countsOnInner = (outer: PrintedSum, inner: PrintedSum): boolean =>
  outer.verdict === 'wrong' && fold(outer.stored + inner.right) === fold(outer.right + inner.stored);
