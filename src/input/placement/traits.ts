// What a piece shows of the host that it was taken on.
import {familyOf, formatPrefix} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import {endpointMap} from '../../dumps/cilium/endpoints.ts';
import {ADDRESS_DIALECTS} from '../../dumps/dialects.ts';
import type {Dump} from '../../dumps/dump.ts';
import {bridgeFdb} from '../../dumps/linux/bridge-fdb.ts';
import {ipRoute} from '../../dumps/linux/ip-route.ts';
import {arp, ipNeigh} from '../../dumps/linux/neighbours.ts';
import {routeTable} from '../../dumps/linux/route-table.ts';
import {ProblemList} from '../../dumps/problem-list.ts';
import {readCluster} from '../../dumps/read-dumps.ts';
import {emptyNode, type NodeState} from '../../model/node.ts';
import {type SampledFrame, sampleOf} from './sample.ts';
import type {Member} from './site.ts';

type Seen = {readonly frame: SampledFrame; readonly device?: string};

/** Microseconds. A packet crosses one node faster than this, and two nodes' clocks seldom agree so well. */
const ONE_CLOCK = 100;
/** Microseconds. Of the packets that two captures share, at least one crosses a node faster than this. */
const TWO_CLOCKS = 5000;
/** Microseconds. Two captures of one interface give a frame the same time. */
const TWO_INTERFACES = 20;

const TELLING = [...ADDRESS_DIALECTS, ipRoute, routeTable, ipNeigh, arp, bridgeFdb, endpointMap];
const isTelling = (dump: Dump): boolean => dump.kind === 'state' && TELLING.includes(dump.dialect);

/** The interfaces, routes and neighbours that some dumps show. The real reading comes later, and reports their problems. */
export function stateIn(members: readonly Pick<Member, 'piece'>[]): NodeState {
  const node = emptyNode('');
  const dumps = members.flatMap(({piece: {dump}}) => (dump && isTelling(dump) ? dump : []));
  const cluster = {nodes: new Map(), objects: {pods: [], services: [], nodes: []}};
  if (dumps.length > 0) readCluster(cluster, new Map([[node, dumps]]), new ProblemList());
  return node;
}

/** Each is a question and an answer. Two hosts differ if, to one question, they have no answer in common. */
const answersOf = memo(({piece, interface: device}: Member): (readonly [string, string])[] => {
  const answers: [string, string][] = [];
  if (piece.capture) {
    // Another filter, or another part of a rotated file, may well show another half of the traffic.
    const where = `${device} ${piece.capture.facts.filter}`;
    for (const {addresses, direction} of device && piece.section ? sampleOf(piece.capture) : []) {
      answers.push([`who sends on ${where} between ${addresses.toSorted()}`, addresses[0]]);
      if (direction) answers.push([`which way on ${where} from ${addresses[0]}`, direction]);
    }
    return answers;
  }
  // A host that its prompt names may have changed between two dumps, but is the same.
  if (piece.section?.host) return answers;
  const node = stateIn([{piece}]);
  for (const {name, mac, kind, addresses} of node.interfaces.values()) {
    const global = addresses.flatMap(each => (each.scope === 'global' && kind !== 'dummy' ? each.prefix.address : []));
    for (const address of global)
      for (const answer of [address, mac ?? address]) answers.push([`what is ${name} ${familyOf(address)}`, answer]);
    // Further addresses may have moved here from a neighbour.
    if (global[0]) answers.push([`whose is ${global[0]}`, 'own']);
  }
  for (const {prefix, source, nextHops, table} of node.routes ?? []) {
    const [hop] = nextHops;
    if (source && hop?.device && !hop.via) answers.push([`what is ${hop.device} ${familyOf(source)}`, source]);
    if (table === 'main' && prefix.length > 0 && hop)
      answers.push([`where is ${formatPrefix(prefix)}`, hop.via ? 'beyond' : 'here']);
  }
  for (const {address, mac, device} of node.neighbours ?? [])
    if (mac && device !== 'lo') answers.push([`whose is ${address}`, 'a neighbour']);
  return answers;
});

const isOneDevice = (a: Seen, b: Seen): boolean => Boolean(a.device) && a.device === b.device;

export class Traits {
  private readonly answers = new Map<string, Set<string>>();
  private readonly packets = new Map<string, Seen>();

  constructor(members: readonly Member[]) {
    for (const member of members) {
      for (const [question, answer] of answersOf(member)) this.answer(question, answer);
      const device = member.interface === 'any' ? undefined : member.interface;
      for (const frame of member.piece.capture ? sampleOf(member.piece.capture) : [])
        if (frame.identity && !this.packets.has(frame.identity)) this.packets.set(frame.identity, {frame, device});
    }
  }

  add(other: Traits): void {
    for (const [question, answers] of other.answers) for (const answer of answers) this.answer(question, answer);
    for (const [identity, seen] of other.packets) this.packets.set(identity, seen);
  }

  get identities(): string[] {
    return [...this.packets.keys()];
  }

  /** Most packets that both saw were microseconds apart and differed on the way, as between two interfaces of a node. */
  sharesClockWith(other: Traits): boolean {
    const twins = this.twinsIn(other);
    const near = twins.filter(({gap, own, twin}) => gap <= ONE_CLOCK && own.frame.wrapping !== twin.frame.wrapping);
    return near.length >= 2 && near.length * 2 > twins.length;
  }

  /** Why the two cannot be of one host, if they cannot. Its cost follows the size of this one alone. */
  differsFrom(other: Traits): string | undefined {
    const twins = this.twinsIn(other);
    const isApart = twins.every(({gap, own, twin}) => gap > (isOneDevice(own, twin) ? TWO_INTERFACES : TWO_CLOCKS));
    if (isApart && (twins.length > 1 || twins[0]?.own.frame.isSentOnce)) return 'the same packets have other times';
    const asked = [...this.answers.keys()].filter(question => other.answers.has(question));
    if (asked.every(question => this.commonAnswers(question, other) > 0)) return undefined;
    return this.packets.size > 0 ? 'the packets go the other way' : 'the addresses or routes differ';
  }

  /** The number of answers in common. */
  agreementWith(other: Traits): number {
    return [...this.answers.keys()].reduce((sum, question) => sum + this.commonAnswers(question, other), 0);
  }

  private commonAnswers(question: string, other: Traits): number {
    return [...(this.answers.get(question) ?? [])].filter(answer => other.answers.get(question)?.has(answer)).length;
  }

  private answer(question: string, answer: string): void {
    this.answers.set(question, (this.answers.get(question) ?? new Set()).add(answer));
  }

  private twinsIn(other: Traits): {gap: number; own: Seen; twin: Seen}[] {
    return [...this.packets].flatMap(([identity, own]) => {
      const twin = other.packets.get(identity);
      return twin ? {gap: Math.abs(twin.frame.microseconds - own.frame.microseconds), own, twin} : [];
    });
  }
}
