import {type Loss, lossesOf} from '../../analysis/stream/loss.ts';
import {isOpening} from '../../analysis/stream/loss-causes.ts';
import {TcpFlag} from '../../base/protocols.ts';
import {duration} from '../../base/words.ts';
import {pointLabel} from '../../capture/points.ts';
import {NONE} from '../../correlate/traffic.ts';
import {blameFor, stretchName} from '../advice/loss.ts';
import {suspectsIn} from '../advice/syn-suspects.ts';
import {pointName} from '../claims.ts';
import type {Definition} from '../definition.ts';

/** Microseconds. No TCP sends its SYN again sooner, so an earlier one is a copy. */
const SOONEST_RETRY = 200_000;

/** The connection works, a second or more late. */
export const synLost: Definition = {
  code: 'syn-lost',

  ofConnection(connection) {
    const {client, strays} = connection.summary;
    if (!client.repeats?.openings || strays > 0 || connection.outcome !== 'answered' || connection.reply.length === 0)
      return undefined;
    const {request, reply, traffic} = connection;
    const retry = connection.hops(client.repeats.lastOpening);
    const [sent, again, answered] = [request, retry, reply].map(([hop]) => traffic.clocks.timeOf(hop) ?? Number.NaN);
    if (!(Math.min(again, answered) - sent >= SOONEST_RETRY)) return undefined;
    const {fate, last} = connection.follow('request', true, request);
    const retryWentFurther = client.widest !== NONE && retry.length > request.length;
    const absent = retryWentFurther && 'absent' in fate ? fate.absent : undefined;
    // A packet that one point alone saw has no direction, but its retry went the same way.
    const direction = last.direction ?? retry.find(hop => hop.point === last.point)?.direction ?? null;
    const suspects = suspectsIn(connection, {last: {...last, direction}, absent});
    const losses = lossesOf(connection);
    const loss = losses.find(one => isOpening(connection, one));
    // The SYN arrived, and packet-loss tells where its answer went.
    if (!absent && losses.some(({byClient, after, before}) => !byClient && before && (after?.kind ?? 0) & TcpFlag.Syn))
      return undefined;
    const blame = loss && blameFor(connection, loss, loss.packets);
    const delay = `The connection opened ${duration(again - sent)} late: the first SYN`;
    if (blame && (blame.isRule || suspects.length === 0))
      return {
        ...blame,
        message: `${delay} was lost ${stretchName(loss as Loss)}, and a retry passed. ${blame.text}`,
        restsOn: [loss?.before && {absence: loss.absent}, ...(blame.restsOn ?? [])],
      };
    const advice = {
      fix:
        suspects.length <= 1
          ? suspects[0]?.text
          : `Each of these would do that. ${suspects.map(({text}, index) => `(${index + 1}) ${text}`).join(' ')}`,
      evidence: suspects.flatMap(({evidence = []}) => evidence),
    };
    if (!absent)
      return {
        node: null,
        isNote: true,
        message: `${delay}, last seen at ${pointName(last)}, got no answer, and a retry did.`,
        ...advice,
      };
    const isInNode = fate.kind === 'vanished';
    return {
      node: isInNode ? last.point.node : null,
      message: `${delay} is seen at ${pointName(last)} and not at ${pointLabel(absent)}, and a retry passed.`,
      restsOn: [{absence: absent}, isInNode && {unless: 'Nothing in the dumps drops it.'}],
      ...advice,
    };
  },
};
