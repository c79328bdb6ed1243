// What a trace or a logging rule says became of a packet.

import type {Failure} from '../analysis/explain/connection.ts';
import {fitsLog, hasLogs, type LogEntry, logEntryOf} from '../analysis/explain/logged.ts';
import {formatEndpoint} from '../base/address.ts';
import {hasPorts} from '../base/protocols.ts';
import {addressOf, type LoggedDrop} from '../capture/text/log/logged-packets.ts';
import {isMidway} from '../correlate/hops/logged-hops.ts';
import type {Topology} from '../model/topology/topology.ts';
import {lacking} from './advice/dumps.ts';
import {doubtsOf} from './certainty.ts';
import {packetName} from './claims.ts';
import type {Claim} from './definition.ts';

const LONGEST_QUOTED = 160;

/** A backtick would make a command of what follows it. */
export const inQuotes = (text: string): string =>
  `"${text.replaceAll('`', "'").replace(/\s+/g, ' ').slice(0, LONGEST_QUOTED).trim()}"`;

function wordsOf(
  {by, step, prefix = '', rejects}: LoggedDrop,
  node: string,
  packet: string,
): [message: string, unless?: string] {
  const chain = `${step?.table} ${step?.chain}`;
  const verb = rejects ? 'rejects' : 'drops';
  if (by === 'prefix')
    return [
      `A rule on ${node} logs ${packet} as ${inQuotes(prefix)}.`,
      `By those words the firewall ${verb} it; a log does not show the verdict.`,
    ];
  if (by === 'last-step') {
    const where = step?.rule ? `rule ${step.rule.number} of ${chain}` : `the policy of ${chain}`;
    return [
      `The trace of ${packet} on ${node} ends at ${where}, short of the tables that it would meet next.`,
      'Unless the log is cut there, that is what stops it.',
    ];
  }
  if (!step?.rule)
    return [`The trace shows that no rule in ${chain} on ${node} accepts ${packet}, and the chain's policy drops it.`];
  return [
    `The trace shows that a rule in ${chain} on ${node} ${verb} ${packet}${step.rule.text ? `: ${inQuotes(step.rule.text)}` : ''}.`,
  ];
}

export function loggedClaim(
  topology: Topology,
  {node, packet: {last, drop}, isSure}: LogEntry,
  what: string,
): Claim | undefined {
  if (!drop) return undefined;
  const {src, sport = null, dst, dport = null, protocol} = last.fields;
  const end = (address: string, port: number | null): string =>
    formatEndpoint(addressOf(address), hasPorts(protocol) ? port : null);
  const commands = lacking(topology.stateOf(node), dst, 'rules', 'nft').join(' and ');
  const [message, unless] = wordsOf(drop, node, `${what} ${end(src, sport)} → ${end(dst, dport)}`);
  return {
    node,
    message,
    restsOn: [!!unless && {unless}, !isSure && {unless: 'Only its addresses and ports tie that line to the capture.'}],
    fix: commands
      ? `If it should pass, add the output of ${commands} on ${node}, to see whose rule that is and where to let it in.`
      : `The saved rules of ${node} do not drop it, so see whether they are from the time of that line.`,
    evidence: [drop.place],
    citesOwnRecord: true,
  };
}

export const entryOfFailure = (topology: Topology, {fate, replay}: Failure): LogEntry | undefined =>
  fate.kind === 'logged' ? fate.entry : hasLogs(topology) ? logEntryOf(topology, replay.hops) : undefined;

/** A drop that the dumps lead to, in the light of the packet's log. The dumps tell more of it, unless they leave it in doubt. */
export function withLog(modelled: Claim, failure: Failure, topology: Topology, code: string): Claim | undefined {
  const entry = entryOfFailure(topology, failure);
  if (!entry) return modelled;
  if (!fitsLog(failure.fate, entry)) return undefined;
  const logged = loggedClaim(topology, entry, `the ${packetName(failure)}`);
  const evidence = [...(modelled.evidence ?? []), ...(logged?.evidence ?? [])];
  const isProved = (claim: Claim): boolean => doubtsOf(topology, claim.restsOn).length === 0;
  if (logged && isProved(logged))
    return {
      ...(isProved(modelled) || code !== 'rule-drop' ? modelled : logged),
      evidence,
      citesOwnRecord: !modelled.evidence?.some(Boolean),
    };
  const {first} = entry.packet;
  const startsLate = isMidway(failure.replay.hops[0]) && first.in !== undefined && first.out !== undefined;
  const unless = 'The log shows it only after routing, and so not any NAT or mark that came before.';
  return {...modelled, evidence, restsOn: [...(modelled.restsOn ?? []), startsLate && {unless}]};
}
