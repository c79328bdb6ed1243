import {LIMITS} from '../base/limits.ts';
import {mix} from '../base/mix.ts';
import type {AddressBook} from './address-book.ts';
import type {FoundHeader, HeaderFormat} from './format.ts';
import {Col, Flag, type Tunnel} from './row.ts';
import {RowWriter} from './row-writer.ts';

/** Decodes the header at `at` and all that follows. One that is cut short or malformed leaves the row as it was. */
export type Decode = (frame: Frame, at: number) => void;

const enum Size {
  Hashed = 16,
  Ports = 4,
}

/** The frame being decoded. */
export class Frame extends RowWriter {
  view: DataView = new DataView(new ArrayBuffer(0));
  /** Where the captured bytes of the current packet end, and where it would end had all been captured. */
  end = 0;
  wireEnd = 0;
  /** Tunnels and pseudowires, those around a quote included. */
  nesting = 0;
  /** The kernel's ifindex, if the link header has one. */
  interfaceIndex = 0;
  /** Over all frames: whether any tunnel lay too deep to open. */
  tooDeep = false;
  /** Collected only for a frame that someone asks about. */
  headers: FoundHeader[] | null = null;

  constructor(
    words: Int32Array,
    readonly addresses: AddressBook,
    readonly tunnelByPort: Uint8Array,
  ) {
    super(words);
  }

  note(format: HeaderFormat, at: number): void {
    this.headers?.push({format, view: this.view, at, end: this.end, wireEnd: this.wireEnd, quoted: this.quoted});
  }

  mayNest(): boolean {
    if (this.nesting++ < LIMITS.tunnelDepth) return true;
    this.tooDeep = true;
    return false;
  }

  /** Says whether to go on into the tunnel. */
  enter(kind: Tunnel, id: number): boolean {
    if (!this.mayNest()) return false;
    this.depth++;
    this.nameTunnel(kind, id);
    return true;
  }

  /**
   * Gives the row to the IP or ARP packet whose header ends at `headerEnd`, unless too little of it is there.
   * A quote that stops short of the inner ports says more as the tunnel packet that it is.
   */
  claim(headerEnd: number): boolean {
    if (this.depth === 0) return headerEnd <= this.end;
    if (headerEnd + (this.quoted ? Size.Ports : 0) > this.end) return false;
    this.moveOutward();
    return true;
  }

  /** Leaves out what follows the current packet, such as Ethernet padding. */
  narrow(wireEnd: number): void {
    this.wireEnd = wireEnd;
    if (wireEnd < this.end) this.end = wireEnd;
  }

  /** Records the size of the payload that starts at `at`, and the hash of its start if that was captured. */
  payload(at: number, size: number): void {
    const {view} = this;
    const stop = at + Math.min(size, Size.Hashed);
    this.know(Col.Payload, size, Flag.HasPayload);
    if (stop > this.end) return;
    let hash = 1;
    let next = at;
    for (; next + 4 <= stop; next += 4) hash = mix(hash, view.getInt32(next));
    for (; next < stop; next++) hash = mix(hash, view.getUint8(next));
    this.know(Col.Ack, hash, Flag.HasAck);
  }
}
