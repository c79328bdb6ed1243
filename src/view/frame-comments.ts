// What a merged capture says of each frame of a connection.

import type {Connection} from '../analysis/explain/connection.ts';
import {isFailedTry, type LossMark, lossMarksOf} from '../analysis/stream/marks.ts';
import {formatEnd, parseEndpoint, SIDES, sameEnd} from '../base/address.ts';
import {memo} from '../base/maps.ts';
import {formatPlace} from '../base/problem.ts';
import {printable} from '../base/words.ts';
import type {Sighting} from '../correlate/sighting.ts';
import type {Packet, StreamedPacket, Visitor} from '../correlate/traffic.ts';
import type {Kind, Survey} from '../survey/survey.ts';
import {explanationOf} from './explanation.ts';
import {OneCopy} from './one-copy.ts';
import {endsOfPacket, type ListedPacket, RESENT_WORDS, resentOf} from './packets.ts';
import type {Explanation} from './report.ts';

export type FrameSink = Pick<Visitor, 'frame' | 'pause'> & {
  /** The pieces of a large segment share its frame, so one may come several times. `mark` goes before the comment. */
  comment(hop: Sighting, comment: string, mark: string): void;
  /** All packets that began before that time, on the common clock, have come. */
  reach(time: number): void;
};

type Gist = Pick<Explanation, 'protocol' | 'translations'> & {readonly ending: string};
type Told = Pick<ListedPacket, 'lost' | 'resent'>;
type Open = {
  readonly name: string;
  readonly gist: Gist;
  readonly comments: Map<StreamedPacket['way'], string[]>;
  /** Only of one that did not end well. */
  readonly connection?: Connection;
  explanation?: Explanation;
};

const NOTHING_LOST: readonly LossMark[] = [];

function gistOf({protocol, outcome, findings, translations}: Explanation): Gist {
  const fault = findings.find(({severity}) => severity === 'fault');
  const cause = fault ? ` (${fault.certainty === 'likely' ? 'likely ' : ''}${fault.code})` : '';
  return {protocol, translations, ending: outcome + cause};
}

/** What changed since the hop before, with the rule that did it. The gist may be that of a connection from another port. */
function rewrites({translations}: Gist, {hops, byClient}: Packet, index: number): string {
  const [before, hop] = [hops[index - 1], hops[index]];
  let text = '';
  for (const side of before ? SIDES : []) {
    if (sameEnd(side, before, hop)) continue;
    const [from, to] = [formatEnd(before, side), formatEnd(hop, side)];
    const isClient = (side === 'src') === byClient;
    const isFrom = (end: string): boolean => (isClient ? parseEndpoint(end)?.address === before[side] : end === from);
    const rewrite = translations.find(each => isFrom(byClient ? each.from : each.to));
    if (!rewrite) continue;
    const rule = rewrite.rule ? ` (${formatPlace(rewrite.rule)})` : '';
    text += printable(`; ${rewrite.kind}${byClient ? '' : ' undone'} ${from} to ${to} on ${rewrite.node}${rule}`);
  }
  return text;
}

const nameOf = memo(({node, interface: device}: Sighting['point']) => printable(`${node}/${device}`));

const commentsOf = ({name, gist}: Open, packet: Packet): string[] =>
  packet.hops.map(({point, direction}, index, hops) => {
    const hop = `hop ${index + 1} of ${hops.length}: ${nameOf(point)}${direction ? ` ${direction}` : ''}`;
    return `${name}; to the ${packet.byClient ? 'server' : 'client'}, ${hop}${rewrites(gist, packet, index)}`;
  });

/** For the frame at that hop. One frame of a lost packet says LOST, so that Wireshark can count them. */
function markOf(ends: ReturnType<typeof endsOfPacket>, {resent}: Told, isTelling: (hop: number) => boolean): string {
  const marks = ends.map(([before, {label, text, place}]) => {
    const where = `${text}${place ? ` (${formatPlace(place)})` : ''}`;
    if (isTelling(Math.max(0, before - 1))) return `${label} ${where}`;
    return `${label === 'LOST' ? 'lost' : 'dropped'} ${where}`;
  });
  return [...marks, ...(resent ? [RESENT_WORDS[resent]] : [])].map(mark => `${printable(mark)}; `).join('');
}

/** Reads the captures once more, or twice if what was lost or which copy to keep must be known beforehand. */
export class FrameComments {
  /** Some packet has more than one frame. */
  hasCopies = false;
  /** From 1, by id; 0 for a connection that is left out. */
  private readonly numbers: Uint32Array;
  private readonly open = new Map<number, Open>();
  private readonly gists = new Map<Kind, Gist>();
  /** By id and ordinal. */
  private readonly told = new Map<number, Map<number, Told>>();
  private readonly oneCopy?: OneCopy;

  constructor(
    private readonly survey: Survey,
    private readonly ids: readonly number[],
    oneCopy: boolean,
  ) {
    this.numbers = new Uint32Array(survey.scene.traffic.summaries.length);
    for (const [order, id] of ids.entries()) this.numbers[id] = order + 1;
    this.oneCopy = oneCopy ? new OneCopy() : undefined;
  }

  async tell(sink: FrameSink): Promise<void> {
    if (this.oneCopy || this.ids.some(id => this.survey.costs.has(id))) await this.lookAhead();
    await this.survey.scene.traffic.stream({
      wants: id => this.numbers[id] > 0,
      frame: sink.frame,
      pause: sink.pause,
      packet: packet => this.tellOf(packet, sink),
    });
  }

  private async lookAhead(): Promise<void> {
    const {survey, oneCopy} = this;
    const lossy = new Map<number, Omit<Packet, 'hops'>[]>();
    for (const id of this.ids) if (survey.costs.has(id)) lossy.set(id, []);
    await survey.scene.traffic.stream({
      wants: id => (oneCopy ? this.numbers[id] > 0 : lossy.has(id)),
      settlesEntries: id => lossy.has(id),
      packet(packet) {
        lossy.get(packet.id)?.push({byClient: packet.byClient, entry: packet.entry});
        oneCopy?.count(packet);
      },
    });
    for (const [id, packets] of lossy) {
      const [marks, told] = [lossMarksOf(survey.connection(id), packets), new Map<number, Told>()];
      for (const [ordinal, packet] of packets.entries()) {
        const [lost, resent] = [marks.get(packet), resentOf(packet)];
        if (lost || resent) told.set(ordinal, {lost: lost ?? NOTHING_LOST, resent});
      }
      this.told.set(id, told);
    }
  }

  private opened(id: number): Open {
    const {survey, gists} = this;
    const [kind, ends] = [survey.kinds[id], survey.endsOf(id)];
    const gist = gists.get(kind) ?? gistOf(explanationOf(survey, id));
    if (kind.outline.clientPorts) gists.set(kind, gist);
    const name = `connection ${this.numbers[id]}: ${gist.protocol} ${formatEnd(ends, 'src')} > ${formatEnd(ends, 'dst')}`;
    const connection = kind.outcome === 'answered' && !kind.hasFault ? undefined : survey.connection(id);
    const open = {name: `${name}, ${gist.ending}`, gist, comments: new Map(), connection};
    this.open.set(id, open);
    return open;
  }

  private tellOf(packet: StreamedPacket, sink: FrameSink): void {
    const {id, hops, way} = packet;
    const open = this.open.get(id) ?? this.opened(id);
    const comments = open.comments.get(way) ?? commentsOf(open, packet);
    open.comments.set(way, comments);
    const markAt = this.marksOf(open, packet);
    const only = this.oneCopy?.choose(packet);
    for (let index = 0; index < hops.length; index++)
      if (!this.oneCopy || index === only) sink.comment(hops[index], comments[index], markAt?.(index) ?? '');
    this.hasCopies ||= !this.oneCopy && hops.length > 1;
    sink.reach(packet.time);
    if (packet.isLast) this.open.delete(id);
  }

  private marksOf(open: Open, packet: StreamedPacket): ((hop: number) => string) | undefined {
    const told = this.told.get(packet.id)?.get(packet.ordinal) ?? {lost: NOTHING_LOST, resent: resentOf(packet)};
    const hasFailed = !!open.connection && isFailedTry(open.connection, packet);
    if (!hasFailed && !told.resent && told.lost.length === 0) return undefined;
    open.explanation ??= explanationOf(this.survey, packet.id);
    const ends = endsOfPacket(open.explanation, {hops: packet.hops, lost: told.lost, hasFailed});
    return index => markOf(ends, told, at => !!this.oneCopy || at === index);
  }
}
