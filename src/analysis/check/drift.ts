import {type Address, type Family, formatEnd, type Prefix} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import type {NatStep} from '../../dataplane/walk.ts';
import type {Backend, Hidden} from '../../model/cluster.ts';
import {backendsOf, type Frontend, policyFieldOf} from '../../model/frontends.ts';
import type {Ipset} from '../../model/rule.ts';
import type {Topology} from '../../model/topology/topology.ts';
import type {ProxySet} from './proxy-sets.ts';
import {endOfBackend, fits, type Reading} from './readings.ts';
import type {Offer} from './stale-services.ts';

/** A rare cause that the input does not rule out, and that would make the node right. */
export type Excuse =
  | ('label' | 'local' | 'draining' | 'near' | 'addresses' | 'version')
  | ('unknown' | 'rival' | 'fragment' | 'excluded' | 'replaced' | 'foreign');

/** About one address of a Service. */
export type Difference = {readonly frontend: Frontend; readonly excuses?: readonly Excuse[]} & (
  | {readonly kind: 'untranslated'; readonly wanted: readonly Backend[]}
  | {readonly kind: 'stale' | 'affinity'; readonly step: NatStep}
  /** `step` leads to another of the endpoints. */
  | {readonly kind: 'unused'; readonly backend: Backend; readonly step: NatStep}
  | {readonly kind: 'shut-out'; readonly range?: Prefix; readonly client: Address; readonly place?: Place}
  | {readonly kind: 'set-lacks'; readonly set: Ipset; readonly member: string; readonly model: ProxySet}
  | {readonly kind: 'zero-range'; readonly range: Prefix; readonly place: Place}
);

export type Drift = {readonly node: string; readonly byFlows?: boolean; readonly excuses?: readonly Excuse[]} & (
  | Difference
  | {readonly kind: 'left-over'; readonly offer: Offer}
  | {readonly kind: 'set-holds'; readonly set: Ipset; readonly member: string; readonly place: Place}
  | {readonly kind: 'set-type'; readonly set: Ipset; readonly model: ProxySet}
  | {
      readonly kind: 'no-services';
      readonly family: Family;
      readonly hasNoPod: boolean;
      readonly places: readonly (Place | undefined)[];
    }
);

/** Those that hold. */
export const excusesAmong = (holding: Partial<Record<Excuse, boolean>>): Excuse[] =>
  (Object.keys(holding) as Excuse[]).filter(excuse => holding[excuse]);

export const excused = (differences: readonly Difference[], excuses: readonly Excuse[]): Difference[] =>
  differences.map(difference => ({...difference, excuses: [...(difference.excuses ?? []), ...excuses]}));

export const endOfStep = ({after}: NatStep): string => formatEnd(after, 'dst');

// How the endpoints that a node uses differ from those that it should, where no reading of the objects explains them.

export type Mismatch = {
  readonly frontend: Frontend;
  readonly steps: readonly NatStep[];
  readonly wanted: readonly Backend[];
  readonly readings: readonly Reading[];
};

function against({frontend, steps, wanted, readings}: Mismatch, topology: Topology): Difference[] {
  const hides = (field: Hidden): boolean => frontend.service.hidden.includes(field);
  const local = hides(policyFieldOf(frontend)) && hides('nodes');
  if (steps.length === 0)
    return [{kind: 'untranslated', frontend, wanted, excuses: excusesAmong({label: hides('labels'), local})}];

  const others = readings.map(({endpoints, atLeast}) => ({ends: new Set(endpoints.map(endOfBackend)), atLeast}));
  const [have, want] = [new Set(steps.map(endOfStep)), new Set(wanted.map(endOfBackend))];
  const isAllowed = (end: string): boolean => want.has(end) || others.some(({ends}) => ends.has(end));
  const isNeeded = (end: string): boolean => others.every(({ends, atLeast}) => atLeast === undefined && ends.has(end));
  const stale = steps.filter(step => !isAllowed(endOfStep(step)));
  const unused = wanted.filter(backend => !have.has(endOfBackend(backend)) && isNeeded(endOfBackend(backend)));

  const mayFallBack = hides('draining') && wanted.length === 0;
  const isRunning = ({after}: NatStep): boolean =>
    !!topology.podAt(after.dst) && !topology.podAt(after.dst)?.terminating;
  const narrowing = stale.length > 0 ? [] : excusesAmong({near: hides('hints') && hides('prefersNear'), local});
  const excusesOf = (step: NatStep): Excuse[] => excusesAmong({draining: mayFallBack && !isRunning(step)});
  return [
    ...stale.map((step): Difference => ({kind: 'stale', frontend, step, excuses: excusesOf(step)})),
    ...unused.map((backend): Difference => ({kind: 'unused', frontend, backend, step: steps[0], excuses: narrowing})),
  ];
}

/** Without all Services, an external address that leads to none of this one's endpoints may be another's as well. */
function mayBeRivals({frontend, steps}: Mismatch): boolean {
  const {service, as} = frontend;
  const own = new Set(backendsOf(frontend).map(endOfBackend));
  const isExternal = as === 'external IP' || as === 'LoadBalancer';
  return isExternal && !service.amongAll && !steps.some(step => own.has(endOfStep(step)));
}

/** What is wrong under every reading. If the node mixes several, what is wrong under the usual one. */
export function differencesOf(mismatch: Mismatch, topology: Topology): Difference[] {
  const certain = against(mismatch, topology);
  const found = certain.length > 0 ? certain : against({...mismatch, readings: []}, topology);
  const usual = new Set(mismatch.wanted.map(endOfBackend));
  const isOpen = mismatch.readings.some(
    reading => 'unknown' in reading && !fits(usual, {endpoints: reading.endpoints}),
  );
  return excused(found, excusesAmong({rival: mayBeRivals(mismatch), unknown: certain.length === 0 && isOpen}));
}
