import type {Connection} from '../../analysis/explain/connection.ts';
import {endName} from '../../analysis/stream/aborts.ts';
import {type Forgetting, forgettingOf} from '../../analysis/stream/forgetting.ts';
import {formatEnd, sameEnd} from '../../base/address.ts';
import {Proto} from '../../base/protocols.ts';
import {duration} from '../../base/words.ts';
import {isByRules} from '../../dataplane/drops.ts';
import {dropOf} from '../../dataplane/steps.ts';
import {sh} from '../advice/command.ts';
import type {Ground} from '../certainty.ts';
import {pointName} from '../claims.ts';
import type {Definition} from '../definition.ts';

function effectOf({summary, failure}: Connection, {stray, walk, byClient}: Forgetting): string {
  const packet = `The ${endName(byClient)}'s next packet`;
  const reset = summary.closing.abort ? ', and was answered with a reset' : '';
  if (stray) {
    const {hop, usual, isTranslatedAnew} = stray;
    const side = sameEnd('dst', hop, usual) ? 'src' : 'dst';
    return `${packet} was ${isTranslatedAnew ? 'translated anew' : 'left untranslated'}: it passed ${pointName(hop)} ${side === 'src' ? 'from' : 'for'} ${formatEnd(hop, side)} instead of ${formatEnd(usual, side)}${reset}.`;
  }
  const drop = walk && dropOf(walk);
  if (drop && isByRules(drop))
    return `${packet} met ${drop.cause === 'policy' ? 'the policy of' : 'a rule in'} ${drop.table.name} ${drop.chain}, which drops what belongs to no known connection.`;
  return failure ? `${packet} got no further than ${pointName(failure.last)}.` : `${packet} was answered with a reset.`;
}

function doubtOf({at, stray, walk}: Forgetting, {failure}: Connection): Ground | false {
  if (!at) return {unless: 'No capture or dump shows it, and the path may have failed for another reason meanwhile.'};
  const {node, timeout, hasRunOut} = at;
  const look = `${sh`sysctl ${timeout.name}`} on ${node} would tell`;
  if (!timeout.setting)
    return {
      unless: hasRunOut
        ? `That is the default; ${look}.`
        : `By default that takes ${timeout.seconds} s, so the timeout is lower (${look}) or the entry was flushed.`,
    };
  if (!hasRunOut)
    return {
      unless: `Its timeout is ${timeout.seconds} s, so something flushed the entry, or gave it a timeout of its own.`,
    };
  if (stray) return false;
  const absence = failure && 'absent' in failure.fate ? failure.fate.absent : undefined;
  return absence ? !walk && {absence} : {unless: `No capture shows what ${node} made of that packet.`};
}

export const conntrackExpired: Definition = {
  code: 'conntrack-expired',
  supersedes: ['invalid-reset', 'reply-not-translated'],
  ofConnection(connection) {
    const {closing, opened, protocol} = connection.summary;
    const mayContinueAnother = protocol === Proto.Tcp && !opened;
    if (!(closing.silence || mayContinueAnother)) return undefined;
    const found = forgettingOf(connection, connection.failure);
    if (!found) return undefined;
    const {at, length, walk} = found;
    const forgot = !at
      ? 'a firewall, NAT or load balancer on the way forgot it'
      : at.hasRunOut
        ? `conntrack on ${at.node} forgets one after ${at.timeout.seconds} s`
        : `conntrack on ${at.node} forgot it`;
    const often = at?.hasRunOut ? `more often than every ${at.timeout.seconds} s` : `well within ${duration(length)}`;
    const how =
      protocol === Proto.Tcp ? " (SO_KEEPALIVE, and net.ipv4.tcp_keepalive_time in the sender's namespace)" : '';
    const raise = at
      ? `raise ${at.timeout.name} on ${at.node}, which keeps every dead entry there for as long`
      : 'raise the idle timeout of that device';
    return {
      node: at?.node ?? null,
      message: `The connection was silent for ${duration(length)}, and ${forgot}. ${effectOf(connection, found)}`,
      restsOn: [doubtOf(found, connection)],
      fix: `Send keepalives ${often}${how}, or ${raise}.`,
      evidence: [at?.timeout.setting?.place, walk && dropOf(walk)?.evidence[0]],
    };
  },
};
