import type {Ends} from '../base/address.ts';
import {hasPorts} from '../base/protocols.ts';
import type {PlacedCapture, Point} from '../capture/points.ts';
import {Col, Flag} from '../packet/row.ts';
import type {Recorded} from './recorded.ts';

/** A frame, whichever packet it is of. Null stands for what the capture does not hold. */
export type Glimpse = Ends & {
  readonly point: Point;
  readonly file: string;
  readonly frame: number;
  readonly position: number;
  /** Microseconds on the point's own clock. */
  readonly time: number;
  readonly protocol: number;
  readonly direction: 'in' | 'out' | null;
  readonly length: number | null;
  readonly payload: number | null;
  /** Of UDP: the first two bytes of its payload. */
  readonly start: number | null;
  /** Of UDP and ESP: a hash of the first bytes of its payload, which is the same wherever the frame is seen. */
  readonly hash: number | null;
};

const COLUMNS = [
  Col.Frame,
  Col.Flags,
  Col.Src,
  Col.Dst,
  Col.Ports,
  Col.Proto,
  Col.Length,
  Col.Payload,
  Col.Seq,
  Col.Ack,
];
const OFFSETS = Array.from({length: Col.Stride}, (_, column) => COLUMNS.indexOf(column));
/** At 56 bytes each. */
const MOST_FRAMES = 4_000_000;
const MOST_AT_ONCE = 1024;

/** One point's frames. `moments` holds the time and the position of each. */
class Frames {
  count = 0;
  isInOrder = true;
  moments = new Float64Array(2 * 64);
  words = new Int32Array(COLUMNS.length * 64);

  add(words: Int32Array, floats: Float64Array, at: number): void {
    if (2 * this.count === this.moments.length) this.grow();
    const time = floats[(at + Col.Time) >> 1];
    // Frames of two processors may be written a moment out of order.
    if (time < this.moments[2 * this.count - 2] - 1e6) this.isInOrder = false;
    this.moments[2 * this.count] = time;
    this.moments[2 * this.count + 1] = floats[(at + Col.Position) >> 1];
    for (let column = 0; column < COLUMNS.length; column++)
      this.words[this.count * COLUMNS.length + column] = words[at + COLUMNS[column]];
    this.count++;
  }

  word(index: number, column: Col): number {
    return this.words[index * COLUMNS.length + OFFSETS[column]];
  }

  firstFrom(time: number): number {
    let [low, high] = [0, this.count];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.moments[2 * middle] < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  private grow(): void {
    const {moments, words} = this;
    this.moments = new Float64Array(2 * moments.length);
    this.words = new Int32Array(2 * words.length);
    this.moments.set(moments);
    this.words.set(words);
  }
}

/** Finds frames by their time. A capture is read again when it is first asked about, so others cost nothing. */
export class FrameIndex {
  private readonly byPoint = new Map<number, Frames>();
  private readonly isWhole = new Map<PlacedCapture, boolean>();
  private total = 0;

  constructor(private readonly recorded: Recorded) {}

  /** Undefined if the capture is live, has no times, or has too many frames, in all or in that span. `hash` leaves out those with another. */
  between(point: Point, from: number, to: number, hash: number | null = null): Glimpse[] | undefined {
    if (!this.isWhole.has(point.placed)) this.isWhole.set(point.placed, this.read(point.placed));
    const frames = this.byPoint.get(point.index) ?? new Frames();
    if (!this.isWhole.get(point.placed) || !frames.isInOrder || Number.isNaN(from + to)) return undefined;
    const [first, end] = [frames.firstFrom(from), frames.firstFrom(to)];
    if (end - first > MOST_AT_ONCE && hash === null) return undefined;
    const found: Glimpse[] = [];
    for (let index = first; index < end; index++) {
      const isOther =
        hash !== null && frames.word(index, Col.Flags) & Flag.HasAck && frames.word(index, Col.Ack) !== hash;
      if (!isOther && found.push(this.glimpse(point, frames, index)) > MOST_AT_ONCE) return undefined;
    }
    return found;
  }

  private read(placed: PlacedCapture): boolean {
    const reader = this.recorded.timebases?.open(placed);
    if (!reader) return false;
    let isTimed = true;
    for (let count = reader.read(); count > 0; count = reader.read()) {
      const {words, floats} = reader.rows;
      for (let at = 0; at < count * Col.Stride; at += Col.Stride) {
        const [flags, point] = [words[at + Col.Flags], words[at + Col.Point]];
        isTimed &&= (flags & Flag.HasTime) !== 0;
        if (!(flags & Flag.Decoded) || flags & Flag.Quote || ++this.total > MOST_FRAMES) continue;
        if (!this.byPoint.has(point)) this.byPoint.set(point, new Frames());
        this.byPoint.get(point)?.add(words, floats, at);
      }
    }
    return isTimed && this.total <= MOST_FRAMES;
  }

  private glimpse(point: Point, frames: Frames, index: number): Glimpse {
    const {moments} = frames;
    const word = (column: Col): number => frames.word(index, column);
    const [flags, ports, protocol] = [word(Col.Flags), word(Col.Ports), word(Col.Proto)];
    const [{addresses}, {capture}, position] = [this.recorded.points.shared, point.placed, moments[2 * index + 1]];
    const ported = hasPorts(protocol) && flags & Flag.HasPorts;
    return {
      point,
      file: capture.fileAt?.(position) ?? capture.file,
      frame: word(Col.Frame),
      position,
      time: moments[2 * index],
      protocol,
      direction: flags & Flag.In ? 'in' : flags & Flag.Out ? 'out' : null,
      src: addresses.address(word(Col.Src)),
      sport: ported ? ports >>> 16 : null,
      dst: addresses.address(word(Col.Dst)),
      dport: ported ? ports & 0xffff : null,
      length: flags & Flag.HasLength ? word(Col.Length) : null,
      payload: flags & Flag.HasPayload ? word(Col.Payload) : null,
      start: flags & Flag.HasSeq ? word(Col.Seq) : null,
      hash: flags & Flag.HasAck ? word(Col.Ack) : null,
    };
  }
}
