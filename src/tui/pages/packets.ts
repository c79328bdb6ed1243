import {memo} from '../../base/maps.ts';
import {counted} from '../../base/words.ts';
import {isMarked, type ListedPacket} from '../../view/packets.ts';
import type {Explanation} from '../../view/report.ts';
import type {Action, Hint} from '../keys.ts';
import {Ladder} from '../ladder.ts';
import {fit, type Line, span, spread} from '../line.ts';
import {List} from '../list.ts';
import type {Context, Page} from '../page.ts';

/** Where a key that jumps leads from that packet, going round at the end. Undefined if no packet is marked. */
export function markFrom(
  connection: Explanation,
  packets: readonly ListedPacket[],
  at: number,
  action: Action,
): number | undefined {
  const marked = packets.flatMap((packet, index) => (isMarked(connection, packet) ? index : []));
  if (action === 'nextMark') return marked.find(index => index > at) ?? marked[0];
  return marked.findLast(index => index < at) ?? marked.at(-1);
}

/** Every packet of one connection, over the ladder of the selected one. */
export class PacketsPage implements Page {
  private readonly list = new List<ListedPacket>([]);
  private isRead = false;
  private marked = 0;
  private readonly sectionOf = memo((packet: ListedPacket) => this.context.report.section(this.connection, packet));

  constructor(
    private readonly context: Context,
    private readonly connection: Explanation,
    reading: Promise<readonly ListedPacket[]>,
    private readonly pageAt: (packets: readonly ListedPacket[], at: number) => Page,
  ) {
    context.host.waitFor(
      reading.then(packets => {
        this.list.items = packets;
        this.marked = packets.filter(packet => isMarked(connection, packet)).length;
        this.isRead = true;
      }),
    );
  }

  get title(): string {
    return this.isRead ? `packets ${this.list.position}` : 'packets';
  }

  draw(width: number, height: number): Line[] {
    const {selected} = this.list;
    if (!selected)
      return [[span(this.isRead ? ' Its packets are no longer kept.' : ' Reading the captures again…', 'dim')]];
    return this.list.drawOver(width, height, {
      row: (packet, room) => this.row(packet, room),
      preview: rows => new Ladder(this.context, this.connection, this.sectionOf(selected)).draw(width, rows, false),
    });
  }

  act(action: Action): void {
    if (action === 'open' && this.list.selected) this.context.host.push(this.pageAt(this.list.items, this.list.index));
    else if (action === 'nextMark' || action === 'previousMark')
      this.list.index = markFrom(this.connection, this.list.items, this.list.index, action) ?? this.list.index;
    else this.list.move(action);
  }

  hints(): Hint[] {
    const jump: Hint = ['nextMark', `next of ${this.marked} lost or resent`];
    return [['open', 'ladder'], ...(this.marked > 0 ? [jump] : [])];
  }

  private row(packet: ListedPacket, width: number): Line {
    const {title, summary, lines} = this.sectionOf(packet);
    const ms = lines.find(line => line.kind === 'hop')?.ms;
    // A packet that replaces an unseen one was not lost itself.
    const end = lines.slice(1).find(line => line.kind === 'drop' || line.kind === 'lost');
    const left = [
      span(`${(ms?.toFixed(3) ?? '').padStart(9)}  ${packet.byClient ? '→' : '←'} `),
      ...fit([span(title, 'bold')], 9),
      span(summary, packet.resent ? 'note' : 'plain'),
    ];
    const way = end && end.kind !== 'hop' ? span(end.label, 'fault') : span(counted(packet.hops.length, 'hop'), 'dim');
    return spread(left, [way], Math.min(width, 120));
  }
}
