import type {Connection} from '../../analysis/explain/connection.ts';
import {latencyOf} from '../../analysis/explain/outline.ts';
import {type Stretch, slownessOf, stretchesOf} from '../../analysis/stream/time.ts';
import {Proto} from '../../base/protocols.ts';
import {duration} from '../../base/words.ts';
import {Gap} from '../../correlate/stream/timing-exchanges.ts';
import {longestWaitIn, pointName} from '../claims.ts';
import type {Definition} from '../definition.ts';

const WORTH_NAMING = 0.1;

export const stretchName = ({from, to}: Stretch): string =>
  from.point.node === to.point.node
    ? `inside ${to.point.node}, from ${from.point.interface} to ${to.point.interface}`
    : `from ${pointName(from)} to ${pointName(to)}`;

/** What the first packet each way make up. Undefined if the second does not answer the first, or answers a later try. */
function subjectOf(connection: Connection): string | undefined {
  const {summary, request, reply} = connection;
  const {protocol, opened, timing} = summary;
  if (protocol === Proto.Tcp || protocol === Proto.Sctp)
    return opened && !timing.isRetried && !summary.client.repeats?.openings ? 'The handshake' : undefined;
  const isSameEcho = opened && request[0].seq === reply[0].seq;
  if ((timing.isRetried && !isSameEcho) || slownessOf(connection)) return undefined;
  return `The reply to the first ${opened ? 'echo request' : 'datagram'}`;
}

/** Where the time between the first packet and its reply went. */
export const slow: Definition = {
  code: 'slow',
  isAboutTarget: true,
  harm: longestWaitIn,

  ofConnection(connection) {
    const {summary, traffic} = connection;
    // Most of the time lies beyond the point that saw both, and that is known without their hops.
    if (
      !(summary.last - summary.start >= Gap.Long / 2) ||
      (latencyOf(traffic, summary, connection.outline) ?? Gap.Long) < Gap.Long / 2
    )
      return undefined;
    if (connection.outcome !== 'answered') return undefined;
    const {request, reply} = connection;
    if (request.length === 0 || reply.length === 0) return undefined;
    const stretches = stretchesOf(connection, [...request, ...reply]);
    const total = stretches.reduce((sum, {time}) => sum + time, 0);
    const subject = total >= Gap.Long && subjectOf(connection);
    if (!subject) return undefined;
    const placeOf = (stretch: Stretch): string =>
      stretch.to === reply[0]
        ? `beyond ${pointName(stretch.from)}, in the server or on the way to it`
        : `${stretchName(stretch)}${reply.includes(stretch.to) ? ' on the way back' : ''}`;
    const parts = stretches
      .filter(({time}) => time >= WORTH_NAMING * total)
      .sort((a, b) => b.time - a.time)
      .map(stretch => `${duration(stretch.time)} ${placeOf(stretch)}`);
    return {
      node: null,
      isNote: true,
      message: `${subject} took ${duration(total)}: ${parts.join('; ') || 'evenly along the way'}.`,
    };
  },
};
