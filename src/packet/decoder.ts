import type {AddressBook} from './address-book.ts';
import {type Decode, Frame} from './frame.ts';
import {linkOf} from './link/links.ts';
import {Col, Flag, type Rows, type Tunnel} from './row.ts';
import {tunnelsByPort} from './tunnel/tunnels.ts';

export type DecodeContext = {readonly addresses: AddressBook; readonly tunnelPorts: ReadonlyMap<number, Tunnel>};

/** A frame as captured. */
export type RawFrame = {readonly linkType: number; readonly bytes: Uint8Array; readonly wireLength: number};

/** A frame gives its own row, and one more if it is an ICMP error. */
export const MOST_ROWS_PER_FRAME = 2;

const NO_BYTES = new DataView(new ArrayBuffer(0));
const portTables = new WeakMap<object, {size: number; table: Uint8Array}>();

/** One table serves all captures, and is made again if the nodes' state has named more ports since. */
function portTable(ports: DecodeContext['tunnelPorts']): Uint8Array {
  let known = portTables.get(ports);
  if (known?.size !== ports.size) {
    known = {size: ports.size, table: tunnelsByPort(ports)};
    portTables.set(ports, known);
  }
  return known.table;
}

/** Decodes frames into rows. The caller sets Time, Position, Point, Frame and HasTime first, so that a quote gets them too. */
export class Decoder {
  readonly frame: Frame;

  constructor(rows: Rows, {addresses, tunnelPorts}: DecodeContext) {
    this.frame = new Frame(NO_BYTES, rows.words, addresses, portTable(tunnelPorts));
  }

  /** Decodes in place from `frame.view`, into cleared rows that start at word `row`. Returns the word after them. */
  decodeAt(link: Decode, at: number, captured: number, wireLength: number, row: number): number {
    const {frame} = this;
    frame.row = row;
    frame.end = at + captured;
    frame.wireEnd = at + Math.max(wireLength, captured);
    frame.quoted = false;
    frame.depth = 0;
    frame.nesting = 0;
    frame.interfaceIndex = 0;
    link(frame, at);
    return frame.row + Col.Stride;
  }

  /** Decodes a frame that stands alone, clearing what an earlier one left in its rows. Returns the word after them. */
  decode({linkType, bytes, wireLength}: RawFrame, row: number): number {
    const {frame} = this;
    frame.words[row + Col.Flags] &= Flag.HasTime | Flag.In | Flag.Out | Flag.OtherHost;
    frame.words.fill(0, row + Col.Src, row + MOST_ROWS_PER_FRAME * Col.Stride);
    frame.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
    return this.decodeAt(linkOf(linkType).decode, 0, bytes.length, wireLength, row);
  }
}
