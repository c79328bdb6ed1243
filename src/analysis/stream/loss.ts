import {groupBy} from '../../base/maps.ts';
import {Proto} from '../../base/protocols.ts';
import type {Watch} from '../../correlate/coverage.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {type Kept, NONE, type Sender, type Summary} from '../../correlate/traffic.ts';
import {type Connection, type Failure, JUMBO} from '../explain/connection.ts';
import {PATIENCE} from '../explain/outcome.ts';
import {furtherHops, hopsOfLost, isPatchy, longestWay, type Stretch, type Tallied, watchFor} from './ways.ts';

/** So many of a tally's packets are lost. Of those that nothing confirms, the first `spared` are not among them. */
export type Source = Pick<Tallied, 'way' | 'part'> & {readonly packets: number; readonly spared: number};

/** The packets of one end that vanished in one stretch. */
export type Loss = Stretch & {
  readonly byClient: boolean;
  /** Of one of them. Empty if they were lost before the first point. */
  readonly hops: readonly Sighting[];
  /** The capture at `before`. */
  readonly absent?: Watch;
  readonly packets: number;
  /** Otherwise there may have been more or fewer. */
  readonly isExact: boolean;
  /** Those of them that were sent again or never answered. The rest are only absent from the captures. */
  readonly proved: number;
  /** Further ones, which are absent from a capture that misses frames. */
  readonly doubtful: number;
  /** Two captures lack them, or one that is known to have dropped nothing. */
  readonly isSurelyAbsent: boolean;
  /** No packet got through between them. */
  readonly isOneRun?: boolean;
  /** Microseconds in which the connection stood still for them. */
  readonly waited: number;
  readonly sources: readonly Source[];
};

type Counted = Omit<Loss, 'sources' | 'isExact'> & {readonly tally: Tallied; readonly spared: number};
type TallyLoss = {-readonly [Key in keyof Counted]: Counted[Key]};

/** So many packets in a row that do not get through are no chance. */
const DEAD = 3;

/** Fewer packets that nobody waited for may be a gap in a capture that has others. */
const MANY = 4;
const LONGEST_GAP = 32;
/** Microseconds. A packet that is sent again sooner may be a mere probe. */
const TIMEOUT = 200_000;

/** The last packets that stopped short are too many to be one more of the runs that were survived. */
const isDead = ({trailing, longestRun}: Tallied): boolean => trailing >= DEAD + 2 * longestRun;

const NO_LOSSES: readonly Loss[] = [];

/** What `Delivery` has not yet counted: the questions that still lack an answer, as a tally for each way. */
function openQuestions({summary}: Connection, client: Sender): Tallied[] {
  return [...groupBy(client.questions ?? [], ({way}) => way).values()].map(questions => {
    const [{way, sightings}] = questions;
    const example = ({packet}: (typeof questions)[number]): Kept => (packet === NONE ? client.first : packet);
    // A server may answer its queries in any order.
    const isOverdue = (time: number): boolean =>
      summary.protocol !== Proto.Udp || sightings < client.mostSightings || summary.last - time > PATIENCE;
    const lost = questions.filter(({isPassedOver, time}) => isPassedOver && isOverdue(time)).length;
    const trailing = questions.filter(({isPassedOver}) => !isPassedOver).length;
    const [packet, latest] = [example(questions[0]), {packet: example(questions[questions.length - 1])}];
    const counts = {lost, unsure: 0, waited: 0, arrived: 0, leading: 0, between: 0, trailing, longestRun: 0};
    return {packet, way, sightings, part: 'whole', seq: 0, ...counts, wasOutdone: true, latest};
  });
}

function talliesOf(connection: Connection, sender: Sender): readonly Tallied[] {
  const counted = sender.delivery?.tallies ?? [];
  return sender.questions ? [...counted, ...openQuestions(connection, sender)] : counted;
}

const isNumbered = ({protocol}: Sighting): boolean => protocol === Proto.Tcp || protocol === Proto.Sctp;

function lossOf(connection: Connection, byClient: boolean, tally: Tallied, longest: readonly Sighting[]): TallyLoss {
  const {topology, scene} = connection;
  const {lost: proved, waited, leading, between, trailing} = tally;
  const hops = hopsOfLost(tally, connection.hops(tally.packet), longest);
  const further = hops.length === 0 ? longest : furtherHops(topology, longest, hops);
  const [after, before] = [hops.at(-1), further.at(0)];
  const absent = after && watchFor(scene, hops, further);
  const loss: TallyLoss = {
    tally,
    byClient,
    hops,
    after,
    before,
    absent,
    packets: proved,
    proved,
    waited,
    doubtful: 0,
    spared: 0,
    isSurelyAbsent: false,
    isOneRun: false,
  };
  const isDoubled = tally.part === 'doubled';
  // A packet that passed no hop more often than the longest way does only seemed doubled, beside some that a capture cut.
  if (!after) return isDoubled ? {...loss, packets: 0, proved: 0, waited: 0} : loss;
  // What would have shown that they arrived may be missing, just as they are.
  const isPatchyThere = before
    ? absent?.weakness === 'patchy' && (!isNumbered(after) || isDoubled || (proved > 0 && tally.unsure === proved))
    : proved > 0 && isPatchy(scene, after);
  const {client, server, protocol} = connection.summary;
  // Where the first packets lack a frame on one of several interfaces, all later ones look doubled there.
  const isFew = proved < MANY || (isDoubled && after.point.mixed);
  if (isPatchyThere && isFew && waited < TIMEOUT) {
    loss.packets = loss.proved = 0;
    loss.doubtful = proved + leading + between + trailing;
  } else if (!before && protocol === Proto.Udp) {
    // A slow server answers the first query as well as the second.
    loss.packets = loss.proved = Math.max(0, Math.min(proved, client.packets - server.packets));
  } else if (absent && before) {
    const mayBeMistaken = after.payload === 0 && (byClient ? client : server).delivery?.hasJoinedAcks;
    if (absent.weakness === 'patchy' || mayBeMistaken) loss.doubtful = leading + between + trailing;
    else addUnconfirmed(connection, loss, absent, further);
  }
  return loss;
}

/** Those that nothing confirms, and that the sound capture at the first of the `further` hops lacks. */
function addUnconfirmed(connection: Connection, loss: TallyLoss, absent: Watch, further: readonly Sighting[]): void {
  const {tally, proved} = loss;
  const {leading, between, trailing} = tally;
  const [before] = further;
  // Before the first packet that got further and after the last, the capture may not have been running.
  const latest = trailing > 0 ? connection.hops(tally.latest.packet) : [];
  const last = latest.length > 0 ? watchFor(connection.scene, latest, further) : undefined;
  const isLikeOthers = !isDead(tally) && proved + between > 0;
  loss.spared = absent.weakness ? leading : 0;
  const unconfirmed = between + leading - loss.spared + (last && (!last.weakness || isLikeOthers) ? trailing : 0);
  loss.packets += unconfirmed;
  loss.isOneRun = unconfirmed <= Math.max(tally.longestRun, leading, trailing);
  loss.isSurelyAbsent =
    further.some(({file}) => file !== before.file) || before.point.placed.capture.facts.droppedByKernel === 0;
}

/** A resolver that repeats a question, under the same ID or another, did not get the answer. */
const asksAgain = ({messages}: Summary): boolean =>
  messages?.kind === 'dns' &&
  messages.asks.some(
    ({question, tries}, index, asks) => tries > 1 || asks.findIndex(one => one.question === question) < index,
  );

/** What offload merged or cut out of the captures' sight can be counted only as it is sent again. */
const isCountable = ({delivery, largest}: Sender, {after, before}: Stretch, {part}: Tallied): boolean =>
  !delivery?.isBlurred &&
  !delivery?.hasShortRepeat &&
  (!!before || !delivery?.hasLateRepeat) &&
  part !== 'rest' &&
  (!!(after && before) || largest <= JUMBO);

function lossesBy(connection: Connection, byClient: boolean): Loss[] {
  const sender = byClient ? connection.summary.client : connection.summary.server;
  const tallies = talliesOf(connection, sender).filter(
    ({lost, leading, between, trailing, sightings}) =>
      lost > 0 || (sightings < sender.mostSightings && leading + between + trailing > 0),
  );
  if (tallies.length === 0) return [];
  const longest = longestWay(packet => connection.hops(packet), sender);
  const losses = tallies
    .map(tally => lossOf(connection, byClient, tally, longest))
    .filter(({packets, doubtful}) => packets + doubtful > 0);
  const places = groupBy(losses, ({after, before}) => `${after?.point.index} ${before?.point.index}`);
  return [...places.values()].map(alike => {
    const sum = (key: 'packets' | 'proved' | 'doubtful' | 'waited'): number =>
      alike.reduce((total, loss) => total + loss[key], 0);
    const example = alike.reduce((best, loss) => (loss.proved > best.proved ? loss : best));
    const [packets, proved, doubtful] = [sum('packets'), sum('proved'), sum('doubtful')];
    // One short run that a single capture lacks is just what a full buffer there would leave.
    const isBorneOut = proved > 0 || asksAgain(connection.summary);
    const mayBeGap = !isBorneOut && packets < LONGEST_GAP && alike.every(loss => loss.isOneRun && !loss.isSurelyAbsent);
    const {hops, after, before, absent, isSurelyAbsent, isOneRun} = example;
    return {
      byClient,
      hops,
      after,
      before,
      absent,
      isSurelyAbsent,
      isOneRun,
      packets: mayBeGap ? 0 : packets,
      doubtful: mayBeGap ? doubtful + packets : doubtful,
      proved,
      waited: sum('waited'),
      isExact: alike.every(loss => isCountable(sender, loss, loss.tally)),
      sources: alike.map(({tally: {way, part}, packets, spared}) => ({way, part, packets, spared})),
    };
  });
}

const lossesIn = (connection: Connection): readonly Loss[] =>
  lossesBy(connection, true)
    .concat(lossesBy(connection, false))
    .sort((a, b) => b.proved - a.proved || b.packets - a.packets);

/** The greatest first. */
export function lossesOf(connection: Connection): readonly Loss[] {
  const {client, server, opened} = connection.summary;
  // Where nothing was ever answered, the outcome says it all.
  if (server.packets === 0 && (client.questions || (opened && !connection.summary.proceeded))) return NO_LOSSES;
  return client.delivery || server.delivery || client.questions ? connection.once(lossesIn) : NO_LOSSES;
}

/** A packet that looks doubled was sent again only if its first sending counts as lost. */
export function resentBy(connection: Connection, end: 'client' | 'server'): number {
  const {resent = 0, needless = 0, tallies = []} = connection.summary[end].delivery ?? {};
  const doubled = tallies.reduce((sum, {part, lost}) => sum + (part === 'doubled' ? lost : 0), 0);
  if (doubled === 0) return resent;
  const sources = lossesOf(connection).flatMap(loss => (loss.byClient === (end === 'client') ? loss.sources : []));
  const lost = sources.reduce((sum, {part, packets}) => sum + (part === 'doubled' ? packets : 0), 0);
  return Math.max(needless, resent - doubled + lost);
}

/** The node inside which they were lost, if the stretch lies within one. */
export const nodeOf = ({after, before}: Stretch): string | null =>
  after && before && after.point.node === before.point.node ? after.point.node : null;

/** Pings, queries or datagrams got through at first, and from some time on none did. */
export function diedOut(connection: Connection): Failure | undefined {
  const {summary, topology, scene} = connection;
  const {client, server, protocol} = summary;
  const open = client.questions?.filter(({isPassedOver}) => !isPassedOver) ?? [];
  if (protocol === Proto.Tcp || (open.length < DEAD && !client.delivery && !server.delivery)) return undefined;

  const survived = (client.questions?.length ?? 0) - open.length;
  const isOverdue = open.length >= DEAD + Math.min(survived, 2 * DEAD) && summary.last - open[0].time > PATIENCE;
  if (isOverdue && server.packets > 0) {
    const {packet} = open[0];
    return connection.follow('data', true, connection.hops(packet === NONE ? client.first : packet));
  }
  for (const sender of client.questions ? [server] : [client, server]) {
    for (const tally of sender.delivery?.tallies ?? []) {
      const {sightings, latest} = tally;
      if (!isDead(tally) || sightings >= sender.mostSightings || latest.packet === NONE) continue;
      const hops = connection.hops(latest.packet);
      const further = furtherHops(
        topology,
        longestWay(packet => connection.hops(packet), sender),
        hops,
      );
      const absent = watchFor(scene, hops, further);
      if (absent && !absent.weakness) return connection.follow('data', sender === client, hops);
    }
  }
  return undefined;
}
