import type {Packet} from '../correlate/traffic.ts';
import type {Survey} from '../survey/survey.ts';
import type {Explanation} from './report.ts';
import {type Section, sectionOf} from './section.ts';

/** The part of a report that is about single packets. */
export type PacketViews = {
  /** Every packet of those connections, in order of time. Reads the captures again, unless they were kept. */
  packets(ids: readonly number[]): Promise<(id: number) => Packet[]>;
  /** The timeline of any one packet of a connection. */
  section(connection: Explanation, packet: Packet): Section;
};

export const packetViews = ({scene: {traffic}}: Survey): PacketViews => ({
  packets: ids => traffic.packets(ids),
  section: ({request, reply}, packet) =>
    sectionOf(traffic, packet.byClient ? 'client' : 'server', packet, (request ?? reply ?? packet).hops[0]),
});
