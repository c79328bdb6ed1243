// The packets that rules logged or traced. Their lines are read with a node's state, and are placed as its dumps are.
import {groupBy, memo} from '../base/maps.ts';
import type {Place, ReportProblem} from '../base/problem.ts';
import {counted} from '../base/words.ts';
import type {PlacedCapture} from '../capture/points.ts';
import {logCapture} from '../capture/text/log/log-capture.ts';
import {type LoggedPacket, loggedPackets} from '../capture/text/log/logged-packets.ts';
import type {Cluster} from '../model/cluster.ts';
import {sampleOf} from './placement/sample.ts';

export type PacketLog = {
  readonly node: string;
  readonly file: string;
  readonly packets: readonly LoggedPacket[];
  /** Its lines name more than one host, as those of a central syslog do. */
  readonly namesHosts: boolean;
  readonly unread: readonly Place[];
};

export const packetLogsOf = memo(({nodes}: Cluster): PacketLog[] =>
  [...nodes.values()].flatMap(({name, kernelLog}) => {
    const lines = kernelLog.filter(({kind}) => kind === 'trace');
    return [...groupBy(lines, ({place}) => place.file)].map(([file, own]) => {
      const unread: Place[] = [];
      const packets = loggedPackets(own, place => unread.push(place));
      const namesHosts = new Set(packets.flatMap(({host}) => host ?? [])).size > 1;
      return {node: name, file, packets, namesHosts, unread};
    });
  }),
);

/**
 * The logs that count as captures. A kernel's log goes back to its boot and holds whatever any rule logged, so beside
 * captures it only names the rule that dropped a packet of theirs. nft's trace is started by hand, as a capture is.
 */
export function logCaptures(cluster: Cluster, captures: PlacedCapture[], report: ReportProblem): PlacedCapture[] {
  const hasFrames = ({capture}: PlacedCapture): boolean => sampleOf(capture).length > 0;
  return packetLogsOf(cluster).flatMap(({node, file, packets, namesHosts, unread}) => {
    const counts = {
      monitor: true,
      trace: !captures.some(placed => placed.node === node && hasFrames(placed)),
      log: !captures.some(hasFrames),
    };
    const shown = packets.filter(({form}) => counts[form]);
    const message = `${counted(unread.length, 'line')} from here on: too little of a packet is left to read.`;
    if (unread.length > 0 && (shown.length > 0 || counts.log)) report({...unread[0], message});
    if (shown.length === 0) return [];
    const capture = logCapture(file, shown, namesHosts);
    const host = cluster.nodes.get(node)?.host ?? node;
    return {capture, node, host, interface: 'netfilter', interfaceAt: () => undefined};
  });
}
