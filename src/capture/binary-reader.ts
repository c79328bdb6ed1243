import {LIMITS} from '../base/problem.ts';
import {Decoder, MOST_ROWS_PER_FRAME} from '../packet/decoder.ts';
import type {Decode} from '../packet/frame.ts';
import {LINKS, linkOf} from '../packet/link/links.ts';
import {Col, Rows} from '../packet/row.ts';
import {
  BATCH_ROWS,
  type CaptureFacts,
  type InterfaceHint,
  jointFilter,
  type ReadContext,
  type RowReader,
} from './capture.ts';
import {Damage, type Records, type Source} from './records.ts';

/** How the frames of one declared interface are decoded, and their point; -1 if each frame names its own. */
type Tap = {
  readonly link: Decode;
  readonly point: number;
  readonly hint: InterfaceHint;
  readonly byIndex: Map<number, number>;
};

/** What capture tools write for all interfaces, a pipe, a file or a log group. */
const NO_NAME = /^(any$|-$|\/|nflog|Standard input$)/;

export class BinaryReader implements RowReader {
  readonly rows = new Rows(BATCH_ROWS);
  private readonly decoder: Decoder;
  private readonly taps: Tap[] = [];
  private frames = 0;
  private used = 0;
  private ended = false;

  /** `cause` is what is known to be wrong with the file, if reading stops short. */
  constructor(
    private readonly file: string,
    private readonly records: Records,
    private readonly facts: CaptureFacts,
    private readonly context: ReadContext,
    private readonly cause: string | undefined,
  ) {
    this.decoder = new Decoder(this.rows, context);
  }

  get progress(): number {
    return this.ended ? this.records.window.size : this.records.following;
  }

  read(): number {
    if (this.ended) return 0;
    this.rows.words.fill(0);
    try {
      if (!this.fill()) this.finish();
    } catch (error) {
      if (!(error instanceof Damage)) throw error;
      const kept = this.frames === 0 ? 'No frame could be read' : `Frames up to ${this.frames} are used`;
      const message = `${this.cause ?? error.message}. ${kept}.`;
      this.context.report({file: this.file, offset: this.records.position, message});
      this.facts.incomplete = true;
      this.finish();
    }
    return this.used / Col.Stride;
  }

  /** Says whether there may be more. */
  private fill(): boolean {
    const {records, decoder, taps} = this;
    const {words, floats} = this.rows;
    const last = words.length - MOST_ROWS_PER_FRAME * Col.Stride;
    for (this.used = 0; this.used <= last; ) {
      if (!records.next()) return false;
      if (records.source >= taps.length) this.addTaps();
      const tap = taps[records.source];
      const row = this.used;
      floats[(row + Col.Time) >> 1] = records.time;
      floats[(row + Col.Position) >> 1] = records.position;
      words[row + Col.Point] = tap.point;
      words[row + Col.Frame] = ++this.frames;
      words[row + Col.Flags] = records.flags;
      decoder.frame.view = records.window.view;
      this.used = decoder.decodeAt(tap.link, records.at, records.captured, records.wireLength, row);
      if (tap.point < 0) {
        words[row + Col.Point] = this.pointAt(tap, decoder.frame.interfaceIndex);
        words[decoder.frame.row + Col.Point] = words[row + Col.Point];
      }
    }
    return true;
  }

  private addTaps(): void {
    for (const source of this.records.sources.slice(this.taps.length)) this.taps.push(this.tapOf(source));
  }

  private tapOf({linkType, name, ordinal}: Source): Tap {
    const {decode, interfaces} = linkOf(linkType);
    if (!LINKS.has(linkType)) {
      const message = `frames of link type ${linkType} are not decoded. Capture on an Ethernet or IP interface, or with -i any.`;
      this.context.report({file: this.file, message});
    }
    const named = name && !NO_NAME.test(name) ? name : undefined;
    // One device without a link header is captured in cooked form too.
    const mixed = interfaces !== undefined && (named === undefined || named.endsWith('/any'));
    const hint = {name: named, ordinal, mixed};
    const point = interfaces === 'indexed' && named === undefined ? -1 : this.context.point(hint);
    return {link: decode, point, hint, byIndex: new Map()};
  }

  private pointAt(tap: Tap, index: number): number {
    let point = tap.byIndex.get(index);
    if (point === undefined) {
      point = this.context.point(index === 0 ? tap.hint : {index});
      tap.byIndex.set(index, point);
    }
    return point;
  }

  private finish(): void {
    const {records, facts} = this;
    const {tunnelsSeen, tooDeep} = this.decoder.frame;
    this.ended = true;
    this.addTaps();
    facts.tunnels = tunnelsSeen;
    if (records.filters.some(Boolean)) facts.filter = jointFilter(records.filters);
    if (records.drops.size > 0) facts.droppedByKernel = [...records.drops.values()].reduce((sum, count) => sum + count);
    if (tooDeep) {
      const message = `tunnels are nested past the limit of ${LIMITS.tunnelDepth}; those further in are not opened.`;
      this.context.report({file: this.file, message});
    }
  }
}
