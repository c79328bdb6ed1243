import type {Connection} from '../../analysis/explain/connection.ts';
import {type Loss, lossesOf, nodeOf} from '../../analysis/stream/loss.ts';
import {isOpening} from '../../analysis/stream/loss-causes.ts';
import {Proto} from '../../base/protocols.ts';
import {counted, duration, grouped, percent} from '../../base/words.ts';
import {bypassesStack} from '../../model/cilium/role.ts';
import {lacking} from '../advice/dumps.ts';
import {blameFor, stretchName} from '../advice/loss.ts';
import {watchDrops} from '../cilium/agent.ts';
import type {Definition} from '../definition.ts';

/** Microseconds of waiting that someone notices. */
const NOTICEABLE = 100_000;
/** TCP finds the speed of a path by losing a few packets, so less than this share does no harm of itself. */
const HARMFUL_SHARE = 0.02;
const MOST_TOLD = 3;

function sentenceOf({summary}: Connection, loss: Loss): string {
  const {byClient, before, after} = loss;
  const packets = loss.packets || loss.doubtful;
  const sent = (byClient ? summary.client : summary.server).packets + (after ? 0 : packets);
  const share = `${grouped(packets)} of the ${byClient ? 'client' : 'server'}'s ${counted(sent, 'packet')}`;
  const isQuestion = summary.protocol !== Proto.Tcp && summary.protocol !== Proto.Sctp && after && !before;
  const fate = isQuestion
    ? `got no answer: ${packets === 1 ? 'it' : 'they'} or the answer vanished`
    : `${packets === 1 ? 'was' : 'were'} lost`;
  const isRough = packets > 1 && !loss.isExact;
  return `${loss.packets === 0 ? 'Up to ' : isRough ? 'About ' : ''}${share} ${fate} ${stretchName(loss)}.`;
}

/** Other findings tell of what made the connection fail, of a lost SYN, and of path MTU discovery. */
function untold(connection: Connection): Loss[] {
  const {failure, summary, outcome} = connection;
  if (outcome === 'lost' || outcome === 'refused') return [];
  const isFatal = ({byClient, after, before}: Loss): boolean =>
    !!failure && (!before || (byClient === failure.byClient && after?.point === failure.last.point));
  const isOnlySyn = (loss: Loss): boolean =>
    summary.protocol === Proto.Tcp &&
    isOpening(connection, loss) &&
    loss.packets <= (summary.client.repeats?.openings ?? 0);
  const isReportedTooBig = ({byClient, after, before}: Loss): boolean =>
    !!summary.errors?.some(
      error =>
        error.byClient === byClient &&
        connection.errorOf(error) === 'too-big' &&
        (!before || (after?.length ?? 0) > (connection.hops(error.packet)[0].seq ?? 0)),
    );
  return lossesOf(connection).filter(loss => !isFatal(loss) && !isOnlySyn(loss) && !isReportedTooBig(loss));
}

function whereToLook({topology}: Connection, {after, before}: Loss): string {
  const node = nodeOf({after, before});
  if (node && bypassesStack(topology.stateOf(node))) return watchDrops(node);
  const lacks =
    node &&
    lacking(
      topology.stateOf(node),
      after?.dst ?? '',
      'rule counters',
      'nft',
      'queues',
      'link counters',
      'conntrack counters',
    );
  if (lacks && lacks.length > 0)
    return `Add the output of ${lacks.join(', ')} on ${node}, whose counters would name the cause.`;
  if (node)
    return `No counter in the dumps of ${node} accounts for that. Look for an eBPF or tc program, or a CPU that cannot keep up (/proc/net/softnet_stat).`;
  if (!after || !before)
    return `Capture ${after ? 'further on, at the receiver' : 'nearer to the sender'} as well, and add the state of the nodes there.`;
  return `Look at the network between ${after.point.node} and ${before.point.node}: errors and drops on its ports, policers, and a cloud's limits on bandwidth and packets.`;
}

function isHarmful({summary}: Connection, losses: readonly Loss[]): boolean {
  const [{byClient, packets}] = losses;
  const waited = losses.reduce((sum, loss) => sum + loss.waited, 0);
  const {packets: sent} = byClient ? summary.client : summary.server;
  if (waited >= NOTICEABLE) return true;
  const mendsItself = summary.protocol === Proto.Tcp || summary.protocol === Proto.Sctp;
  return !mendsItself || (packets > 1 && packets >= HARMFUL_SHARE * sent);
}

export const packetLoss: Definition = {
  code: 'packet-loss',
  harm: ({lost, packets, waited}) =>
    lost === 0
      ? ''
      : `${percent(lost / packets, 2)} of their packets${waited >= 1000 ? `, costing ${duration(waited)}` : ''}`,

  ofConnection(connection) {
    if (lossesOf(connection).length === 0) return undefined;
    const [all, isTcp] = [untold(connection), connection.summary.protocol === Proto.Tcp];
    const lostOn = (loss: Loss): number =>
      lossesOf(connection).reduce((sum, other) => sum + (nodeOf(other) === nodeOf(loss) ? other.packets : 0), 0);
    const blamed = all
      .map(loss => ({loss, blame: blameFor(connection, loss, lostOn(loss))}))
      // An acknowledgement that is not missed is as likely to be missing from the capture only.
      .filter(
        ({loss, blame}) =>
          loss.proved > 0 || (isTcp ? loss.packets > 0 && blame?.isRule : loss.packets > 0 || blame?.isRule),
      )
      .sort((a, b) => Number(!!b.blame?.isRule) - Number(!!a.blame?.isRule));
    if (blamed.length === 0) return undefined;

    const [{loss, blame}] = blamed;
    const losses = blamed.map(each => each.loss);
    const waited = losses.reduce((sum, each) => sum + each.waited, 0);
    const isNote = !blame?.isRule && !isHarmful(connection, losses);
    const cost =
      waited >= 1000
        ? `Sending ${loss.packets === 1 && losses.length === 1 ? 'it' : 'them'} again cost ${duration(waited)}.`
        : '';
    const sentences = losses.slice(0, MOST_TOLD).map(each => sentenceOf(connection, each));
    const causes = new Set(blamed.slice(0, MOST_TOLD).flatMap(each => each.blame?.text ?? []));
    const isOnlyAbsent = loss.proved === 0 && !loss.isSurelyAbsent && !blame?.isRule;
    return {
      node: nodeOf(loss) ?? blame?.node ?? null,
      isNote,
      message: [...sentences, cost, ...causes].filter(Boolean).join(' '),
      restsOn: [
        // What was sent again did not arrive, whatever a capture missed.
        loss.after && loss.before && !(loss.proved > 1 && loss.absent) && {absence: loss.absent},
        (isOnlyAbsent || loss.packets === 0) && {
          unless: `Nothing acknowledges them, so ${loss.before?.file} may only have missed them.`,
        },
        ...(blame?.restsOn ?? []),
      ],
      fix: blame?.fix ?? (isNote ? undefined : whereToLook(connection, loss)),
      evidence: blamed.flatMap(each => each.blame?.evidence ?? []),
    };
  },
};
