import {groupBy} from '../../../base/maps.ts';
import {Flag} from '../../../packet/row.ts';
import type {Capture} from '../../capture.ts';
import {type Fields, sameFlow, writeListed} from '../listed/listed.ts';
import {UnquotedErrors} from '../listed/unquoted.ts';
import {listedDetail} from '../text-detail.ts';
import {TextReader} from '../text-reader.ts';
import type {LogForm} from './log-line.ts';
import type {LoggedPacket, Seen} from './logged-packets.ts';

/** The point of a packet that the rules have changed, where no other interface tells it from its first sighting. */
const INSIDE = 'netfilter';

/** The packets of one file. With `namesHosts`, each is placed on the host that its line names. */
export function logCapture(file: string, packets: readonly LoggedPacket[], namesHosts: boolean): Capture {
  // The time of day in a log is when a program read the line, and only to the second.
  const timed = packets.every(({first}) => first.uptime !== undefined);
  const ends = packets.flatMap(({first, last}) => [first, last]);
  const size = ends.reduce((sum, {text}) => sum + text.length, 0);
  let byLine: Map<number, Seen[]> | undefined;

  /** At most two for a packet: as it was first seen, and as it was last seen if that tells more. */
  function* writeFrames(reader: TextReader): Generator<number> {
    const errors = new UnquotedErrors();
    for (const [index, {form, first, last, host, drop}] of packets.entries()) {
      // xtables-monitor tells nothing of a protocol without ports.
      if (first.fields.protocol === 0 && !drop) continue;
      const write = ({uptime}: Seen, line: number, name: string, fields: Fields): number => {
        const point = {name: namesHosts && host ? `${host}/${name}` : name};
        errors.add(fields, uptime);
        writeListed(reader, {line, frame: index + 1, time: timed ? uptime : undefined, point, fields});
        return (size * (index + 1)) / packets.length;
      };
      const entry = first.physIn ?? first.in ?? first.out ?? INSIDE;
      yield write(first, first.place.line, entry, onArrival(first, form));
      const exit = last.physOut ?? last.out ?? entry;
      if (exit === entry && sameFlow(first.fields, last.fields)) continue;
      // One line may show both, and a position tells sightings apart.
      const line = last.place.line + (first === last ? 0.5 : 0);
      yield write(last, line, exit === entry ? INSIDE : exit, {...last.fields, flags: last.fields.flags | Flag.Logged});
    }
  }

  return {
    file,
    size,
    facts: {incomplete: true, ...(timed && {timeBase: 'start'})},
    open: context => new TextReader(context, size, writeFrames),
    detail(line, context) {
      byLine ??= groupBy(ends, ({place}) => place.line);
      const [seen] = byLine.get(Math.floor(line)) ?? [];
      return listedDetail(seen.fields, {text: [seen.text]}, context);
    },
  };
}

/** Routing has lowered the TTL by the time that the way out is known. */
function onArrival({fields, in: from, out}: Seen, form: LogForm): Fields {
  const wasRouted = from !== undefined && out !== undefined && from !== out;
  const ttl = wasRouted && fields.ttl !== undefined ? fields.ttl + 1 : fields.ttl;
  // A trace begins before any NAT. A logging rule may stand anywhere.
  const isMidway = form === 'log' || (from !== undefined && out !== undefined);
  const flags = Flag.Logged | (from === undefined ? 0 : Flag.In) | (isMidway ? Flag.Midway : 0);
  return {...fields, ttl, flags: fields.flags | flags};
}
