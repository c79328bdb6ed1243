import {detailAt, statusesOf} from '../../analysis/stream/said.ts';
import {closedInSilence} from '../../analysis/stream/time.ts';
import {formatEnd} from '../../base/address.ts';
import {counted, grouped} from '../../base/words.ts';
import {isServerError} from '../../correlate/stream/messages.ts';
import type {Claim, Definition} from '../definition.ts';

const sumOf = (statuses: readonly [number, number][]): number => statuses.reduce((sum, [, count]) => sum + count, 0);

const emptyReply = (server: string): Claim => ({
  node: null,
  isNote: true,
  message: `${server} took an HTTP request and closed the connection without an answer.`,
  fix: `Read the log of the program at ${server}: it may have crashed, or expect another protocol, such as TLS.`,
});

/** The network did its job, so it is a note. */
export const httpError: Definition = {
  code: 'http-error',
  isAboutTarget: true,
  harm: ({serverErrors, answers}) =>
    serverErrors > 0 ? `a 5xx in ${grouped(serverErrors)} of their ${counted(answers, 'answer')}` : '',

  ofConnection(connection) {
    const {summary, traffic} = connection;
    if (closedInSilence(summary)) return emptyReply(formatEnd(connection.outline.final, 'dst'));
    if (summary.messages?.kind !== 'http' || !summary.messages.error) return undefined;
    const {status, request} = summary.messages.error;
    const server = formatEnd(connection.outline.final, 'dst');
    const label = detailAt(traffic, request)?.label;
    const answers = statusesOf(summary).filter(([code]) => code >= 200);
    const errors = sumOf(answers.filter(([code]) => isServerError(code)));
    const share =
      sumOf(answers) > 1 ? ` It gave a 5xx in ${grouped(errors)} of its ${grouped(sumOf(answers))} answers.` : '';
    const isGateway = status === 502 || status === 504;
    return {
      node: null,
      isNote: true,
      message: `${server} answered ${status}${label ? ` to ${label}` : ''}.${share}`,
      fix: `Read the log of the program at ${server}.${isGateway ? ' A proxy says this of the server behind it, so look at that connection too.' : ''}`,
    };
  },
};
