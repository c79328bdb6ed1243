// What one side does with a probe.

import {type Journey, journeysFrom, lastWalkOf, type Stop} from '../../dataplane/journey.ts';
import {dropOf, headerAfter} from '../../dataplane/steps.ts';
import type {Header, Walk} from '../../dataplane/walk.ts';
import type {Topology} from '../../model/topology/topology.ts';
import {journeyBack} from '../trace/way-back.ts';
import {listens} from './lines/sockets.ts';

/** Whether the findings see a fault in a journey that ends in no drop. With `request`, it is the answer to that one. */
export type IsFaulty = (predicted: {topology: Topology; journey: Journey; request?: Journey}) => boolean;

/** A failure that no single walk shows. All but the first are known only from the other side. */
export type Lack = 'listener' | 'pod' | 'translation' | 'masquerade' | 'address';

export type Way = {
  readonly request: Journey;
  readonly reply?: Journey;
  /** As the server gets it, or as it is dropped. */
  readonly header: Header;
  readonly failure?: 'request' | 'reply' | Lack;
};

export type Behaviour = {
  readonly start: Stop;
  readonly ways: readonly Way[];
  /** Those that need the less likely reading of something that the dumps leave open. Their answers are not walked. */
  readonly doubtful: readonly Way[];
};

export const walksOf = ({request, reply}: Way): Walk[] =>
  [...request.visits, ...(reply?.visits ?? [])].map(({walk}) => walk);

export const lastOf = ({request, reply, failure}: Way): Walk =>
  lastWalkOf(failure === 'reply' && reply ? reply : request);

export const shareOf = (ways: readonly Way[]): number => ways.reduce((sum, {request}) => sum + request.probability, 0);

export function behaviourOf(topology: Topology, start: Stop, isFaulty: IsFaulty): Behaviour {
  const fails = (journey: Journey, request?: Journey): boolean =>
    !!dropOf(lastWalkOf(journey)) || isFaulty({topology, journey, request});
  const wayOf = (request: Journey): Way => {
    const last = lastWalkOf(request);
    const header = headerAfter(last);
    if (fails(request)) return {request, header, failure: 'request'};
    if (request.probability === 0) return {request, header};
    const isProxied = last.steps.some(
      step => step.kind === 'rule' && step.effects.some(({effect}) => effect.kind === 'tproxy'),
    );
    if (last.ending.kind === 'delivered' && !isProxied && listens(topology.stateOf(last.node), header) === false)
      return {request, header, failure: 'listener'};
    const reply = journeyBack(topology, request, {}, true);
    return {request, reply, header, failure: reply && fails(reply, request) ? 'reply' : undefined};
  };
  const all = journeysFrom(topology, start, {}).map(wayOf);
  const isProbable = ({request}: Way): boolean => request.probability > 0;
  return {start, ways: all.filter(isProbable), doubtful: all.filter(way => !isProbable(way))};
}
