// The cause of a loss in words, with what to do about it.

import type {Connection} from '../../analysis/explain/connection.ts';
import {type Loss, nodeOf} from '../../analysis/stream/loss.ts';
import {counterOf, type LossCause, suspectsOfLoss} from '../../analysis/stream/loss-causes.ts';
import type {Stretch} from '../../analysis/stream/ways.ts';
import {SMALLEST_MTU} from '../../base/protocols.ts';
import {counted, grouped, percent} from '../../base/words.ts';
import type {Drop} from '../../dataplane/drops.ts';
import {dropOf} from '../../dataplane/steps.ts';
import type {Walk} from '../../dataplane/walk.ts';
import type {Match} from '../../model/rule.ts';
import {Flag} from '../../packet/row.ts';
import type {Ground} from '../certainty.ts';
import {countOf, dropClaim, droppedIn, dropperOf, pointName} from '../claims.ts';
import type {Claim} from '../definition.ts';
import {on, sh} from './command.ts';
import {changeRule} from './owners.ts';
import {UNTIL_REBOOT} from './settings.ts';

/** `isRule`: someone chose to drop them, so that no loss is too small to matter. */
export type Blame = Pick<Claim, 'node' | 'fix' | 'evidence' | 'restsOn'> & {
  readonly text: string;
  readonly isRule?: boolean;
};

const END_NETEM = 'netem spoils a link on purpose. Find who set it up, such as a chaos experiment, and end that.';

type ByWalk = Extract<LossCause, {walk: Walk}>;

const matchesIn = (match: Match): Match[] => ('of' in match ? match.of.flatMap(matchesIn) : [match]);

/** Which packets the last rule on the way picks. */
function mannerOf({via}: Drop): string {
  const matches = via.flatMap(({rule}) => rule.steps.flatMap(step => ('match' in step ? matchesIn(step.match) : [])));
  const drawn = matches.findLast(match => match.kind === 'chance');
  if (drawn?.kind === 'chance' && !drawn.negated) {
    const share = percent(drawn.probability);
    return drawn.turn === undefined ? `${share} at random` : `one packet in ${Math.round(1 / drawn.probability)}`;
  }
  const picking = matches.findLast(match => match.kind !== 'is' || 'modulus' in match.operand);
  return picking ? `the packets that match \`${picking.text}\`` : 'such packets';
}

/** `lost` is how many packets of this connection it would account for. */
function byRule(
  {topology}: Connection,
  {walk, node, counter}: ByWalk & {counter?: number},
  {byClient}: Loss,
  lost: number,
  others: number,
): Blame {
  const dropped = droppedIn(topology, walk, !byClient);
  const {drop} = dropped;
  const rule = drop.via.at(-1);
  const limit = walk.assumptions.find(({unusual}) => unusual)?.premise;
  const manner =
    limit?.about === 'match' && !rule?.rule.text.includes(limit.text)
      ? `what \`${limit.text}\` does not let through`
      : mannerOf(dropped.drop);
  const counted = counter === undefined ? '' : `, and its counter is ${grouped(counter)}`;
  const {evidence, restsOn} = dropClaim(dropped, '', undefined);
  const isBorneOut = counter !== undefined && counter >= lost;
  return {
    node,
    isRule: true,
    text: `${dropperOf(drop)} on ${node} drops ${manner}${counted}.`,
    evidence,
    // A counter that has moved settles what the walk had to guess.
    restsOn: [
      ...(isBorneOut ? [{rules: dropped.drop.via, node}] : (restsOn ?? [])),
      counter !== undefined &&
        !isBorneOut && {
          unless: 'That is fewer than were lost, so the rules were saved earlier or there is a further cause.',
        },
      others > 0 && {
        unless: `${others === 1 ? 'Another rule' : `${others} other rules`} on that stretch could drop them too.`,
      },
    ],
    fix: () => `If this traffic should not be thinned out, ${changeRule(rule, 'narrow or lift that limit')}.`,
  };
}

function byConntrack({topology}: Connection, {walk, node}: ByWalk): Blame {
  const setting = 'net.netfilter.nf_conntrack_tcp_be_liberal';
  const liberal = topology.stateOf(node).sysctls.get(setting);
  return {
    node,
    text: `A rule on ${node} drops what conntrack calls INVALID, and its counter is ${grouped(counterOf(walk) ?? 0)}.`,
    evidence: [dropOf(walk)?.evidence[0], countOf(topology, node, 'conntrack.invalid')?.place, liberal?.place],
    restsOn: [
      {unless: 'Conntrack does that to a segment outside the TCP window, and the counter may be of other packets.'},
    ],
    fix:
      liberal?.value === '1'
        ? `Look for what takes some packets of the connection past ${node}, or flushes its conntrack table.`
        : `${on(node, sh`sysctl -w ${setting}=1`)} Conntrack then checks the window of no TCP connection there. ${UNTIL_REBOOT}`,
  };
}

function byDevice(
  {topology}: Connection,
  {node, device, direction}: LossCause & {kind: 'device'},
  lost: number,
): Blame | undefined {
  const {queues = [], counters} = topology.stateOf(node).interfaces.get(device) ?? {};
  const queue = direction === 'out' ? queues.findLast(({dropped}) => dropped) : undefined;
  const unless = (count: number): Ground | false =>
    count !== lost && {unless: 'That counts all traffic since the device was set up.'};
  const spoiler = direction === 'out' && !queue && queues.find(({loss, dropped}) => loss && dropped === undefined);
  if (spoiler) {
    const text = `netem on ${device} of ${node} drops ${percent(spoiler.loss ?? 0)} at random.`;
    return {node, isRule: true, text, evidence: [spoiler.place], fix: END_NETEM};
  }
  if (queue) {
    const isEmulated = queue.kind === 'netem';
    return {
      node,
      isRule: isEmulated,
      text: `The ${queue.kind} queue of ${device} on ${node} has dropped ${counted(queue.dropped ?? 0, 'packet')}.`,
      evidence: [queue.place],
      restsOn: [unless(queue.dropped ?? 0)],
      fix: isEmulated
        ? END_NETEM
        : `Send less at once, or raise the rate or the limit of that queue in whatever sets it up, such as the pod's bandwidth annotation.`,
    };
  }
  const [dropped = 0, errors = 0] =
    direction === 'out' ? [counters?.txDropped, counters?.txErrors] : [counters?.rxDropped, counters?.rxErrors];
  if (dropped + errors < lost) return undefined;
  return {
    node,
    text: `${device} on ${node} counts ${grouped(dropped)} dropped and ${grouped(errors)} faulty packets on the way ${direction}.`,
    evidence: [counters?.place],
    restsOn: [unless(dropped + errors)],
    fix: `${sh`ethtool -S ${device}`} on ${node} tells a full ring from a bad link.`,
  };
}

function bySize({summary}: Connection, {byClient, after}: Loss, {walk, node}: ByWalk): Blame | undefined {
  const {largest} = byClient ? summary.client : summary.server;
  const isLarger = !!after && (after.length ?? 0) > Math.max(largest, SMALLEST_MTU) && !(after.flags & Flag.Resized);
  const fix = "To avoid the drop, lower the sender's MTU or clamp the MSS.";
  return isLarger
    ? {node, text: `They were too big for a device of ${node}.`, evidence: dropOf(walk)?.evidence, fix}
    : undefined;
}

const byMeter = ({node, text, place}: LossCause & {kind: 'meter'}): Blame => ({
  node,
  text: `A flow on ${node} passes them through \`${text}\`, which drops what exceeds its rate.`,
  evidence: [place],
  restsOn: [{unless: 'No dump shows whether it has dropped any.'}],
  fix: `\`ovs-ofctl -O OpenFlow13 meter-stats BRIDGE\` on ${node} counts its drops, and \`dump-meters\` shows its rate.`,
});

/** The best explanation that the state has. `lost` is how many packets of the connection went missing on that node. */
export function blameFor(connection: Connection, loss: Loss, lost: number): Blame | undefined {
  const suspects = suspectsOfLoss(connection, loss);
  const ofKind = <Kind extends LossCause['kind']>(kind: Kind) =>
    suspects.filter((cause): cause is LossCause & {kind: Kind} => cause.kind === kind);
  const fit = ({counter}: {counter?: number}): number =>
    counter === undefined ? 1 : counter === lost ? 3 : counter > 0 ? 2 : 0;
  const [rule, ...others] = ofKind('rule').sort((a, b) => fit(b) - fit(a));
  const [[invalid], [mtu], [meter]] = [ofKind('invalid'), ofKind('mtu'), ofKind('meter')];
  return (
    (mtu && bySize(connection, loss, mtu)) ??
    (rule && byRule(connection, rule, loss, lost, others.filter(other => fit(other) === fit(rule)).length)) ??
    ofKind('device')
      .map(device => byDevice(connection, device, lost))
      .find(Boolean) ??
    (meter && byMeter(meter)) ??
    (invalid && byConntrack(connection, invalid))
  );
}

/** "in n2, between flannel.1 and cni0" */
export function stretchName({after, before}: Stretch): string {
  const node = nodeOf({after, before});
  if (!after) return `before the first capture point${before ? `, ${pointName(before)}` : ''}`;
  if (!before) return `after the last capture point, ${pointName(after)}`;
  if (after.point === before.point) return `in ${node}`;
  return node
    ? `in ${node}, between ${after.point.interface} and ${before.point.interface}`
    : `between ${pointName(after)} and ${pointName(before)}`;
}
