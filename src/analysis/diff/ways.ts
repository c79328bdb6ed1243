// What one side does with a probe.

import {formatPlace} from '../../base/problem.ts';
import {type Journey, journeysFrom, lastWalkOf, type Stop} from '../../dataplane/journey.ts';
import {dropOf, headerAfter} from '../../dataplane/steps.ts';
import type {Header, Walk} from '../../dataplane/walk.ts';
import type {Topology} from '../../model/topology/topology.ts';
import {journeyBack} from '../trace/way-back.ts';
import {listens} from './lines/sockets.ts';

/** The code and node of the fault that the findings see in a journey that ends in no drop. With `request`, it is the answer to that one. */
export type FaultIn = (predicted: {topology: Topology; journey: Journey; request?: Journey}) => string | undefined;

/** A failure that no single walk shows. All but the first are known only from the other side. */
export type Lack = 'listener' | 'pod' | 'translation' | 'masquerade' | 'address';

export type Way = {
  readonly request: Journey;
  readonly reply?: Journey;
  /** As the server gets it, or as it is dropped. */
  readonly header: Header;
  readonly failure?: 'request' | 'reply' | Lack;
  /** Equal for requests and answers that fail for one reason in one place. */
  readonly fault?: string;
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

export function behaviourOf(topology: Topology, start: Stop, faultIn: FaultIn): Behaviour {
  const faultOf = (journey: Journey, request?: Journey): string | undefined => {
    const last = lastWalkOf(journey);
    const drop = dropOf(last);
    if (!drop) return faultIn({topology, journey, request});
    return `${drop.cause} ${drop.evidence[0] ? formatPlace(drop.evidence[0]) : last.node}`;
  };
  const wayOf = (request: Journey): Way => {
    const last = lastWalkOf(request);
    const header = headerAfter(last);
    const fault = faultOf(request);
    if (fault) return {request, header, failure: 'request', fault};
    if (request.probability === 0) return {request, header};
    const isProxied = last.steps.some(
      step => step.kind === 'rule' && step.effects.some(({effect}) => effect.kind === 'tproxy'),
    );
    if (last.ending.kind === 'delivered' && !isProxied && listens(topology.stateOf(last.node), header) === false)
      return {request, header, failure: 'listener'};
    const reply = journeyBack(topology, request, {}, true);
    const ofReply = reply && faultOf(reply, request);
    return {request, reply, header, failure: ofReply ? 'reply' : undefined, fault: ofReply};
  };
  const all = journeysFrom(topology, start, {}).map(wayOf);
  const isProbable = ({request}: Way): boolean => request.probability > 0;
  return {start, ways: all.filter(isProbable), doubtful: all.filter(way => !isProbable(way))};
}
