import {splitOf} from '../../analysis/stream/time.ts';
import {formatEnd} from '../../base/address.ts';
import {counted, duration} from '../../base/words.ts';
import type {Definition} from '../definition.ts';

/** Microseconds. A transfer at full speed shuts the window now and then, so shorter spells count by their share. */
const STOPPED = 1_000_000;

export const zeroWindow: Definition = {
  code: 'zero-window',
  isAboutTarget: true,

  ofConnection(connection) {
    const {delays} = connection.summary.timing;
    const split = delays && splitOf(connection);
    if (!delays || !split) return undefined;
    const byClient = delays.client.shut > delays.server.shut;
    const {shut, longestShut, zeroWindows, isShut} = byClient ? delays.client : delays.server;
    const share = shut / (split.total - split.idle);
    const matters =
      longestShut >= STOPPED || (longestShut >= STOPPED / 2 && share >= 0.2) || (shut >= STOPPED && share >= 0.5);
    if (!matters) return undefined;
    const {original, final} = connection.outline;
    const [reader, writer, address, end] = byClient
      ? ['client', 'server', original.src, formatEnd(original, 'src')]
      : ['server', 'client', final.dst, formatEnd(final, 'dst')];
    const spells = longestShut < 0.9 * shut ? `, at most ${duration(longestShut)} at a time` : '';
    return {
      node: connection.topology.homeOf(address) ?? null,
      isNote: true,
      message: `The ${reader}, ${end}, did not read what it was sent: its window was shut for ${duration(shut)}${spells}, and the ${writer} had to wait. It advertised a window of 0 in ${counted(zeroWindows, 'packet')}${isShut ? ', and was not seen to open it again' : ''}.`,
      fix: `Find what keeps the ${reader}'s program from reading: a blocked thread, CPU throttling, or a slow disk or peer that it writes to. \`ss -tmp\` in its network namespace shows the unread bytes as Recv-Q. A larger buffer only puts off the wait.`,
    };
  },
};
