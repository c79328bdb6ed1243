import {distinctPlaces, type Place} from '../../base/place.ts';
import {duration} from '../../base/words.ts';
import {NONE} from '../../correlate/window.ts';
import type {Case} from '../case.ts';
import {natOf} from '../fit.ts';
import {countOf, fault, note, pointName, type Remark} from './diagnosis.ts';

/** Microseconds. No TCP sends its SYN again sooner, so an earlier one is a copy. */
const SOONEST_RETRY = 200_000;

type Suspect = {readonly text: string; readonly evidence: readonly (Place | undefined)[]};

function suspectsOn(node: string, {site, opening}: Case): Suspect[] {
  const {sysctls} = site.layout.stateOf(node);
  const visit = opening.visits.find(one => one.node === node);
  const suspects: Suspect[] = [];
  const source = visit?.changes.find(({side, moved}) => side === 'src' && !moved);
  if (source && !/random/.test(source.step?.via.at(-1)?.rule.text ?? '')) {
    suspects.push({
      text: 'two connections raced for one masquerade port (insert_failed rises in `conntrack -S`; add --random-fully to the rule)',
      evidence: [source.step?.place, countOf(site, node, 'conntrack.insert_failed')?.place],
    });
  }
  const reuse = sysctls.get('net.ipv4.vs.conn_reuse_mode');
  if (visit && natOf(visit.walk, 'dst')?.by === 'ipvs' && reuse?.value !== '0') {
    suspects.push({
      text: 'IPVS still knew the source port, and before Linux 5.9 drops such a SYN (`uname -r`, `ipvsadm -Lnc`; upgrade the kernel)',
      evidence: [reuse?.place],
    });
  }
  suspects.push(
    {
      text: 'the conntrack table was full for a moment (`dmesg | grep "table full"`; raise nf_conntrack_max)',
      evidence: [countOf(site, node, 'conntrack.drop')?.place],
    },
    {text: 'a rate limit or a full queue (`iptables-save -c`, `tc -s qdisc`)', evidence: []},
  );
  return suspects;
}

/** The connection works, a second or more late. */
export const synLost: Remark = connection => {
  const {site, summary, request, reply, outcome} = connection;
  const {repeats, widest} = summary.client;
  if (outcome !== 'answered' || !repeats?.openings || reply.length === 0 || summary.strays > 0) return undefined;
  const retry = site.hopsOf(repeats.lastOpening);
  const [sent, again, answered] = [request, retry, reply].map(([hop]) => site.clocks.timeOf(hop));
  if (sent === null || again === null || answered === null) return undefined;
  if (Math.min(again, answered) - sent < SOONEST_RETRY) return undefined;
  const delay = `The connection opened ${duration(again - sent)} late`;
  const {fate, last} = connection.follow('request', true, request);
  if (widest === NONE || retry.length <= request.length || (fate.kind !== 'vanished' && fate.kind !== 'lost')) {
    return note('syn-lost', 'shown', null, {
      message: `${delay}: the first SYN, last seen at ${pointName(last)}, got no answer, and a retry did.`,
      fix: "Capture further on. If the SYN reaches the server, its queue was full: `nstat -as TcpExtListenDrops` in the server's namespace.",
    });
  }
  const message = `${delay}: the first SYN is seen at ${pointName(last)} and not at ${fate.absent.node}/${fate.absent.interface}, and a retry passed.`;
  if (fate.kind === 'lost') {
    const fix = 'Look for loss on the link between the nodes: `ip -s link` and `ethtool -S` on both.';
    return fault('syn-lost', 'shown', null, {message, fix});
  }
  const suspects = suspectsOn(last.point.node, connection);
  return fault('syn-lost', 'likely', last.point.node, {
    message: `${message} The captures do not show why.`,
    fix: `Each of these on ${last.point.node} would do that; the command decides: ${suspects.map(({text}) => text).join('; ')}.`,
    evidence: distinctPlaces(suspects.flatMap(({evidence}) => evidence)),
  });
};
