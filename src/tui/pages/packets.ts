import {memo} from '../../base/maps.ts';
import {counted} from '../../base/words.ts';
import type {Packet} from '../../correlate/traffic.ts';
import type {Explanation} from '../../view/report.ts';
import type {Action, Hint} from '../keys.ts';
import {Ladder} from '../ladder.ts';
import {fit, type Line, span, spread} from '../line.ts';
import {List} from '../list.ts';
import type {Context, Page} from '../page.ts';

/** Every packet of one connection, over the ladder of the selected one. */
export class PacketsPage implements Page {
  private readonly list = new List<Packet>([]);
  private isRead = false;
  private readonly sectionOf = memo((packet: Packet) => this.context.report.section(this.connection, packet));

  constructor(
    private readonly context: Context,
    private readonly connection: Explanation,
    reading: Promise<readonly Packet[]>,
    private readonly pageAt: (packets: readonly Packet[], at: number) => Page,
  ) {
    context.host.waitFor(
      reading.then(packets => {
        this.list.items = packets;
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
    else this.list.move(action);
  }

  hints(): Hint[] {
    return [['open', 'ladder']];
  }

  private row(packet: Packet, width: number): Line {
    const {title, summary, lines} = this.sectionOf(packet);
    const ms = lines.find(line => line.kind === 'hop')?.ms;
    const end = lines.find(line => line.kind === 'drop' || line.kind === 'lost');
    const left = [
      span(`${(ms?.toFixed(3) ?? '').padStart(9)}  ${packet.byClient ? '→' : '←'} `),
      ...fit([span(title, 'bold')], 9),
      span(summary),
    ];
    const way = end && end.kind !== 'hop' ? span(end.label, 'fault') : span(counted(packet.hops.length, 'hop'), 'dim');
    return spread(left, [way], Math.min(width, 120));
  }
}
