import type {Address} from '../base/address.ts';
import type {ReportProblem} from '../base/problem.ts';
import type {DecodeContext, RawFrame} from '../packet/decoder.ts';
import type {FrameDetail} from '../packet/detail.ts';
import type {Rows} from '../packet/row.ts';

/** The frames of one file, of a rotated series, or of one tcpdump command in a terminal log. It can be read any number of times. */
export type Capture = {
  /** The path as reached from the arguments; of a series, that of its first file. */
  readonly file: string;
  /** Bytes, for progress. */
  readonly size: number;
  /** Known once the capture has been read to its end. */
  readonly facts: CaptureFacts;
  /** Starts at the first frame. Holds no file descriptor between batches, so that hundreds can be read side by side. */
  open(context: ReadContext): RowReader;
  /** Reads one frame again, by its row's Position. */
  detail(position: number, context: ReadContext): FrameDetail;
  /** Just the frame, undecoded. Text has none. */
  frame?(position: number): TimedFrame;
  /** The file of a series that holds a frame. */
  fileAt?(position: number): string;
  /** Skims a single binary file for its times. */
  span?(): Span;
};

/** Microseconds on the capture's own clock. `first` and `last` are NaN if no frame has a time. */
export type Span = {
  readonly frames: number;
  readonly first: number;
  readonly last: number;
  readonly longestSilence: number;
  /** It is damaged, or ends inside a frame. */
  readonly cut: boolean;
};

/**
 * A time, on the capture's own clock, that no file of a series covers. Unless it is `certain` that a file is missing, the
 * interface may just have been idle.
 */
export type Gap = {readonly from: number; readonly to: number; readonly certain: boolean};

/** Since 1970. It is exact, which a row's Time is only to a quarter of a microsecond. */
export type Stamp = {readonly seconds: number; readonly nanoseconds: number};

/** Its `bytes` may lapse when the next frame is asked for. */
export type TimedFrame = RawFrame & {readonly stamp: Stamp | null};

/** What a capture says about itself, which decides whether a packet's absence from it means anything. */
export type CaptureFacts = {
  /** The BPF expression that it was taken with, if it says. */
  filter?: string;
  /** hopline built the filter, and it hides no packet of a connection with one of these addresses or node ports. */
  filterKeeps?: {readonly addresses: readonly Address[]; readonly ports: readonly number[]};
  droppedByKernel?: number;
  /** Its times are those at which a program read the frames, and do not tell their order. */
  approximateTimes?: boolean;
  /** Someone cut packets out (`...`, grep), or the file is damaged or ends inside a frame. */
  incomplete?: boolean;
  /** It stopped by itself at its last frame, as under -c. */
  cutOff?: boolean;
  /** tshark's summary lines, which tell too little of a datagram to find it again in another capture. */
  summarised?: boolean;
  gaps?: readonly Gap[];
  /**
   * What times count from, if not 1970: text has the time of day, and under -ttt or -ttttt the time since its own first
   * packet, which no other capture shares. Known after the first `read`.
   */
  timeBase?: 'date' | 'midnight' | 'start';
  /** A bit, 1 << Tunnel, for each kind of tunnel met at any depth. */
  tunnels?: number;
};

/** Of a capture in several parts, only what every part's filter lets through is sure to be in the whole. */
export function jointFilter(filters: Iterable<string | undefined>): string | undefined {
  const distinct = [...new Set(filters)].filter(Boolean);
  return distinct.length > 1 ? distinct.map(filter => `(${filter})`).join(' and ') : distinct[0];
}

export type RowReader = {
  /** Reused by every `read`. */
  readonly rows: Rows;
  /** Fills `rows` from the start and returns how many there are; 0 at the end. */
  read(): number;
  /** Bytes consumed so far. */
  readonly progress: number;
};

/** What a capture knows of the interface that a frame crossed. Both are absent in a plain pcap file. */
export type InterfaceHint = {
  readonly name?: string;
  /** The kernel's ifindex, from a cooked v2 or NFLOG header. */
  readonly index?: number;
  /** Which interface of a pcapng file, counted across its sections. */
  readonly ordinal?: number;
  /** Cooked v1 and old `-i any` text: frames of several interfaces that cannot be told apart. */
  readonly mixed?: boolean;
};

export type ReadContext = DecodeContext & {
  /** The value for Col.Point. Readers ask once per interface, and also for one that is named but has no frames. */
  readonly point: (hint: InterfaceHint) => number;
  /** For text printed without -n. */
  readonly resolveHost: (name: string) => Address | undefined;
  /** How much to read at a time; less when many captures are open. */
  readonly chunkBytes: number;
  readonly report: ReportProblem;
};

/** Few enough that a batch is still in the processor's cache when it is used. */
export const BATCH_ROWS = 256;
