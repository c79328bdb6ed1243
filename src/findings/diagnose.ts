// Asks the catalogue about a connection or a journey.

import type {Connection, Failure} from '../analysis/explain/connection.ts';
import {align} from '../analysis/explain/fit.ts';
import type {Change} from '../analysis/explain/rewrites.ts';
import {unsentAnswer} from '../analysis/explain/unsent.ts';
import type {Ends} from '../base/address.ts';
import {Proto} from '../base/protocols.ts';
import {type Cause, type Drop, isByRules} from '../dataplane/drops.ts';
import {lastWalkOf} from '../dataplane/journey.ts';
import {dropOf} from '../dataplane/steps.ts';
import type {Walk} from '../dataplane/walk.ts';
import type {Topology} from '../model/topology/topology.ts';
import {CATALOGUE} from './catalogue.ts';
import {type Doubt, doubtsOf} from './certainty.ts';
import {isWitnessed, withWitness} from './cilium/witness.ts';
import {dropClaim, droppedIn, droppedPacket} from './claims.ts';
import type {Claim, Definition, Dropped, DropWords, Predicted} from './definition.ts';
import {withLog} from './logged-drops.ts';
import {Precedence} from './precedence.ts';
import {unlessTraceroute} from './traceroute.ts';

export type Diagnosis = {
  readonly definition: Definition;
  readonly claim: Claim;
  readonly doubts: readonly Doubt[];
};

type Claimed = Omit<Diagnosis, 'doubts'>;

export const PRECEDENCE = new Precedence(CATALOGUE);

const having = (...tests: (keyof Definition)[]): Definition[] =>
  PRECEDENCE.inOrder.filter(definition => tests.some(test => definition[test]));

const [OF_DROPS, OF_FAILURES, OF_JOURNEYS] = [
  having('drops', 'ofDrop'),
  having('drops', 'ofDrop', 'ofFailure'),
  having('ofJourney'),
];
const [OF_CONNECTIONS, OF_NOTES] = [having('ofConnection'), having('noteOn')];
const [BEHIND_FAULTS, BESIDE_FAULTS] = [having('behindFault'), having('besideFault')];

export const isFault = ({claim}: Claimed): boolean => !claim.isNote;

export const weighed = (
  topology: Topology,
  {definition, claim}: Claimed,
  grounds: Claim['restsOn'] = [],
): Diagnosis => ({
  definition,
  claim,
  doubts: doubtsOf(topology, [...(claim.restsOn ?? []), ...grounds]),
});

/** The definitions are in order of precedence, so the first full claim is superseded by no other. */
function causeAmong(
  definitions: readonly Definition[],
  test: (definition: Definition) => Claim | false | undefined,
): Claimed | undefined {
  let weak: Claimed | undefined;
  for (const definition of definitions) {
    const claim = test(definition);
    if (claim && !claim.tells) return {definition, claim};
    if (claim && (!weak || (weak.claim.tells === 'place' && claim.tells === 'guess'))) weak = {definition, claim};
  }
  return weak;
}

const wordsOf = ({drops}: Definition, {cause}: Drop): DropWords<Cause> | undefined =>
  drops?.[cause] as DropWords<Cause> | undefined;

/** Completes "The node drops the packet: …". */
export const clauseOf = (drop: Drop, node: string): string | undefined =>
  OF_DROPS.map(definition => wordsOf(definition, drop))
    .find(Boolean)
    ?.clause(drop, node);

function claimOfDrop(definition: Definition, dropped: Dropped): Claim | false | undefined {
  const {walk, drop} = dropped;
  const words = wordsOf(definition, drop);
  const fix = words?.fix;
  if (!fix) return definition.ofDrop?.(dropped);
  const claim = dropClaim(
    dropped,
    `${walk.node} drops ${droppedPacket(dropped)}: ${words.clause(drop, walk.node)}.`,
    () => fix(dropped),
  );
  return {...claim, restsOn: [{drop: walk}, words.restsOn?.(dropped)]};
}

const causeOfDrop = (dropped: Dropped): Claimed | undefined =>
  causeAmong(OF_DROPS, definition => claimOfDrop(definition, dropped));

/** The usual reading of the dumps lets the packet pass, but it did not, and another reading drops it just there. */
function possibleDrop(failure: Failure, connection: Connection): Claimed | undefined {
  const [{fate, byClient}, {topology, refusal}] = [failure, connection];
  const fits = (walk: Walk, drop: Drop): boolean => {
    if (fate.kind === 'vanished')
      return !align(walk, fate.visit.hops).ahead.some(tap => tap.interface === fate.absent.interface);
    const isAtServer = fate.kind === 'arrived' && fate.visit.walk.ending.kind === 'delivered';
    if (!isAtServer || failure.what !== 'request' || !isByRules(drop)) return false;
    if (!refusal) return !drop.answer;
    return !!drop.answer && (drop.answer === 'tcp-reset') === (refusal[0].protocol === Proto.Tcp);
  };
  const [walk, ...others] = fate.visit.allowed.filter(one => one.ending.kind === 'dropped' && fits(one, one.ending));
  const found = walk && causeOfDrop(droppedIn(topology, walk, !byClient));
  const unless =
    others.length > 0
      ? `${others.length} other readings of the dumps drop it too; \`hopline trace\` lists them.`
      : 'The dumps allow other ways too.';
  return found && {...found, claim: {...found.claim, restsOn: [...(found.claim.restsOn ?? []), {unless}]}};
}

/** The server got the request, and its own routes or rules stop the answer before any capture sees that. */
function stoppedAnswer(failure: Failure, connection: Connection): Claimed | undefined {
  const walk = unsentAnswer(failure, connection);
  const found = walk && dropOf(walk) && causeOfDrop(droppedIn(connection.topology, walk, true));
  if (!found) return undefined;
  const message = `The request arrives, but its answer cannot leave. ${found.claim.message}`;
  const restsOn = [...(found.claim.restsOn ?? []), {reached: failure.fate.visit}];
  return {...found, claim: {...found.claim, message, restsOn}};
}

function causeOfFailure(failure: Failure, connection: Connection): Diagnosis | undefined {
  const {topology} = connection;
  const {fate, byClient} = failure;
  const dropped = fate.kind === 'dropped' && droppedIn(topology, fate.visit.walk, !byClient);
  const byWalk = (definition: Definition): Claim | false | undefined => {
    const claim = dropped && claimOfDrop(definition, dropped);
    if (!claim) return undefined;
    const cameEncrypted = fate.encryption?.frames.some(({point}) => point.node === fate.visit.node);
    const restsOn = [...(claim.restsOn ?? []), !cameEncrypted && {reached: fate.visit}];
    return withWitness(withLog({...claim, restsOn}, failure, topology, definition.code), failure, topology);
  };
  const found = causeAmong(
    OF_FAILURES,
    definition => byWalk(definition) || definition.ofFailure?.(failure, connection),
  );
  const isOpen = found?.claim.tells === 'place' || found?.claim.mayBeRule;
  const cause = (isOpen && (stoppedAnswer(failure, connection) ?? possibleDrop(failure, connection))) || found;
  return cause && weighed(topology, cause, [!isWitnessed(cause.claim, failure, topology) && {assumed: fate.opaque}]);
}

/** The cause first. `notes` are the definitions that are asked for theirs, which decides no fault. */
export function diagnose(connection: Connection, notes = OF_NOTES): Diagnosis[] {
  const {failure, topology} = connection;
  const cause = failure && unlessTraceroute(causeOfFailure(failure, connection), connection);
  const found = cause ? [cause] : [];
  for (const definition of OF_CONNECTIONS) {
    const claim = definition.ofConnection?.(connection);
    if (claim) found.push(weighed(topology, {definition, claim}));
  }
  for (const definition of notes) {
    const claim = definition.noteOn?.(connection);
    if (claim) found.push(weighed(topology, {definition, claim: {...claim, isNote: true}}));
  }
  const direct =
    found.length > 1 ? faultsFirst(found.filter(one => !found.some(other => displaces(other, one)))) : found;
  return direct.some(isFault) ? withBackground(connection, direct, notes.length > 0 ? BESIDE_FAULTS : []) : direct;
}

function withBackground(connection: Connection, direct: Diagnosis[], beside: readonly Definition[]): Diagnosis[] {
  const [{topology}, [cause, ...rest]] = [connection, direct];
  const fault = {code: cause.definition.code, node: cause.claim.node};
  const root = causeAmong(BEHIND_FAULTS, ({behindFault}) => behindFault?.(connection, fault));
  // Advice on the symptom would lead away from the root.
  const symptom = {...cause, claim: {...cause.claim, isNote: true, fix: undefined}};
  const found = root
    ? [weighed(topology, root), symptom, ...rest.filter(({definition}) => definition !== root.definition)]
    : direct;
  for (const definition of beside) {
    const claim = !found.some(one => one.definition === definition) && definition.besideFault?.(connection, fault);
    if (claim) found.push(weighed(topology, {definition, claim: {...claim, isNote: true}}));
  }
  return faultsFirst(found);
}

/** A note gives way only to a code that names it. */
const displaces = ({definition}: Claimed, other: Claimed): boolean =>
  isFault(other)
    ? PRECEDENCE.supersedes(definition.code, other.definition.code)
    : !!definition.supersedes?.includes(other.definition.code);

export const faultsFirst = <Each extends Claimed>(found: readonly Each[]): Each[] =>
  found.toSorted((a, b) => Number(isFault(b)) - Number(isFault(a)));

/** What the dumps alone say goes wrong with a packet. */
export function diagnoseJourney(predicted: Predicted): Diagnosis | undefined {
  const {topology, journey, request} = predicted;
  const walk = lastWalkOf(journey);
  const way = [...(request?.visits ?? []), ...journey.visits];
  const found = dropOf(walk)
    ? causeOfDrop(droppedIn(topology, walk, !!request))
    : causeAmong(OF_JOURNEYS, ({ofJourney}) => ofJourney?.(predicted));
  // A drop knows best which of its own walk's assumptions matter.
  return found && weighed(topology, found, [{way: dropOf(walk) ? way.slice(0, -1) : way}]);
}

/** What was done to the request. What the rules would have done after it was last seen did not happen, unless the cause shows so. */
export function courseOf(connection: Connection, found: readonly Diagnosis[]): {changes: Change[]; final: Ends} {
  const [{failure}, {visits}] = [connection, connection.opening];
  const isCutShort =
    failure?.what === 'request' &&
    ['vanished', 'lost', 'logged'].includes(failure.fate.kind) &&
    !found.some(({definition}) => definition.isPastRules);
  const lastSeen = visits.findLastIndex(visit => visit.hops.length > 0);
  const changes = visits.flatMap((visit, index) =>
    visit.changes.filter(({isSeen}) => isSeen || !isCutShort || index < lastSeen),
  );
  return {changes, final: isCutShort ? (changes.at(-1)?.after ?? connection.original) : connection.final};
}
