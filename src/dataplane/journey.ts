// The one loop from node to node. `trace` follows every walk, `explain` the one that the captures bear out.

import {type Ends, reversed, SIDES, sameEnd} from '../base/address.ts';
import {extended} from '../base/extended.ts';
import type {NodeState} from '../model/node.ts';
import type {Topology} from '../model/topology/topology.ts';
import {nextStop} from './next-stop.ts';
import {headerOnArrival} from './steps.ts';
import type {Arrival, Ending, Walk, WalkOptions} from './walk.ts';
import {walkNode} from './walk-node.ts';

export type Stop = {readonly node: NodeState; readonly arrival: Arrival};

/** One node of a journey. `hops` are its sightings there, if captures are the guide. */
export type Walked = {readonly walk: Walk; readonly hops?: readonly unknown[]};

export type Journey<Each extends Walked = Walked> = {
  readonly visits: readonly Each[];
  readonly probability: number;
  /** It would go on round the same nodes. */
  readonly circles?: boolean;
};

/** The visits that may follow those in the `past`, given where the dumps `lead`. None ends the journey. */
export type Guide<Each extends Walked> = (lead: Stop | undefined, past: readonly Each[]) => readonly Each[];

const MOST_NODES = 24;

export const lastWalkOf = ({visits}: Journey): Walk => visits[visits.length - 1].walk;

const wayOut = (ending: Ending): string | false => ending.kind === 'sent' && `${ending.interface} ${!ending.envelope}`;

/** How the first packet went through the node that a later one has come to. If it passed twice, the addresses tell when. */
export function openingAt(
  walks: readonly Walk[],
  node: string,
  later: Ends,
  direction: 'original' | 'reply',
): Walk | undefined {
  const here = walks.filter(walk => walk.node === node);
  if (here.length < 2) return here[0];
  const likeness = (walk: Walk): number => {
    const due = direction === 'reply' ? reversed(walk.header) : headerOnArrival(walk);
    return SIDES.filter(side => due[side] === later[side]).length;
  };
  return (direction === 'reply' ? here.toReversed() : here).sort((a, b) => likeness(b) - likeness(a))[0];
}

function goesRound(past: readonly Walked[], {walk, hops = []}: Walked): boolean {
  const repeats = ({walk: {node, header, ending}}: Walked): boolean =>
    node === walk.node && sameEnd('dst', header, walk.header) && wayOut(ending) === wayOut(walk.ending);
  return hops.length === 0 && (past.length >= MOST_NODES || past.some(repeats));
}

export function journeys<Each extends Walked>(
  topology: Topology,
  lead: Stop | undefined,
  guide: Guide<Each>,
  past: Journey<Each> = {visits: [], probability: 1},
): Journey<Each>[] {
  const visits = guide(lead, past.visits);
  if (visits.length === 0) return [past];
  return visits.flatMap(visit => {
    const journey = {visits: [...past.visits, visit], probability: past.probability * visit.walk.probability};
    const next = nextStop(topology, visit.walk);
    return next && goesRound(past.visits, visit)
      ? {...journey, circles: true}
      : journeys(topology, next, guide, journey);
  });
}

export function walksAt({cluster}: Topology, {node, arrival}: Stop, options: WalkOptions): Walk[] {
  const localAddresses = new Set(cluster.objects.nodes.find(({name}) => name === node.name)?.addresses);
  return walkNode(node, arrival, extended(options, {localAddresses}));
}

/** Every journey of a new connection's first packet that takes at most one unusual reading. */
export const journeysFrom = (topology: Topology, start: Stop, options: WalkOptions): Journey[] =>
  journeys<Walked>(topology, start, (lead, past) => {
    const unusual = past.reduce((sum, {walk}) => sum + walk.unusual, 0);
    return (lead ? walksAt(topology, lead, options) : []).flatMap(walk => (unusual + walk.unusual > 1 ? [] : {walk}));
  });

/** The answer gets to the client from another address or port than the one that it called. */
export function answersAsAnother(request: Journey, reply: Journey): boolean {
  const [asked, {header, ending}] = [headerOnArrival(request.visits[0].walk), lastWalkOf(reply)];
  // An answer that is still on its way to a node that translated the request may be put right there.
  const isOnItsWay = header.dst !== asked.src || (ending.kind === 'sent' && (!!ending.envelope || !ending.interface));
  return !isOnItsWay && !sameEnd('src', header, reversed(asked));
}
