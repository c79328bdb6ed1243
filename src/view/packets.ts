import {type LossMark, type Marks, marksOf} from '../analysis/stream/marks.ts';
import {memo} from '../base/maps.ts';
import {type Packet, Sending} from '../correlate/traffic.ts';
import {stretchName} from '../findings/advice/loss.ts';
import type {Survey} from '../survey/survey.ts';
import {type Numbers, numbersOf, numbersText} from './packet-numbers.ts';
import type {Explanation} from './report.ts';
import {type Section, type StepLine, sectionOf} from './section.ts';

export type ListedPacket = Packet &
  Marks & {
    readonly numbers: Numbers;
    /** `needless`: its data had arrived. */
    readonly resent?: 'resent' | 'needless';
  };

/** The part of a report that is about single packets. */
export type PacketViews = {
  /** Every packet of those connections, in order of time. Reads the captures again, unless they were kept. */
  packets(ids: readonly number[]): Promise<(id: number) => ListedPacket[]>;
  /** The timeline of any one packet of a connection. */
  section(connection: Explanation, packet: ListedPacket): Section;
};

export function resentOf({entry}: Pick<Packet, 'entry'>): ListedPacket['resent'] {
  if (entry?.sending === Sending.Needless) return 'needless';
  const isJoined = entry?.losses.some(({part}) => part === 'doubled');
  return isJoined || entry?.sending === Sending.Resent ? 'resent' : undefined;
}

export const RESENT_WORDS = {resent: 'sent again', needless: 'sent again needlessly'} as const;

/** The step with which the connection's timeline ends the packet that failed. */
const failureOf = memo((connection: Explanation) =>
  connection
    .timeline()
    .sections.flatMap(({lines}) => lines)
    .find((line): line is StepLine => line.kind === 'drop' || line.kind === 'lost'),
);

function lossLine(mark: LossMark): StepLine {
  const {what, packets, after} = mark;
  const subject = {
    itself: packets > 1 ? `as ${packets} packets, ` : '',
    part: `${packets > 1 ? `${packets} pieces` : 'a piece'} of it, `,
    earlier: `${packets > 1 ? `${packets} packets` : 'the packet'} that it replaces, `,
  }[what];
  return {kind: 'lost', node: after?.point.node ?? null, label: 'LOST', text: subject + stretchName(mark)};
}

/** Where the packet, or one that it replaces, was lost or dropped. */
export function endsOfPacket(
  connection: Explanation,
  {hops, lost, hasFailed}: Pick<Packet, 'hops'> & Marks,
): (readonly [number, StepLine])[] {
  const failure = hasFailed ? failureOf(connection) : undefined;
  const others = failure ? lost.filter(({what}) => what === 'earlier') : lost;
  const placeOf = ({what, after}: LossMark): number =>
    what === 'earlier' ? 0 : hops.findLastIndex(({point}) => point === after?.point) + 1 || hops.length;
  return [
    ...others.map(mark => [placeOf(mark), lossLine(mark)] as const),
    ...(failure ? [[hops.length, failure] as const] : []),
  ];
}

/** It was lost, dropped or sent again. */
export const isMarked = (connection: Explanation, packet: ListedPacket): boolean =>
  packet.resent !== undefined || endsOfPacket(connection, packet).length > 0;

export function packetViews(survey: Survey): PacketViews {
  const {traffic} = survey.scene;
  return {
    async packets(ids) {
      const packetsOf = await traffic.packets(ids);
      return id => {
        const packets = packetsOf(id);
        const [marks, numbers] = [marksOf(survey.connection(id), packets), numbersOf(packets)];
        return packets.map((packet, at) => ({...packet, ...marks[at], numbers: numbers[at], resent: resentOf(packet)}));
      };
    },
    section(connection, packet) {
      const {request, reply} = connection;
      const {byClient, numbers, resent} = packet;
      const zero = (request ?? reply ?? packet).hops[0];
      const [title, ends] = [byClient ? 'client' : 'server', endsOfPacket(connection, packet)];
      const section = sectionOf(traffic, title, packet, zero, ends, numbersText(numbers));
      return resent ? {...section, summary: `${RESENT_WORDS[resent]}: ${section.summary}`} : section;
    },
  };
}
