// What -x and -X print: the packet from its IP header on, or with -xx and -XX from its link header.
import {type DecodeContext, Decoder, MOST_ROWS_PER_FRAME, type RawFrame} from '../../packet/decoder.ts';
import {LinkType} from '../../packet/link/links.ts';
import {Col, Flag, Rows} from '../../packet/row.ts';
import {FRAME_FLAGS, linkQuote} from '../../packet/row-writer.ts';

const HEX_LINE = /^\s*0x([\da-f]{4,}): {1,2}((?:[\da-f]{4} ){0,7}(?:[\da-f]{4}|[\da-f]{2})\b)/;
const LINK_TYPES = [LinkType.Raw, LinkType.Ethernet, LinkType.CookedV2, LinkType.CookedV1];
const KNOWN = Flag.Decoded | Flag.HasPorts | Flag.HasKind | Flag.HasPayload | Flag.HasTimestamps;

/** The last dump among the lines, up to any gap. Protocols print dumps of their own fields before it. */
function dumpedBytes(lines: readonly string[]): Buffer {
  let digits = '';
  for (const line of lines) {
    const [, offset, words] = HEX_LINE.exec(line) ?? [];
    const at = Number.parseInt(offset, 16);
    if (at === 0) digits = '';
    if (at * 2 === digits.length) digits += words.replaceAll(' ', '');
  }
  return Buffer.from(digits, 'hex');
}

export const dumpDecoder = (context: DecodeContext): Decoder => new Decoder(new Rows(MOST_ROWS_PER_FRAME), context);

/** Replaces the row that the text gave, and its quote's, if the lines hold that same packet's bytes, which say more. */
export function readDump(
  decoder: Decoder,
  lines: readonly string[],
  words: Int32Array,
  row: number,
): RawFrame | undefined {
  const bytes = dumpedBytes(lines);
  const decoded = decoder.frame.words;
  for (const linkType of bytes.length > 0 ? LINK_TYPES : []) {
    const frame = {linkType, bytes, wireLength: bytes.length};
    decoder.decode(frame);
    if (!agrees(decoded, words, row)) continue;
    words[row + Col.Flags] = (words[row + Col.Flags] & FRAME_FLAGS) | decoded[Col.Flags];
    words.set(decoded.subarray(Col.Src, linkType === LinkType.Raw ? Col.SrcMac : Col.Message), row + Col.Src);
    words.set(decoded.subarray(Col.Message), row + Col.Message);
    if (decoded[Col.Flags] & Flag.Quoting) linkQuote(words, row);
    return frame;
  }
  return undefined;
}

function agrees(decoded: Int32Array, words: Int32Array, row: number): boolean {
  const same = (column: Col, printed = column): boolean => decoded[column] === words[row + printed];
  const flags = words[row + Col.Flags];
  // The text does not open a tunnel on an unusual port, or under -q.
  if (decoded[Col.Tunnel] !== 0 && words[row + Col.Tunnel] === 0) return same(Col.OuterPorts, Col.Ports);
  if (flags & KNOWN & ~decoded[Col.Flags] || !(decoded[Col.Flags] & Flag.Decoded)) return false;
  return same(Col.Proto) && (!(flags & Flag.HasPorts) || same(Col.Ports));
}
