import {type Ends, endsOf, reversed} from '../../base/address.ts';
import {type IcmpError, icmpError} from '../../base/icmp.ts';
import {Proto} from '../../base/protocols.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {bestSeen, type Incident, type Kept, NONE, type Summary, type Traffic} from '../../correlate/traffic.ts';
import type {Topology} from '../../model/topology/topology.ts';
import {type Fate, fateOf} from './fate.ts';
import {originOf} from './observe.ts';
import {type Judgement, judge, type Outcome} from './outcome.ts';
import {type Outline, outlineOf} from './outline.ts';
import {type Query, type Replay, replay} from './replay.ts';
import type {Scene} from './scene.ts';

/** A packet that did not do its job, and how far it got. */
export type Failure = {
  readonly what: 'request' | 'reply' | 'data';
  readonly byClient: boolean;
  readonly replay: Replay;
  readonly fate: Fate;
  /** Where it was last seen. */
  readonly last: Sighting;
};

type Seen = Query & {readonly answer: readonly Sighting[]};

/** One connection as the findings see it. Each part is worked out when first asked for, since most need almost none. */
export class Connection {
  readonly traffic: Traffic;
  readonly topology: Topology;
  private readonly hopsByPacket: {readonly packet: Kept; readonly hops: readonly Sighting[]}[] = [];
  private seen: Seen | undefined = undefined;
  private replayed: Replay | undefined = undefined;
  private outlined: Outline | undefined = undefined;
  private judged: Judgement | undefined = undefined;
  private readonly found: {readonly find: unknown; readonly value: unknown}[] = [];

  constructor(
    readonly scene: Scene,
    readonly summary: Summary,
  ) {
    this.traffic = scene.traffic;
    this.topology = scene.topology;
  }

  /** The client's first packet. */
  get request(): readonly Sighting[] {
    return this.hops(this.summary.client.first);
  }

  /** The first packet the other way after it. */
  get reply(): readonly Sighting[] {
    return this.hops(replyOf(this.summary));
  }

  /** The reset or ICMP error that answered the opening. */
  get refusal(): readonly Sighting[] | undefined {
    const {reset, errors, opened, server} = this.summary;
    const isAdvice = (error: Incident): boolean => ['too-big', 'redirect'].includes(this.errorOf(error) ?? '');
    const error = server.packets > 0 ? undefined : errors?.find(one => one.atOpening && one.byClient && !isAdvice(one));
    const refusing = reset?.atOpening && !reset.byClient && opened ? reset : error;
    return refusing && this.hops(refusing.packet);
  }

  /** The request's way through the model; a later packet's, if the captures show more of that. */
  get opening(): Replay {
    this.replayed ??= replay(this.scene, this.query);
    return this.replayed;
  }

  /** As the client opened it. */
  get original(): Ends {
    return this.query.origin;
  }

  /** After the last translation. */
  get final(): Ends {
    return this.opening.visits.at(-1)?.after ?? reversed(this.query.answer[0]);
  }

  /** What it has in common with others of its shape. */
  get outline(): Outline {
    this.outlined ??= outlineOf(this);
    return this.outlined;
  }

  get outcome(): Outcome {
    return this.judgement.outcome;
  }

  get failure(): Failure | undefined {
    return this.judgement.failure;
  }

  /** The same list each time that it is asked for a packet. */
  hops(packet: Kept): readonly Sighting[] {
    for (const known of this.hopsByPacket) if (known.packet === packet) return known.hops;
    const hops = this.traffic.hops(packet);
    this.hopsByPacket.push({packet, hops});
    return hops;
  }

  /** As `memo`, whose weak references would keep each connection's rows alive until a full collection. */
  once<Value>(find: (connection: Connection) => Value): Value {
    for (const known of this.found) if (known.find === find) return known.value as Value;
    const value = find(this);
    this.found.push({find, value});
    return value;
  }

  errorOf({packet}: Incident): IcmpError | undefined {
    const [{protocol, kind}] = this.hops(packet);
    return icmpError(protocol, kind ?? 0);
  }

  /** Follows one of its packets to its end. */
  follow(what: Failure['what'], byClient: boolean, hops: readonly Sighting[]): Failure {
    const {opening, scene} = this;
    // Later packets are rewritten as the first was, so that needs a walk with this connection's own ports.
    const asLater = (): Query => ({
      hops,
      origin: endsOf(hops[0]),
      length: lengthOnWire(hops, (byClient ? this.summary.client : this.summary.server).largest),
      flow: {opening: replay(scene, {...this.query, mayShare: false}), direction: byClient ? 'original' : 'reply'},
    });
    const followed =
      hops === opening.hops
        ? opening
        : replay(scene, what === 'request' ? {hops, origin: this.original, mayShare: true} : asLater());
    const usualWay = byClient
      ? opening.hops
      : what === 'reply'
        ? opening.hops.toReversed()
        : this.hops(bestSeen(this.summary.server));
    return {what, byClient, replay: followed, fate: fateOf(scene, followed, usualWay), last: hops[hops.length - 1]};
  }

  private get judgement(): Judgement {
    this.judged ??= judge(this);
    return this.judged;
  }

  private get query(): Seen {
    if (this.seen) return this.seen;
    const {server} = this.summary;
    const answer = server.widest === NONE && this.reply.length > 0 ? this.reply : this.hops(bestSeen(server));
    const hops = this.tryThatCounts(answer);
    // A rule may have sent the reset, so one that begins where the request ends shows nothing about the server.
    const isAtEnd = (hop: Sighting): boolean => hop.point.node === hops.at(-1)?.point.node;
    const mayBeForged =
      this.refusal && answer.every((hop, index) => (isAtEnd(hop) ? hop.direction !== 'in' : index > 0));
    const origin = originOf(this.topology, hops, answer);
    this.seen = {hops, origin, answer: mayBeForged && hops.length > 0 ? [] : answer, mayShare: true};
    return this.seen;
  }

  /** Each try may be translated anew, and the one that counts is the one that was answered. */
  private tryThatCounts(answer: readonly Sighting[]): readonly Sighting[] {
    const {client} = this.summary;
    const {clocks} = this.traffic;
    const retry = this.hops(client.repeats?.lastOpening ?? NONE);
    const isAnswered =
      retry.length > 0 &&
      answer.length > 0 &&
      clocks.commonTime(retry[0]) < clocks.commonTime(answer[answer.length - 1]);
    return isAnswered ? retry : this.hops(bestSeen(client));
  }
}

export const JUMBO = 9216;
/** Fits every link. */
const MODEST = 1280;

/** Undefined unless offload has made the segment larger than its pieces, which are all that an MTU limits. */
function lengthOnWire(hops: readonly Sighting[], largestPassed: number): number | undefined {
  if (hops[0].protocol !== Proto.Tcp) return undefined;
  const least = Math.min(...hops.map(({length}) => length ?? 0));
  if (least > JUMBO || (least > MODEST && least <= largestPassed)) return MODEST;
  return hops.some(({length}) => (length ?? 0) > least) ? least : undefined;
}

export const replyOf = ({answer, clientFirst, client, server}: Summary): Kept =>
  answer !== NONE ? answer : clientFirst || client.first === NONE ? server.first : NONE;
