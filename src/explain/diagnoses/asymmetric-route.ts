import {Proto} from '../../base/protocols.ts';
import {findingOfDrop} from '../../kernel/drop-finding.ts';
import type {Walk} from '../../kernel/walk.ts';
import {reversed} from '../entries.ts';
import {headerOf} from '../headers.ts';
import {fault, packetName, type Remark} from './diagnosis.ts';
import {whatIf} from './what-if.ts';

const dropsInvalid = ({ending}: Walk): boolean =>
  ending.kind === 'dropped' && ending.via.some(({rule}) => /state [\w,{} ]*invalid/i.test(rule.text));

/** Conntrack follows TCP through its handshake, so on a node that sees half of it, all but the SYN is INVALID. */
export const asymmetricRoute: Remark = connection => {
  const {site, summary, opening, reply} = connection;
  // A reply that left by the way its request came passes for an answer, though a later node may drop it.
  const unfinished = summary.opened && !summary.proceeded && summary.client.repeats && reply.length > 0;
  const failure = connection.failure ?? (unfinished ? connection.follow('reply', false, reply) : undefined);
  if (!failure || summary.protocol !== Proto.Tcp) return undefined;
  const {what, byClient, fate, last} = failure;
  const {visit} = fate;
  const other = byClient ? reply : opening.hops;
  if (what === 'request' || (fate.kind !== 'dropped' && fate.kind !== 'vanished') || other.length === 0)
    return undefined;
  const {node} = visit;
  if (last.point.node !== node || other.some(hop => hop.point.node === node)) return undefined;
  if (!site.coverage.watch(node, last.point.interface, other[0], headerOf(last, reversed(last)))) return undefined;
  const direction = byClient ? 'original' : 'reply';
  const walk = whatIf(site, visit, visit.before, {state: 'invalid', direction, opening: visit.walk}).find(dropsInvalid);
  if (!walk) return undefined;
  const way = [...new Set(other.map(hop => hop.point.node))].join(' and ');
  const {certainty, evidence} = findingOfDrop(walk, site.names);
  return fault('asymmetric-route', fate.kind === 'dropped' ? certainty : 'likely', node, {
    message: `The two directions take different ways. The ${packetName(failure)} comes through ${node}, but the ${byClient ? 'reply' : 'request'} is seen only on ${way}. Conntrack on ${node} missed half of the handshake and calls the packet INVALID, which a rule drops.`,
    fix: `Route both directions through the same nodes, or masquerade the request where it enters. Failing that, accept this traffic on ${node} ahead of the rule.`,
    evidence,
  });
};
