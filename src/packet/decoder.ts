import {memo} from '../base/maps.ts';
import type {AddressBook} from './address-book.ts';
import {type Decode, Frame} from './frame.ts';
import {linkOf} from './link/links.ts';
import {Col, type Rows, type Tunnel} from './row.ts';
import {tunnelsByPort} from './tunnel/tunnels.ts';

/** `tunnelPorts` are the UDP ports that the nodes' state names as tunnels, beyond the usual ones. */
export type DecodeContext = {readonly addresses: AddressBook; readonly tunnelPorts: ReadonlyMap<number, Tunnel>};

/** A frame as captured. */
export type RawFrame = {readonly linkType: number; readonly bytes: Uint8Array; readonly wireLength: number};

/** A frame gives its own row, and one more if it is an ICMP error. */
export const MOST_ROWS_PER_FRAME = 2;

/** One table serves all captures. */
const portTable = memo(tunnelsByPort);

/** Decodes frames into rows. The caller sets Time, Position, Point, Frame and HasTime first, so that a quote gets them too. */
export class Decoder {
  readonly frame: Frame;

  constructor(rows: Rows, {addresses, tunnelPorts}: DecodeContext) {
    this.frame = new Frame(rows.words, addresses, portTable(tunnelPorts));
  }

  /** Decodes in place from `frame.view`, into cleared rows that start at word `row`. Returns the word after them. */
  decodeAt(link: Decode, at: number, captured: number, wireLength: number, row: number): number {
    const {frame} = this;
    frame.start(row);
    frame.end = at + captured;
    frame.wireEnd = at + Math.max(wireLength, captured);
    frame.nesting = 0;
    frame.interfaceIndex = 0;
    link(frame, at);
    return frame.row + Col.Stride;
  }

  /** Decodes a frame that stands alone into the first rows, clearing what an earlier one left there. */
  decode({linkType, bytes, wireLength}: RawFrame): void {
    this.frame.words.fill(0);
    this.frame.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
    this.decodeAt(linkOf(linkType).decode, 0, bytes.length, wireLength, 0);
  }
}
