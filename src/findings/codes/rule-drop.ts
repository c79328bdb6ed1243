import {type LogEntry, logEntriesOf} from '../../analysis/explain/logged.ts';
import {isForMany} from '../../analysis/explain/outcome.ts';
import {Proto, TcpFlag} from '../../base/protocols.ts';
import {type Drop, isByRules} from '../../dataplane/drops.ts';
import {testsMark} from '../../dataplane/steps.ts';
import {objectName} from '../../model/cluster.ts';
import type {Table} from '../../model/rule.ts';
import {admit} from '../advice/admit.ts';
import {inOwnersTerms} from '../advice/terms/by-owner.ts';
import {byIcmpError, dropClaim, droppedPacket, isOutsideRanges, packetName, serviceDropped} from '../claims.ts';
import type {Definition, Dropped} from '../definition.ts';
import {entryOfFailure, inQuotes, loggedClaim} from '../logged-drops.ts';
import {flowDropClaim} from '../switch/flow-drop.ts';

export const SOURCE_RANGES_FIX = "If the client should get in, add it to the Service's loadBalancerSourceRanges.";

const backendName = (backend: Table['backend']): string => (backend === 'iptables' ? 'the other back end' : backend);

function messageOf(
  dropped: Dropped,
  {table, chain, via, markedBy, acceptedBy, answer}: Drop<'rule' | 'policy'>,
): string {
  const [{node}, packet, last, marker] = [dropped.walk, droppedPacket(dropped), via.at(-1), markedBy.at(-1)];
  const split = acceptedBy
    ? ` This is in ${backendName(table.backend)}; ${backendName(acceptedBy)} lets it pass, but a packet must get through both.`
    : '';
  if (!last)
    return `No rule in ${table.name} ${chain} on ${node} accepts ${packet}, and the chain's policy is DROP.${split}`;
  const verb = answer ? `rejects ${packet} with ${answer}` : `drops ${packet}`;
  const comment = last.rule.comment ? ` (${inQuotes(last.rule.comment)})` : '';
  const marked = marker && last.reasons.some(testsMark) ? ` It was marked in ${marker.chains.join(' › ')}.` : '';
  return `A rule in ${table.name} ${last.chains.join(' › ')}${comment} on ${node} ${verb}.${marked}${split}`;
}

export const ruleDrop: Definition = {
  code: 'rule-drop',
  supersedes: ['missing-route'],

  ofDrop(dropped) {
    const {walk, drop, state, isAnswer} = dropped;
    if (drop.cause === 'flow') return flowDropClaim({...dropped, drop});
    if (!isByRules(drop)) return undefined;
    const [message, frontend, {src}] = [messageOf(dropped, drop), serviceDropped(dropped), walk.header];
    if (frontend && isOutsideRanges(frontend, src))
      return dropClaim(
        dropped,
        `${message} ${src} is outside the source ranges of Service ${objectName(frontend.service)}.`,
        SOURCE_RANGES_FIX,
      );
    const split = drop.acceptedBy
      ? ' Keep all programs on one back end; `hopline check` tells whose rules are where.'
      : '';
    const terms = inOwnersTerms({...dropped, drop});
    const fix = (): string => (terms?.fix?.() ?? admit(walk, state, isAnswer)) + split;
    const claim = dropClaim(dropped, terms ? `${terms.told} ${message}` : message, fix);
    return terms?.evidence ? {...claim, evidence: [...(claim.evidence ?? []), ...terms.evidence]} : claim;
  },

  ofFailure(failure, connection) {
    const entry = entryOfFailure(connection.topology, failure);
    return (
      (entry && loggedClaim(connection.topology, entry, `the ${packetName(failure)}`)) ??
      byIcmpError(connection, {
        'port-unreachable':
          'A closed TCP port sends a reset instead, so this is a REJECT rule, or a Service without endpoints.',
        prohibited: 'That is what a firewall rule sends.',
        other: 'A router or firewall refuses it.',
      })
    );
  },

  /** A log tells of a drop that did not decide the connection's outcome. */
  ofConnection(connection) {
    const dropped = logEntriesOf(connection).filter(({packet}) => packet.drop);
    const {topology, summary, failure} = connection;
    if (dropped.length === 0 || (failure && entryOfFailure(topology, failure)?.packet.drop)) return undefined;
    // A SYN is sent again, and firewalls often drop the last packets of a connection that conntrack has forgotten.
    const matters = ({packet: {first, drop}}: LogEntry): boolean =>
      !(first.fields.protocol === Proto.Tcp && (first.fields.kind ?? 0) & (TcpFlag.Syn | TcpFlag.Fin | TcpFlag.Rst)) &&
      (drop?.by === 'verdict' || summary.opened) &&
      !isForMany(topology, connection.request[0] ?? connection.reply[0]);
    const entry = dropped.find(matters) ?? dropped[0];
    const claim = loggedClaim(connection.topology, entry, 'a packet');
    return claim && {...claim, isNote: !matters(entry)};
  },
};
