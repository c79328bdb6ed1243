import {memo} from '../../base/maps.ts';
import type {ListedPacket} from '../../view/packets.ts';
import type {Explanation} from '../../view/report.ts';
import {excerpt, findingHeading, findingInFull} from '../finding-lines.ts';
import type {Action, Hint} from '../keys.ts';
import {Ladder, type LadderItem} from '../ladder.ts';
import {filled, type Line} from '../line.ts';
import type {Context, Page} from '../page.ts';
import {frameLines} from './frame.ts';
import {markFrom, PacketsPage} from './packets.ts';
import {TextPage} from './text.ts';
import {WalkPage} from './walk.ts';

const PREVIEW_FROM = 36;
const SUMMARY = -1;

/** What Enter opens on a row of a ladder. */
function pageBehind({report}: Context, item: LadderItem): TextPage | WalkPage | undefined {
  const {evidence} = report;
  if ('open' in item) return undefined;
  if ('finding' in item) {
    const {finding} = item;
    return new TextPage(finding.code, width => [findingHeading(finding), ...findingInFull(finding, evidence, width)]);
  }
  const {line} = item;
  if (line.kind === 'hop') return new TextPage('frame', width => frameLines(report, line.sighting, width));
  const {walk, place} = line;
  if (walk) return new WalkPage(evidence, walk(), place);
  return place && new TextPage('dump', (width, height) => excerpt(evidence, place, width, height));
}

/** One connection's ladder, first as a whole and then packet by packet. */
export class ConnectionPage implements Page {
  private ladder: Ladder;
  private packets?: readonly ListedPacket[];
  private reading?: Promise<readonly ListedPacket[]>;
  private at = SUMMARY;
  private hasNoMarks = false;
  private readonly behind = memo((item: LadderItem) => pageBehind(this.context, item));

  constructor(
    private readonly context: Context,
    private readonly connection: Explanation,
    packet?: {readonly packets: readonly ListedPacket[]; readonly at: number},
  ) {
    this.ladder = new Ladder(context, connection);
    this.packets = packet?.packets;
    if (packet) this.show(packet.at);
  }

  get title(): string {
    if (this.reading && !this.packets) return 'reading its packets…';
    const place = this.at === SUMMARY ? 'ladder' : `packet ${this.at + 1} of ${this.packets?.length}`;
    return this.hasNoMarks ? `${place}, none lost` : place;
  }

  draw(width: number, height: number): Line[] {
    if (height < PREVIEW_FROM) return this.ladder.draw(width, height, true);
    const above = Math.min(this.ladder.heightAt(width) + 1, Math.ceil(height * 0.6));
    const {selected} = this.ladder.list;
    const preview = selected && this.behind(selected)?.draw(width, height - above, false);
    return [...filled(this.ladder.draw(width, above, true), above), ...(preview ?? [])];
  }

  act(action: Action): void {
    const {context, connection} = this;
    const {list} = this.ladder;
    if (action === 'open') {
      const page = list.selected && this.behind(list.selected);
      if (page) context.host.push(page);
    } else if (action === 'right') this.withPackets(({length}) => this.show(Math.min(this.at + 1, length - 1)));
    else if (action === 'left') this.show(Math.max(this.at - 1, SUMMARY));
    else if (action === 'nextMark' || action === 'previousMark')
      this.withPackets(packets => this.jump(packets, action));
    else if (action === 'packets') {
      const pageAt = (packets: readonly ListedPacket[], at: number): Page =>
        new ConnectionPage(context, connection, {packets, at});
      context.host.push(new PacketsPage(context, connection, this.read(), pageAt));
    } else list.move(action);
  }

  hints(): Hint[] {
    const item = this.ladder.list.selected;
    const meaning = item && meaningOfEnter(item);
    const opens: Hint[] = meaning ? [['open', meaning]] : [];
    const before: Hint[] = this.at === SUMMARY ? [] : [['left', 'before']];
    const {losses, irregular} = this.connection.course();
    const hasTrouble = losses || irregular?.client?.resent || irregular?.server?.resent;
    const jump: Hint = ['nextMark', 'next loss'];
    return [...opens, ...before, ...(hasTrouble ? [jump] : []), ['right', 'next packet'], ['packets', 'all packets']];
  }

  private read(): Promise<readonly ListedPacket[]> {
    const {id} = this.connection;
    if (this.packets) return Promise.resolve(this.packets);
    this.reading ??= this.context.report.packets([id]).then(packetsOf => {
      this.packets = packetsOf(id);
      return this.packets;
    });
    return this.reading;
  }

  private withPackets(use: (packets: readonly ListedPacket[]) => void): void {
    if (this.packets) use(this.packets);
    else this.context.host.waitFor(this.read().then(use));
  }

  private jump(packets: readonly ListedPacket[], action: Action): void {
    const at = markFrom(this.connection, packets, this.at, action);
    this.hasNoMarks = at === undefined && packets.length >= this.connection.packetCount;
    if (at !== undefined) this.show(at);
  }

  private show(at: number): void {
    const packet = this.packets?.[at];
    this.at = at;
    const {context, connection} = this;
    this.ladder = new Ladder(context, connection, packet && context.report.section(connection, packet));
  }
}

function meaningOfEnter(item: LadderItem): string | undefined {
  if (!('line' in item)) return 'finding' in item ? 'evidence' : undefined;
  if (item.line.kind === 'hop') return 'layers';
  return item.line.walk ? 'rules' : item.line.place && 'dump';
}
