import type {Connection} from '../../analysis/explain/connection.ts';
import {cutShort, endName} from '../../analysis/stream/aborts.ts';
import {type Forgery, forgeryOf, rejectingWalk} from '../../analysis/stream/forgery.ts';
import {counterOf} from '../../analysis/stream/loss-causes.ts';
import {rejectionOf} from '../../analysis/stream/stall.ts';
import {Proto} from '../../base/protocols.ts';
import {pointLabel} from '../../capture/points.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import type {Walk} from '../../dataplane/walk.ts';
import {showRules} from '../advice/command.ts';
import {holds} from '../advice/dumps.ts';
import {changeRule} from '../advice/owners.ts';
import {dropClaim, droppedIn, dropperOf, packetName, pointName} from '../claims.ts';
import type {Claim, Definition} from '../definition.ts';
import {harmClause} from './reset-by-peer.ts';

type Blame = Pick<Claim, 'fix' | 'evidence' | 'restsOn'> & {readonly sentence: string};

function blameRule({topology}: Connection, walk: Walk, byClient: boolean): Blame {
  const dropped = droppedIn(topology, walk, !byClient);
  const rule = dropped.drop.via.at(-1);
  const counter = counterOf(walk);
  const {evidence, restsOn} = dropClaim(dropped, '', undefined);
  return {
    sentence: `${dropperOf(dropped.drop)} on ${walk.node} rejects the ${endName(byClient)}'s packet with ${dropped.drop.answer}${counter ? `, and its counter is ${counter}` : ''}.`,
    evidence,
    // Its count bears out what the dump alone leaves open, such as a match by content.
    restsOn: counter ? [] : restsOn,
    fix: `If this traffic should pass, on ${walk.node} ${changeRule(rule, 'exempt it from the rule')}.`,
  };
}

const blameUnknown = ({topology}: Connection, node: string | null, near: Sighting): Blame => ({
  sentence: holds(topology.stateOf(node ?? near.point.node), 'rules', near.src)
    ? 'No rule in the dumps sends it.'
    : `The rules of ${node ?? near.point.node} are not among the dumps.`,
  fix: node
    ? `Look on ${node} for a REJECT rule (${showRules(near.src)}, \`nft list ruleset\`), a proxy or an eBPF program.`
    : `Look for a firewall, load balancer or intrusion filter beyond ${pointName(near)}, and read its log.`,
});

function signsOf({first, missed, usualTtl, usualId}: Forgery, end: string, isDisowned: boolean): string {
  const signs = [
    missed && `it is not at ${pointLabel(missed)}, which the ${end}'s packets pass before`,
    usualTtl !== undefined && `its TTL is ${first.ttl} where the ${end}'s is ${usualTtl}`,
    usualId !== undefined && `its IP ID is ${first.id} where the ${end} had counted to ${usualId}`,
    isDisowned && `the ${end} goes on sending after it`,
  ];
  return signs.filter(Boolean).join('; ');
}

function forgedReset(connection: Connection): Claim | undefined {
  const forgery = forgeryOf(connection);
  const {abort} = connection.summary.closing;
  // One that only follows a stall leaves that as the cause.
  if (!forgery || !abort || connection.failure) return undefined;
  const {first, missed, walk} = forgery;
  const end = endName(abort.byClient);
  const node = walk?.node ?? (missed?.node === first.point.node ? missed.node : null);
  const {
    sentence,
    restsOn = [],
    ...advice
  } = walk ? blameRule(connection, walk, !abort.byClient) : blameUnknown(connection, node, first);
  const harm = cutShort(connection);
  return {
    node,
    isNote: connection.outcome !== 'reset',
    message: `A reset that the ${end} did not send ended the connection${harm ? ` ${harmClause(harm)}` : ''}. It first appears at ${pointName(first)}, as frame ${first.frame}: ${signsOf(forgery, end, abort.isDisowned)}. ${sentence}`,
    restsOn: [
      ...restsOn,
      missed ? {absence: missed} : {unless: `A capture at the ${end} would show whether it sent one.`},
    ],
    ...advice,
  };
}

/** TCP takes an ICMP error in mid-connection for a passing one, so the connection hangs instead of ending. */
function rejectedData(connection: Connection): Claim | undefined {
  const {failure, topology} = connection;
  const error =
    failure?.what === 'data' && failure.fate.kind !== 'dropped' && rejectionOf(connection, failure.byClient);
  if (!error) return undefined;
  const [sent] = connection.hops(error.packet);
  const walk = rejectingWalk(connection, failure.byClient, sent);
  // Where the packet is seen to end at that rule, rule-drop names it.
  if (walk && failure.fate.kind === 'vanished') return undefined;
  const node = walk?.node ?? topology.ownerOf(sent.src) ?? null;
  const {sentence, ...advice} = walk
    ? blameRule(connection, walk, failure.byClient)
    : blameUnknown(connection, node, sent);
  return {
    node,
    message: `The connection was open when ${sent.src} began to refuse the ${packetName(failure)} with ICMP "${connection.errorOf(error)?.replace('-', ' ')}" (frame ${sent.frame} at ${pointName(sent)}). ${sentence}`,
    ...advice,
  };
}

export const resetInPath: Definition = {
  code: 'reset-in-path',
  supersedes: ['reset-by-peer', 'lost-in-node', 'lost-between-nodes', 'mtu-black-hole', 'packet-loss'],
  ofConnection(connection) {
    const {closing, errors, protocol} = connection.summary;
    return (
      (!!closing.abort && forgedReset(connection)) || (!!errors && protocol === Proto.Tcp && rejectedData(connection))
    );
  },
};
